"""A number and tags, from files to answers, scores and pages."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bagmix

TABLE = "parts.csv", "--bag-column", "part", "--label-column", "y"
QUICK = "--method", "fisher-svm", "--components", 1
PRESENT = np.array([[0, 0], [1, 0], [0, 1], [1, 1]] * 10)


def write_table(labels, shifts):
    rng = np.random.default_rng(0)
    bags = [rng.normal(shift, 0.3, (20, 2)) for shift in shifts]
    rows = (f"p{number},{labels[number]},{a},{b}\n" for number, bag in enumerate(bags) for a, b in bag)
    Path("parts.csv").write_text("part,y,a,b\n" + "".join(rows))
    return bags


def write_numbers():
    values = np.random.default_rng(1).uniform(-1, 1, 40)
    write_table(values, np.column_stack([values, 0 * values]))
    return values


def test_continuous_labels_are_a_regression(cli):
    values = write_numbers()
    trained = cli("train", *TABLE, "-o", "m")
    assert "regression" in trained.err and "Trained best" in trained.err
    assert np.abs([float(row["value"]) for row in cli("predict", "m", "parts.csv").rows] - values).mean() < 0.1
    assert json.loads(cli("evaluate", "m", "--test", "parts.csv", "--json").out)["r2"] > 0.9
    cli("encode", "m", "parts.csv", "-o", "vectors.npy")
    assert len(np.load("vectors.npy")) == 40


def test_a_number_has_its_scores_and_its_page(cli):
    write_numbers()
    scores = json.loads(cli("evaluate", *TABLE, *QUICK, "--json").out)
    assert scores["r2"] > 0.7 and scores["mean_absolute_error"] < scores["baseline_error"] / 2
    assert "R squared" in cli("evaluate", *TABLE, *QUICK, "--splits", 1, "--report", "r.html").out
    page = Path("r.html").read_text("utf-8")
    assert "Predicted against true" in page and page.count("taken for") == 12


@pytest.mark.parametrize("labels", [["1", "2", "30", "41"], ["0", "0.5", "1", "2"], ["golden retriever", "retriever"]])
def test_codes_and_names_with_spaces_stay_classes(cli, labels):
    write_table(np.resize(labels, 40), PRESENT)
    said = cli("train", *TABLE, *QUICK, "-o", "m").err
    assert f"which has {len(labels)} classes" in said and "--target" not in said


@pytest.mark.parametrize("both, first", [("dent crack", "dent"), ("deep <dent>; crack", "deep <dent>")])
def test_tags_go_from_cells_to_answers(cli, both, first):
    write_table(["", first, "crack", both] * 10, PRESENT)
    assert "which has 2 tags" in cli("train", *TABLE, "--target", "tags", "-o", "m").err
    assert [row["label"] for row in cli("predict", "m", "parts.csv").rows] == [
        "",
        first,
        "crack",
        f"crack;{first}",
    ] * 10
    scores = json.loads(cli("evaluate", "m", "--test", "parts.csv", "--json").out)
    assert scores["tag_scores"][first] == {"precision": 1, "recall": 1, "f1": 1, "average_precision": 1}
    assert "Mean over tags" in cli("evaluate", *TABLE, *QUICK, "--target", "tags", "--report", "r.html").out
    page = Path("r.html").read_text("utf-8")
    assert "Scores by tag" in page and "<dent>" not in page


def test_a_label_table_may_leave_a_file_without_tags(cli):
    rows = (f"{kind}/{number}.npz,{tags}\n" for kind, tags in (("a", ""), ("b", "x y")) for number in range(6))
    Path("tags.csv").write_text("path,tags\n" + "".join(rows))
    cli("train", "bags", "--labels", "tags.csv", "--target", "tags", *QUICK, "-o", "m")
    assert [row["label"] for row in cli("predict", "m", "bags").rows] == [""] * 6 + ["x;y"] * 6


@pytest.mark.parametrize("command", [("train", "-o", "m"), ("evaluate",)])
def test_labels_that_look_like_tags_are_pointed_out(cli, command):
    write_table(["fine", "dent", "crack dent", "dent crack"] * 10, PRESENT)
    assert "--target tags" in cli(*command, *TABLE, *QUICK).err
    assert "--target tags" not in cli(*command, *TABLE, *QUICK, "--target", "classes").err


@pytest.mark.parametrize(
    "head", [OneVsRestClassifier(LogisticRegression(C=100)), OneVsRestClassifier(LinearSVC()), RidgeClassifier(0.01)]
)
def test_a_multi_label_step_of_scikit_learn_gives_just_its_labels(cli, head):
    bags = write_table(["x"] * 40, PRESENT)
    model = make_pipeline(bagmix.FisherVector(bagmix.GaussianMixture(1)), head)
    model.fit(bags, np.column_stack([PRESENT, PRESENT[:, 0]]))
    bagmix.save(model, "m")
    rows = cli("predict", "m", *TABLE).rows
    assert [row["label"] for row in rows] == [";".join(map(str, np.flatnonzero(row))) for row in model.predict(bags)]
    assert {row["label"] for row in rows} == {"", "0;2", "1", "0;1;2"}


def test_refusals_name_the_remedy(cli):
    values = write_numbers()
    assert "--method best" in cli.refusal("train", *TABLE, "--method", "agmm", "-o", "m")
    assert "--kernel" in cli.refusal("train", *TABLE, "--method", "bow-svm", "--kernel", "intersection", "-o", "m")
    assert "--method agmm-sp" in cli.refusal("train", "pictures", "--levels", 2, "-o", "m")
    assert "--method agmm-sp" in cli.refusal("evaluate", "bags", "--levels", 2)
    cli("train", "bags", "-o", "m")
    assert "--method agmm-sp" in cli.refusal("train", "bags", "--add-to", "m", "-o", "m")
    write_table(["NA", *values[1:]], PRESENT)
    assert "parts.csv:p0: its label 'NA' is not a number" in cli.refusal("train", *TABLE, "-o", "m")


def test_texts_get_a_default_that_can_predict_a_number(cli):
    rows = (f"{'good ' * count}{'poor ' * (9 - count)},{count}\n" for count in range(10))
    Path("t.csv").write_text("text,stars\n" + "".join(rows))
    columns = "--text-column", "text", "--label-column", "stars", "--max-df", 1
    assert "Trained bow-vec" in cli("train", "t.csv", *columns, "--target", "number", "-o", "m").err
    assert np.corrcoef([float(row["value"]) for row in cli("predict", "m", "t.csv").rows], range(10))[0, 1] > 0.9
