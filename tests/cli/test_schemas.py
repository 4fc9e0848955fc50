"""A model reads new input as it read its training input."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import bagmix
from bagmix import load_dataset

STORED = Path(__file__).parents[1] / "io" / "format_versions"
_BAGS, _RNG = np.arange(120) % 12, np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"bag": _BAGS, "label": _BAGS % 2, "x": _RNG.normal(4 * (_BAGS % 2)), "y": _RNG.normal(-4 * (_BAGS % 2))}
)
LABELS = list("01") * 6


def labels_from(cli, *words):
    return [row["label"] for row in cli("predict", *words).rows]


@pytest.mark.parametrize(
    "fit", [lambda model, data: model.fit(data), lambda model, data: model.fit(data.items, data.labels)]
)
def test_a_model_from_python_knows_its_table(cli, fit):
    TABLE.to_csv("t.csv", index=False)
    TABLE.iloc[:, ::-1].drop(columns="label").assign(extra=_RNG.random(120)).to_csv("new.csv", index=False)
    training = load_dataset("t.csv", bag_column="bag", label_column="label")
    bagmix.save(fit(bagmix.recipe("gmm", data=training), training), "first")
    bagmix.save(model := bagmix.load("first"), "second")
    assert labels_from(cli, "second", "new.csv") == LABELS
    for options in {"model": model}, {"model": "second"}, {"bag_column": "bag"}:
        assert model.predict(load_dataset("new.csv", **options)).tolist() == LABELS
    assert model.score(training) == 1
    assert json.loads(cli("evaluate", "second", "--test", "t.csv", "--json").out)["accuracy"] == 1


def test_the_number_format_and_the_encoding_are_remembered(cli):
    rows = [f"{bag};{'éà'[bag % 2]};{2 + 3 * (bag % 2)}.{100 + row}" for row, bag in enumerate(_BAGS)]
    Path("t.csv").write_text("\n".join(["sac;type;côte", *rows, "0;é;2.100,5"]), "cp1252")
    Path("new.csv").write_text("sac;côte\nbé;5.150\nbà;2.150", "cp1252")
    columns = "--bag-column", "sac", "--label-column", "type"
    cli("train", "t.csv", *columns, "--encoding", "cp1252", "--method", "gmm", "--components", 1, "-o", "m")
    result = cli("predict", "m", "new.csv")
    rows = result.rows
    assert "as cp1252" in result.err
    assert [(row["path"], row["label"]) for row in rows] == [("new.csv:bé", "à"), ("new.csv:bà", "é")]


def test_a_table_of_texts_in_a_txt_file_is_known_again(cli):
    pd.DataFrame({"id": list("pqrs"), "kind": list("abab"), "said": ["cat dog", "rice"] * 2}).to_csv("t.txt", sep="\t")
    Path("one.txt").write_text("He said: rice\n")
    columns = "--text-column", "said", "--label-column", "kind", "--id-column", "id"
    cli("train", "t.txt", *columns, "--method", "flat", "-o", "m")
    assert [(row["path"], row["label"]) for row in cli("predict", "m", "t.txt").rows] == list(
        zip("pqrs", "abab", strict=True)
    )
    assert labels_from(cli, "m", "one.txt") == ["b"]


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_notes_of_earlier_formats_migrate(cli, saved_again):
    TABLE[["y", "x", "bag"]].to_csv("t.csv", index=False)
    Path("r.csv").write_text("other,review\nrice,cat dog\ncat,rice bean\n")
    dump_svmlight_file(9 * np.eye(3, 4), [0] * 3, "part.svm", zero_based=False)
    dump_svmlight_file(9 * np.eye(3, 4) + 1, [0] * 3, "headed.svm", zero_based=False, comment="x")
    for name, data, expected in [
        ("2-bag-table", "t.csv", LABELS),
        ("2-text-table", "r.csv", ["pet", "food"]),
        ("2-svmlight", "part.svm", list("012")),
        ("1-svmlight", "headed.svm", list("012")),
    ]:
        bagmix.save(bagmix.load(stored := STORED / f"{name}.bagmix"), "again")
        assert labels_from(cli, "again" if saved_again else stored, data) == expected


def test_a_counter_of_any_step_is_no_feature(cli):
    TABLE.assign(lot=100 + 10 * _BAGS).to_csv("t.csv", index=False)
    assert load_dataset("t.csv", bag_column="bag", label_column="label")[0].columns == ("x", "y")


def test_examples_of_another_kind_are_refused(cli):
    TABLE.to_csv("t.csv", index=False)
    with pytest.raises(ValueError, match="the model takes pictures, and not tables of bags"):
        bagmix.recipe("gmm").fit(load_dataset("t.csv", bag_column="bag", label_column="label"))


def test_python_is_told_of_keywords_and_the_command_line_of_flags(cli):
    Path("t.csv").write_text("text\ncafé", "cp1252")
    for path, keywords, flags in [("t.csv", {}, []), ("t.csv", {"text_column": "text"}, ["--text-column", "text"])]:
        with pytest.raises(ValueError, match=r"`encoding|`text_column") as fault:
            load_dataset(path, **keywords)
        refusal = cli.refusal("train", path, "-o", "m", *flags)
        assert " --" not in str(fault.value) and " --" in refusal and "`" not in refusal


def test_a_saved_model_is_evaluated_with_a_report(cli):
    cli("train", "bags", "--method", "gmm", "--components", 2, "-o", "m")
    Path("bags/a/0.npz").rename("bags/b/astray.npz")
    result = cli("evaluate", "m", "--test", "bags", "--json", "--report", "r.html")
    assert result.err.startswith("Read 12 examples (descriptor files) in 2 classes")
    assert json.loads(result.out)["accuracy"] == 11 / 12 and "astray.npz" in Path("r.html").read_text("utf-8")
    assert "--test" in cli.refusal("evaluate", "m")
    assert "--components is for training" in cli.refusal("evaluate", "m", "--test", "bags", "--components", 3)
