import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bagmix.workflows.recipes.table import METHODS

INPUTS = [
    (method, data)
    for method in METHODS
    for data in ("pictures", "bags", "corpus.dat")
    if data != "corpus.dat" or METHODS[method].takes_corpus
]


def small(method, data):
    # The two kinds of stripes share none of four words, and VLAD's offsets from a class's own word sum to zero.
    components = 1 if (method, data) == ("vlad-svm", "pictures") else 4
    size = ["--components", components] if data != "corpus.dat" else ["--labels", "labels.txt"]
    return [data, "--method", method, *size, *["--topics", 2] * ("topics" in METHODS[method].options)]


@pytest.mark.parametrize(("method", "data"), INPUTS)
def test_each_method_is_trained_saved_and_applied(cli, method, data):
    cli("train", *small(method, data), "-o", "model", "--threads", 1)
    if METHODS[method].classifies:
        assert [row["label"] for row in cli("predict", "model", data).rows] == list("aaaaaabbbbbb")
    else:
        if method == "lda":
            assert [row["topic"] in ("1", "2") for row in cli("predict", "model", data).rows] == [True] * 12
        else:
            assert "use bagmix encode" in cli.refusal("predict", "model", data)
        cli("encode", "model", data, "-o", "out.npy")
        vectors = np.load("out.npy")
        assert len(vectors) == 12 and np.isfinite(vectors).all() and not np.allclose(vectors[0], vectors[-1])
        assert len(Path("out.paths.csv").read_text().splitlines()) == 13


@pytest.mark.parametrize(
    ("method", "data"), [("agmm-sp", "pictures"), ("fisher-svm", "bags"), ("css-lda-vec", "corpus.dat")]
)
def test_threads_do_not_change_the_model_file(cli, method, data):
    for threads in (1, 2, 7):
        cli("train", *small(method, data), "-o", threads, "--threads", threads)
    assert Path("1").read_bytes() == Path("2").read_bytes() == Path("7").read_bytes()


def test_train_names_the_views_that_it_left_out(cli):
    assert "the view color too little" in cli("train", *small("best", "pictures"), "-o", "model").err


def test_evaluate_shows_classes_and_splits(cli):
    summary = json.loads(cli("evaluate", *small("agmm", "bags"), "--splits", 2, "--json").out)
    assert summary["splits"] == [1, 1] and summary["class_accuracy"] == {"a": 1, "b": 1}
    assert "100.0 +/-  0.0" in cli("evaluate", *small("flat", "corpus.dat")).out


def test_evaluate_warns_of_training_files_among_the_tests(cli):
    Path("test/a").mkdir(parents=True)
    shutil.copy("bags/a/1.npz", "test/a/copy.npz")
    warning = cli("evaluate", *small("agmm", "bags"), "--test", "test").err
    assert "test/a/copy.npz is the same as bags/a/1.npz" in warning.replace(os.sep, "/")


def test_labels_from_a_table(cli):
    rows = [f"{folder}/{n},{label},{n}" for folder, label in (("a", "01"), ("b", "1")) for n in range(6)]
    Path("table.csv").write_text("\n".join(["image,class,patient", *rows]))
    cli("train", *small("agmm", "pictures"), "--labels", "table.csv", "-o", "model")
    assert [row["label"] for row in cli("predict", "model", "pictures").rows] == ["01"] * 6 + ["1"] * 6


def test_real_scenes(cli, data):
    for side in ("train", "test"):
        for folder in sorted((data / "scene15" / side).iterdir())[:3]:
            Path(side, folder.name).mkdir(parents=True)
            for file in sorted(folder.iterdir())[:8]:
                shutil.copy(file, Path(side, folder.name))
    summary = json.loads(
        cli("evaluate", "train", "--test", "test", "--method", "agmm-sp", "--components", 16, "--json").out
    )
    assert summary["mean_class_accuracy"] > 0.6


def test_info(cli):
    assert "Instruction set: " in cli("info").out
