import csv
from pathlib import Path

import numpy as np
import pytest

import bagmix

ADDED = ["cluster", "probability", "outlier_score"]
SIZES = [20, 100, 60]
KINDS = np.repeat([0, 1, 2], SIZES)
RUN = "cluster", "table.csv", "-o", "out.csv", "--components", "3"


def write(columns, name="table.csv", delimiter=","):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])


def read(name="out.csv"):
    with open(name, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def columns():
    values = np.random.default_rng(0).normal(size=(3, len(KINDS))) + 12 * np.eye(3)[:, KINDS] + 20
    return {name: [f"{value:.3f}" for value in own] for name, own in zip("abc", values, strict=True)}


def test_the_rows_come_back_as_typed_with_clusters_numbered_by_size(cli, columns):
    columns |= {"zip": [f"0{1000 + 7 * n}" for n in range(180)], "note": ['a, "b"\nc ', "NA", "é"] * 60}
    columns["a"][0] = columns["b"][0] = columns["c"][0] = "NA"
    columns["a"][30], columns["b"][31], columns["c"][32] = "", "lost", "2.0e1"
    write(columns)
    assert "Non-numbers in b, taken as gaps: 1, first 'lost'" in cli(*RUN).err
    out = read()
    assert list(out) == [*columns, *ADDED] and all(out[name] == columns[name] for name in columns)
    assert out["cluster"] == [""] + ["2"] * 19 + ["0"] * 100 + ["1"] * 60


def test_it_says_which_columns_are_left_out_and_why(cli, columns):
    rng = np.random.default_rng(1)
    others = {
        "ids": ("CustomerID", rng.permutation(9000)[:180]),
        "counts the rows": ("n", range(180)),
        "dates": ("joined", [f"2020-01-{n % 28 + 1:02}" for n in range(180)]),
        "text": ("town", ["x", "y"] * 90),
        "constant": ("fee", [3] * 180),
        "at most 4 values": ("flag", rng.integers(2, size=180)),
        "mostly one value": ("refund", rng.random(180) * (rng.random(180) < 0.2)),
        "codes": ("post code", rng.integers(1000, 9000, 180)),
        "labels": ("class", rng.integers(8, size=180)),
        "ignored": ("d", rng.random(180)),
    }
    write(columns | dict(others.values()) | {"Year_Birth": rng.integers(1940, 2000, 180)})
    said = cli(*RUN, "--ignore", "d").err
    assert "columns: a, b, c, Year_Birth\n" in said
    for reason, (name, _) in others.items():
        assert f"Left out ({reason}): {name}\n" in said
    assert "columns: a, flag\n" in cli(*RUN, "--columns", "a,flag").err


def test_ratings_are_used_if_there_is_nothing_finer(cli):
    write(dict(zip("pq", np.random.default_rng(0).integers(1, 5, (2, 60)), strict=True)))
    assert "columns: p, q\n" in cli(*RUN).err


def test_an_absurd_value_is_the_top_outlier_and_takes_no_cluster(cli, columns):
    columns["a"][50], columns["c"][60], columns["c"][70] = "666666", "29", ""
    write(columns)
    cli(*RUN)
    out = read()
    scores = np.array(out["outlier_score"], float)
    assert np.argsort(-scores)[:2].tolist() == [50, 60] and abs(np.median(scores)) < 1
    assert np.delete(out["cluster"], 50).tolist() == np.delete(np.array(list("201"))[KINDS], 50).tolist()


def test_outlier_scores_do_not_depend_on_units_even_with_gaps(cli, columns):
    columns["a"][::4] = [""] * 45
    scores = []
    for unit in 1, 1000:
        write({name: [cell and unit * float(cell) for cell in cells] for name, cells in columns.items()})
        cli(*RUN)
        scores.append(np.array(read()["outlier_score"], float))
    np.testing.assert_allclose(*scores, atol=0.05)


def test_its_own_output_can_be_clustered_again(cli, columns):
    write(columns)
    cli(*RUN)
    for _ in range(2):
        assert "columns: a, b, c\n" in cli("cluster", "out.csv", "-o", "again.csv", "--components", "2-3").err
    out = read("again.csv")
    assert list(out)[3:] == ADDED + [f"{name}_2" for name in ADDED] and out["cluster"] == out["cluster_2"]


def test_a_saved_model_matches_columns_by_name(cli, columns):
    write(columns)
    cli(*RUN, "--model", "model")
    assert cli("predict", "model", "table.csv").out == Path("out.csv").read_text()
    assert bagmix.load("model").predict([[32.0, 20, 20]]).tolist() == [2]
    Path("new.csv").write_text("c;who;b;a\n;x;;\n;y;20,5;32,1\n;z;31,5;\n")
    rows = cli("predict", "model", "new.csv").rows
    assert [(row["who"], row["b"], row["cluster"]) for row in rows] == [
        ("x", "", ""),
        ("y", "20,5", "2"),
        ("z", "31,5", "0"),
    ]
    Path("new.csv").write_text("a,c\n1,2\n")
    assert "lacks the model's columns b" in cli.refusal("predict", "model", "new.csv")
    assert "only bagmix predict" in cli.refusal("encode", "model", "table.csv", "-o", "vectors.npy")


@pytest.mark.parametrize("used", ["a", "a,b", "a,b,c"])
def test_the_report_describes_the_clusters_and_keeps_text_as_text(cli, columns, used):
    write(columns | {"<i>": np.array(["<script>", "=1+1", "z"])[KINDS]})
    cli(*RUN, "--report", "page.html", "--columns", used)
    page = Path("page.html").read_text("utf-8")
    assert "<script>" not in page and "<i>" not in page and "&lt;script&gt;" in page
    assert "high a (3" in page and page.count("data:image/svg") == 2
    assert read()["<i>"][20] == "'=1+1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1.5,\n2.5,NA\n3.5,\n", "the column 'b' has no values; leave it out with --ignore"),
        ("a,b\nx,y\nz,w\n", "no column of numbers to cluster by, only a (text), b (text)"),
        ("a,b\n1.5,2.5\n2.5,1.5\n,\n", "2 rows with numbers, too few for 3 clusters; lower --components"),
    ],
)
def test_a_table_that_cannot_be_clustered_is_refused(cli, text, cause):
    Path("table.csv").write_text(text)
    assert cause in cli.refusal(*RUN) and not Path("out.csv").exists()


def test_bad_options_are_refused_before_anything_is_replaced(cli, columns):
    write(columns)
    write(columns, "out.csv")
    assert "not a table that bagmix cluster wrote" in cli.refusal(*RUN)
    assert "would replace an input" in cli.refusal("cluster", "table.csv", "-o", "table.csv")
    assert "different files" in cli.refusal(*RUN, "--model", "out.csv")
    assert "a range such as 2-12" in cli.refusal(*RUN[:-1], "5-2")
    assert read() == columns


@pytest.mark.parametrize(("gap", "counts"), [(20, [12]), (4, range(2, 10))])
def test_more_than_nine_clusters_are_given_only_if_they_are_distinct(cli, gap, counts):
    rng = np.random.default_rng(0)
    rows = np.tile(gap * np.indices((3, 4)).reshape(2, -1), 100) + rng.normal(size=(2, 1200))
    write({"x": rows[0], "y": rows[1]})
    cli(*RUN[:-2])
    assert len(set(read()["cluster"])) in counts
