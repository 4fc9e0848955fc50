import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

FLAT = ("--method", "flat", "-o", "model")


@pytest.fixture
def svmlight(cli):
    """Class i has the word i. The files count from 1, and only all.svm has the last word."""
    counts, labels = np.tile(9 * np.eye(3, 4), (3, 1)), np.tile(range(3), 3)
    dump_svmlight_file(counts, labels, "part.svm", zero_based=False)
    counts[0, 3] = 1
    dump_svmlight_file(counts, labels, "all.svm", zero_based=False)
    dump_svmlight_file(counts, labels, "zero.svm")
    Path("words.txt").write_text("a\nb\nc\nd\n")
    return cli


def predicted(result):
    return "".join(row["label"] for row in result.rows)


@pytest.mark.parametrize("told", [("--vocabulary", "words.txt"), ("--one-based",)])
def test_a_model_remembers_that_its_corpus_counted_from_1(svmlight, told):
    assert "warning" not in svmlight("train", "all.svm", *told, *FLAT).err
    for name in ("part.svm", "all.svm", "zero.svm"):
        result = svmlight("predict", "model", name)
        assert predicted(result) == "012" * 3 and "warning" not in result.err


def test_a_corpus_that_leaves_it_open_is_read_alike_in_training_and_later(svmlight):
    assert "--one-based" in svmlight("train", "all.svm", *FLAT).err
    assert predicted(svmlight("predict", "model", "part.svm")) == "012" * 3


def test_a_corpus_that_leaves_it_open_is_refused_where_its_words_have_names(svmlight):
    assert "--zero-based or --one-based" in svmlight.refusal("train", "part.svm", "--vocabulary", "words.txt", *FLAT)
    trained = svmlight("train", "part.svm", "--vocabulary", "words.txt", "--one-based", *FLAT)
    assert [line.split()[3] for line in trained.out.splitlines()] == list("abc")


def test_the_models_size_or_the_option_shows_a_count_from_1(svmlight):
    svmlight("train", "zero.svm", *FLAT)
    assert predicted(svmlight("predict", "model", "all.svm")) == "012" * 3
    assert predicted(svmlight("predict", "model", "part.svm", "--one-based")) == "012" * 3


@pytest.mark.parametrize("sides", [("all.svm", "--test", "part.svm"), ("part.svm", "--test", "all.svm")])
def test_training_and_test_corpora_count_alike(svmlight, sides):
    result = svmlight("evaluate", *sides, "--vocabulary", "words.txt", "--method", "flat", "--json")
    assert json.loads(result.out)["accuracy"] == 1 and "--one-based" not in result.err


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_option_reads_every_text_file(cli, encoding):
    labels = ["café"] * 6 + ["thé"] * 6
    rows = [f"{path},{label}" for path, label in zip(sorted(Path("bags").glob("*/*")), labels, strict=True)]
    texts = {"table": rows, "labels": labels, "words": "àbcdefgh", "corpus": Path("corpus.dat").read_text().split("\n")}
    for name, lines in texts.items():
        Path(name).write_text("\n".join(lines), encoding)
    for data, *others in (
        ("bags", "--labels", "table", "--components", 2),
        ("corpus", "--labels", "labels", "--vocabulary", "words", "--method", "flat"),
    ):
        assert "--encoding" in cli.refusal("train", data, *others, "-o", "model")
        cli("train", data, *others, "-o", "model", "--encoding", encoding)
        assert [row["label"] for row in cli("predict", "model", data, "--encoding", encoding).rows] == labels


def test_doubtful_labels_are_named_once_whatever_their_source(cli):
    Path("labels.txt").write_text("a\n" * 5 + "A\nn/a\n" + "b\n" * 5)
    said = cli("evaluate", "corpus.dat", "--labels", "labels.txt", "--method", "flat").err
    assert said.count("'A' and 'a'") == said.count("'n/a' may mark") == 1
    shutil.copytree("bags/a", "test/A")
    assert "'A' and 'a'" in cli.run("evaluate", "bags", "--test", "test").err


def test_a_corpus_keeps_its_groups_whole(cli):
    Path("labels.txt").write_text("label,group\n" + "a,p\n" * 6 + "b,q\n" * 6)
    assert "in different groups" in cli.refusal("evaluate", "corpus.dat", "--labels", "labels.txt", "--method", "flat")


def test_a_split_data_set_gets_a_command_that_works(cli):
    for part in ("train", "test"):
        shutil.copytree("bags", f"data/{part}")
    assert "bagmix train data/train" in cli.refusal("train", "data", "-o", "model").replace("\\", "/")
    cli(*cli.refusal("evaluate", "data").rpartition("bagmix ")[2].split(), "--components", 2, "--method", "agmm")


def test_a_model_of_format_1_takes_ids_as_columns_as_it_did_in_training(cli):
    """The stored model was trained on this very file."""
    labels = np.arange(12) % 3
    dump_svmlight_file(9 * np.eye(3, 4)[labels] + 1, labels, "one.svm", zero_based=False, comment="x")
    model = Path(__file__).parents[1] / "io" / "format_versions" / "1-svmlight.bagmix"
    assert [int(row["label"]) for row in cli("predict", model, "one.svm").rows] == labels.tolist()
