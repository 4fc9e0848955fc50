"""One long table of bags on the command line."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bagmix

_RNG = np.random.default_rng(0)
_BAGS = _RNG.permutation(np.arange(120) % 12) + 101
TABLE = pd.DataFrame(
    {"label": _BAGS % 2, "bag": _BAGS, **{name: _RNG.normal(3 * (_BAGS % 2)).round(4) for name in "xyz"}}
)
BY_NAME, BY_NUMBER = ["--bag-column", "bag", "--label-column", "label"], ["--bag-column", 1, "--label-column", 0]


def saved(**options):
    return TABLE.to_csv(**{"index": False} | options)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (saved(), BY_NAME),
        (saved(), BY_NUMBER),
        (saved(index=True), BY_NAME),
        (saved(header=False), BY_NUMBER),
        (saved(header=list("01234")), BY_NUMBER),
        (saved(sep=";", decimal=",", header=False), BY_NUMBER),
        (saved(sep="\t", lineterminator="\r\n"), BY_NAME),
        (saved(quoting=csv.QUOTE_ALL, decimal=","), BY_NAME),
        (saved(sep=" ", index=True, index_label=False), BY_NAME),
        ("\ufeffMy bags,,,,\n,,,,\n" + saved().replace("\n", ",\n") + "\n\n", BY_NUMBER),
        (TABLE.astype(float).to_csv(index=False, header=False, float_format="%.18e"), BY_NUMBER),
        (TABLE.assign(name="a row").to_csv(index=False), BY_NAME),
        (TABLE[:50].to_csv(index=False) + TABLE[50:].to_csv(index=False), BY_NAME),
        (saved(header=["label", "bag", "400", "410", "420"]), BY_NUMBER),
        (saved(sep=" ", header=False), BY_NUMBER),
        ("# " + saved(sep=" "), BY_NAME),
        (TABLE.reset_index(names="Unnamed: 0").to_csv(), BY_NAME),
    ],
    ids=range(17),
)
def test_a_table_as_people_save_it_gives_the_clean_ones_result(cli, text, columns):
    Path("t.csv").write_bytes(text.encode())
    cli("train", "t.csv", "-o", "m", "--method", "fisher-svm", "--components", 2, *columns)
    bags, labels = bagmix.bags_from_table(TABLE, "bag", "label")
    expected = bagmix.recipe("fisher-svm", features="descriptors", components=2).fit(bags, labels.astype(str))
    bags = list(map(np.asarray, bags))  # some of the tables have other headings
    np.testing.assert_array_equal(bagmix.load("m").decision_function(bags), expected.decision_function(bags))
    rows = cli("predict", "m", "t.csv", *columns).rows
    assert [(row["path"], row["label"]) for row in rows] == [
        (f"t.csv:{bag}", str(bag % 2)) for bag in TABLE.bag.unique()
    ]


@pytest.mark.parametrize(
    "cells", ["1,344.5;2,510;-7", "1.344,5;2.510;\N{MINUS SIGN}7", "1 344,5;2 510;-7,0", "1344,5;2510;-7.0"]
)
def test_thousands_are_told_from_decimals(tmp_path, cells):
    (path := tmp_path / "t.csv").write_text(f"bag;x;y;z\na;{cells}\n", "utf-8")
    assert bagmix.load_dataset(path, bag_column="bag")[0].tolist() == [[1344.5, 2510, -7]]


def test_a_model_finds_its_columns_by_their_headings(cli):
    TABLE.to_csv("t.csv", index=False)
    TABLE[["z", "bag", "x", "y"]].assign(extra=1).to_csv("new.csv")
    cli("train", "t.csv", "-o", "m", "--method", "fisher", *BY_NAME)
    for name in "t", "new":
        cli("encode", "m", f"{name}.csv", "-o", f"{name}.npy")
    np.testing.assert_array_equal(np.load("t.npy"), np.load("new.npy"))
    TABLE.drop(columns="y").to_csv("new.csv")
    assert "no column 'y'" in cli.refusal("encode", "m", "new.csv", "-o", "new.npy")


def test_headings_that_are_numbers_are_remembered_in_a_file_of_any_name(cli):
    spectra = TABLE.rename(columns={"x": 400, "y": 410, "z": 420})
    spectra.assign(**{"430": 9 * spectra[400]}).to_csv("t.txt", sep="\t")
    cli("train", "t.txt", "-o", "m", *BY_NAME)
    before = cli("predict", "m", "t.txt").out
    spectra.assign(**{"430": 9 * spectra[400]}).iloc[:, ::-1].to_csv("t.txt", sep="\t")
    assert cli("predict", "m", "t.txt").out == before


def test_classes_are_added_and_topics_drawn_from_a_table(cli):
    TABLE.to_csv("t.csv", index=False)
    TABLE.assign(label="new", x=TABLE.x + 2).to_csv("more.csv", index=False)
    cli("train", "t.csv", "-o", "m", "--method", "agmm", *BY_NAME)
    assert "3 classes" in cli("train", "more.csv", "--add-to", "m", "-o", "m", *BY_NAME).err
    cli("train", "t.csv", "-o", "m", "--method", "css-lda", "--topics", 2, *BY_NAME)
    cli("topics", "m", "t.csv", "-o", "page.html")
    assert "<small>t.csv:1" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,a,1\n1,a,2\n", "the bag 'a' has the labels '0' and '1'"),
        ("0,a,1\n1,b,NA\n", "line 2: the column 2 has 'NA'"),
        ("0,a,1,2\n0,a,1,2\n1,b,,3\n", "line 3: the column 2 is empty"),
        ("0,a,1\n1,,2\n", "line 2: has no bag"),
        ("0,a,1\n0,a,1\n1,b,2,3\n", "line 3: has 4 cells"),
        ('0,a,1\n0,a,1\n1,"b,2\n', "line 3: a quotation mark"),
        ("0;a;1,234\n1;b;987\n", "decimals or thousands"),
        ("0,a\n1,b\n", "no column of numbers"),
        ("", "no rows"),
    ],
)
def test_a_faulty_table_is_refused(cli, text, message):
    Path("t.csv").write_text(text)
    assert message in cli.refusal("train", "t.csv", "-o", "m", *BY_NUMBER)


def test_the_wrong_table_for_a_model_is_refused(cli):
    Path("t.csv").write_text(saved(header=False))
    cli("train", "t.csv", "-o", "m", *BY_NUMBER)
    assert len(cli("predict", "m", "t.csv").rows) == 12
    TABLE.assign(more=TABLE.x).to_csv("wider.csv", header=False, index=False)
    assert "name it with --label-column" in cli.refusal("predict", "m", "wider.csv", "--bag-column", 1)
    assert "takes pictures, and not tables of bags" in cli.refusal(
        "train", "t.csv", "-o", "m", "--features", "dct", *BY_NUMBER
    )


def test_musk_from_its_table(cli, data):
    scores = cli("evaluate", data / "mil/musk1.csv.gz", "--splits", 5, "--json", *BY_NUMBER)
    assert json.loads(scores.out)["accuracy"] > 0.7
