import errno
import os
import re
import shutil
from pathlib import Path

import pytest

from bagmix.workflows.recipes.table import METHODS

CORPUS = ("corpus.dat", "--labels", "labels.txt", "--method", "flat")


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("sklearn.pipeline.Pipeline.fit", lambda *_: pytest.fail("the training started"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trian", "No such command"),
        ("train pictures", "--output"),
        ("train pictures -o m --components many", "--components"),
        ("train pictures -o m --components 0", "--components"),
        ("train pictures -o m --method svm", "--method"),
        ("train pictures -o m --topics 3", "best does not use --topics"),
        ("train pictures -o m --method agmm --levels 2", "does not use --levels"),
        ("train pictures -o m --kernel linear", "does not use --kernel"),
        ("train pictures -o m --vocabulary labels.txt", "--vocabulary is for a corpus"),
        ("train bags -o m --max-side 100", "max.side"),
        ("train bags -o m --features dct", "--features dct takes pictures, and not descriptor files"),
        ("train pictures -o nowhere/m", "nowhere.m: .* does not exist"),
        ("train pictures -o bags", "bags: Is a folder"),
        ("train corpus.dat -o corpus.dat", "would replace an input"),
        ("train lost -o m --vocabulary labels.txt", "lost: .*(No such file|not found|cannot find)"),
        ("train pictures -o m --labels lost.csv", "lost.csv: No such file"),
        ("train pictures/a -o m", "no class folder"),
        ("train pictures/a/0.png -o m", "0.png: .* give a folder"),
        ("train corpus.dat -o m", "corpus.dat: .* no labels"),
        ("train corpus.dat -o m --method agmm", "method of counts"),
        ("train corpus.dat -o m --components 3", "--components does not apply"),
        ("evaluate pictures --method fisher", "only encodes"),
        ("evaluate pictures --test lost", "lost: .*(No such file|not found|cannot find)"),
        ("evaluate pictures --test pictures --splits 2", "do not go with --test"),
        ("evaluate pictures --train-size 2.5", "--train-size"),
        ("predict lost pictures", "lost: .*(No such file|not found|cannot find)"),
        ("predict labels.txt pictures", "labels.txt: not a bagmix model"),
    ],
)
def test_faults_get_one_line_before_any_training(cli, no_training, words, cause):
    assert re.search(cause, cli.refusal(*words.split()))
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (name, option)
        for name, method in METHODS.items()
        for option in ("components", "levels", "topics")
        if option in ("components", *method.options)
    ],
)
def test_models_too_large_for_memory(cli, no_training, monkeypatch, method, option):
    monkeypatch.setattr("bagmix.runtime.memory.memory_limit", lambda: 2e9)
    size = ["--levels", 10, "--components", 4096] if option == "levels" else [f"--{option}", 10**9]
    assert "GB of memory" in cli.refusal("train", "bags", "-o", "m", "--method", method, *size)
    if METHODS[method].classifies:
        assert "GB of memory" in cli.refusal("evaluate", "bags", "--method", method, *size)


def test_the_wrong_kind_of_input_for_a_model(cli):
    cli("train", *CORPUS, "-o", "words")
    cli("train", "bags", "--method", "agmm", "--components", 2, "-o", "vectors")
    assert "takes a corpus" in cli.refusal("predict", "words", "pictures")
    assert "and not a corpus" in cli.refusal("predict", "vectors", "corpus.dat")
    assert "not pictures" in cli.refusal("predict", "vectors", "pictures")
    assert "makes no vectors" in cli.refusal("encode", "vectors", "bags", "-o", "out.npy")
    for model in ("words", "vectors"):
        assert re.search("lost: (No such file|File not found)", cli.refusal("predict", model, "lost"))


def test_a_word_beyond_the_vocabulary_names_a_remedy_that_works(cli):
    Path("new.dat").write_text("1 0:1\n2 0:5 9:1\n")
    cli("train", *CORPUS, "-o", "model")
    assert re.search("new.dat: document 2 .* id 9.* --vocabulary", cli.refusal("predict", "model", "new.dat"))
    Path("words.txt").write_text("\n".join("abcdefghij"))
    cli("train", *CORPUS, "--vocabulary", "words.txt", "-o", "model")
    assert [row["label"] for row in cli("predict", "model", "new.dat").rows] == ["a", "a"]


@pytest.mark.parametrize(
    "form", ["1\n{}\n1\n1 1 9\n", "%%MatrixMarket matrix coordinate real general\n1 {} 1\n1 1 9\n"]
)
def test_a_declared_vocabulary_must_be_the_models(cli, form):
    cli("train", *CORPUS, "-o", "model")
    Path("one.txt").write_text("a\n")
    for size in (7, 9):
        Path("new").write_text(form.format(size))
        assert f"new: it declares {size} words" in cli.refusal("predict", "model", "new")
        assert "training corpus has 8" in cli.refusal("evaluate", *CORPUS, "--test", "new", "--test-labels", "one.txt")
    Path("new").write_text(form.format(8))
    assert cli("predict", "model", "new").rows[0]["label"] == "a"


def test_a_class_that_training_lacks(cli):
    shutil.copytree("bags/a", "test/c")
    assert "'c' is not among the training classes" in cli.refusal("evaluate", "bags", "--test", "test")


def test_a_full_disk_leaves_the_older_model(cli, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    cli("train", "bags", "--method", "gmm", "-o", "model")
    older = Path("model").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in cli.refusal("train", *CORPUS, "-o", "model")
    assert Path("model").read_bytes() == older
