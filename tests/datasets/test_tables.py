import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bagmix.datasets.dataset import Dataset
from bagmix.datasets.reading import Reading
from bagmix.datasets.tables import bags_in_files, bags_in_table, has_key_column, texts_in_table

_RNG = np.random.default_rng(0)
_BAGS = _RNG.permutation(np.arange(120) % 12) + 101
TABLE = pd.DataFrame({"label": _BAGS % 2, "bag": _BAGS, **{name: _RNG.normal(_BAGS % 2).round(4) for name in "xyz"}})
BY_NAME, BY_NUMBER = {"bag_column": "bag", "label_column": "label"}, {"bag_column": "1", "label_column": "0"}


def saved(table=TABLE, **options):
    return table.to_csv(**{"index": False} | options)


@pytest.fixture
def read(tmp_path):
    def read(text, loader=bags_in_table, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return loader(tmp_path / "t.csv", Reading(**options))

    return read


def assert_is_the_table(dataset, has_labels=True):
    assert dataset.ids == list(map(str, TABLE.bag.unique()))
    for name, bag in zip(dataset.ids, dataset, strict=True):
        assert_allclose(bag, TABLE[TABLE.bag == int(name)][list("xyz")], rtol=1e-14)
    expected = [str(int(name) % 2) for name in dataset.ids]
    assert dataset.labels.tolist() == expected if has_labels else dataset.labels is None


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
        (saved(TABLE.astype(float), header=False, float_format="%.18e"), BY_NUMBER),
        (saved(TABLE.assign(name="a row", day="2020-01-02")), BY_NAME),
        (saved(TABLE[:50]) + saved(TABLE[50:]), BY_NAME),
        (saved(header=["label", "bag", "400", "410", "420"]), BY_NUMBER),
        (saved(sep=" ", header=False), BY_NUMBER),
        ("# " + saved(sep=" "), BY_NAME),
        (TABLE.reset_index(names="Unnamed: 0").to_csv(), BY_NAME),
        (saved(header=["label", "bag", "x", "y", ""]), BY_NAME),
        (saved().replace(",z", ""), BY_NAME),
        (saved(header=["label", "bag", "x", "x", "z"]), BY_NAME),
        (saved(TABLE.assign(x=TABLE.x.astype(str) + "%")), BY_NAME),
        (TABLE.to_string(index=False), BY_NAME),
        (saved(TABLE.assign(a=_RNG.permutation(120), b=TABLE.bag - 100, c=TABLE.groupby("bag").cumcount())), BY_NAME),
        (saved(TABLE.assign(n=range(120)), header=False), BY_NUMBER),
        (saved(TABLE.assign(weight=0.5)), BY_NAME | {"ignore": ["weight"]}),
    ],
    ids=range(25),
)
def test_a_table_as_people_save_it_is_read_and_read_again_by_its_layout(read, text, columns):
    assert_is_the_table(dataset := read(text, **columns))
    assert_is_the_table(read(text, trained=dataset.schema, width=3))


def test_whole_numbers_that_measure_are_features(read):
    table = TABLE.assign(age=TABLE.bag**2 % 61, count=_RNG.integers(0, 200, 120), flag=_RNG.integers(0, 2, 120))
    assert read(saved(table), **BY_NAME)[0].columns == ("x", "y", "z", "age", "count", "flag")


@pytest.mark.parametrize("heading", ["patient_id", "participant", "lesion_id"])
def test_a_numbered_group_is_no_feature(read, heading):
    dataset = read(saved(TABLE.assign(**{heading: TABLE.bag % 6})), **BY_NAME)
    assert_is_the_table(dataset)
    assert dataset.groups.tolist() == [str(int(name) % 6) for name in dataset.ids]


def test_keys_are_text_in_one_form(read):
    dataset = read('bag,x\n"1,000",0.5\n1,1.5\n01,2.5\nZo\xeb,3.5\nZoe\u0308,4.5\n', bag_column="bag")
    assert dataset.ids == ["1,000", "1", "01", "Zo\xeb"]


@pytest.mark.parametrize(
    "cells", ["1,344.5;2,510;-7", "1.344,5;2.510;\N{MINUS SIGN}7", "1 344,5;2 510;-7,0", "1344,5;2510;-7.0"]
)
def test_thousands_are_told_from_decimals(read, cells):
    assert read(f"bag;x;y;z\na;{cells}\n", bag_column="bag")[0].tolist() == [[1344.5, 2510, -7]]


def test_a_model_remembers_its_decimal_mark(read):
    schema = read("bag;x\na;2.150\na;0,5\n", bag_column="bag").schema
    assert read("bag;x\na;2.150\n", trained=schema)[0].tolist() == [[2150]]
    assert read("bag;x\na;2.150\na;0.5\n", trained=schema)[0].tolist() == [[2.15], [0.5]]


def test_a_model_finds_its_columns_and_needs_no_labels(read):
    schema = read(saved(), **BY_NAME).schema
    for more in {"extra": 1.5}, {"label": ""}, {"label": range(120)}:
        assert_is_the_table(read(TABLE[["z", "bag", "x", "y"]].assign(**more).to_csv(), trained=schema), False)
    with pytest.raises(ValueError, match="no column 'y'"):
        read(saved(TABLE.drop(columns="y")), trained=schema)
    schema = read(saved(header=False), **BY_NUMBER).schema
    assert_is_the_table(read(saved(TABLE.drop(columns="label"), header=False), trained=schema), False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,a,1\n1,a,2\n", "the bag 'a' has the labels '0' and '1'"),
        ("0,a,1\n1,b,NA\n", "line 2: the column 2 has 'NA'"),
        ("0,a,1,2\n0,a,1,\n1,b,,3\n", "line 2: the column 3 is empty"),
        ("0,a,1\n1,,2\n", "line 2: has no bag"),
        ("0,a,1\n0,a,1\n1,b,2,3\n", "line 3: has 4 cells"),
        ("0,a,1\n0,a,1\n1,b,2,3,4,5\n", "line 3: has 6 cells"),
        ('0,a,1\n0,a,1\n1,"b,2\n', "line 3: a quotation mark"),
        ("0;a;1,234\n1;b;987\n", "decimals or thousands"),
        ("0,a,1\n1,b,2\n,Total,3\n", r"line 3: is a row of totals.*\['', 'Total', '3'\]"),
        ("0,a\n1,b\n", "no column of numbers"),
        ("", "no rows"),
    ],
)
def test_a_faulty_table_is_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, **BY_NUMBER)


def test_faulty_rows_can_be_left_out(read):
    dataset = read(saved().replace("z\n", "z\n,,mm,mm,kg\n") + "1,7,,1,1\n", skip_unreadable=True, **BY_NAME)
    assert_is_the_table(dataset)
    assert "Left out 2 of 122 rows" in str(dataset)


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    [
        ('review\none\n""\nthree\n""\n\n', ["review", None], ["one", "", "three", ""]),
        ("review\none, two\n\nthree, four\n", ["review", None], ["one, two", "", "three, four"]),
        ("n,review\n1,one\n,\n3,three\n", ["review", None], ["one", "", "three"]),
        ('a\t"open\nb\tsecond\nc\t5"\n', ["1", "0"], ['"open', "second", '5"']),
        ('a\t"cat dog\nb\ttax "bank" loan\n', ["1", "0"], ['"cat dog', 'tax "bank" loan']),
        ('a,"News | BBC"\nb,"More | CNN"\n', ["1", "0"], ["News | BBC", "More | CNN"]),
        ('label,text\na,"say \\"hi\\", twice"\nb,x\n', ["text", "label"], ['say "hi", twice', "x"]),
        ("one text here\nand, more of it\nlast\n", ["0", None], ["one text here", "and, more of it", "last"]),
        ("spam,buy it all now\ncomment,ok\n", ["1", "0"], ["buy it all now", "ok"]),
        ("label,text\nspam,buy\n", ["1", "0"], ["buy"]),
        ("Category,Description\n" + "a,one\nb,two\n" * 3, ["1", "0"], ["one", "two"] * 3),
    ],
)
def test_no_text_is_lost_or_made_up(read, content, columns, expected):
    dataset = read(content, texts_in_table, text_column=columns[0], label_column=columns[1])
    assert dataset.items == expected == read(content, texts_in_table, trained=dataset.schema).items
    assert dataset.ids == [str(number + 1) for number in range(len(expected))]


@pytest.mark.parametrize("rows", ['Say why,Liked it?\n"{""ImportId"":""Q1""}",x\n', "Say why,Liked it?\n"])
def test_a_surveys_further_headers_are_named(read, rows):
    with pytest.raises(ValueError, match="line 2: is a further header"):
        read("Q1,Q2\n" + rows + "good,yes\nbad,no\n" * 5, texts_in_table, text_column="Q1", label_column="Q2")


def test_prose_is_not_a_models_table(read):
    schema = read("text,label\none,a\n", texts_in_table, text_column="text").schema
    assert read("id\ttext\n1\tone\n", has_key_column, trained=schema)
    for prose in "Dear all,\nthis text is prose.\nBye\n", "This text is one line of prose\n", "Text mining\nis fun\n":
        assert not read(prose, has_key_column, trained=schema)


def test_a_table_for_each_bag(tmp_path):
    texts = ["x;y\n2.150;1\n", "y;x\n0,5;3\n7;\n", "x;z\n1;2\n", "x;y\n"]
    paths = [tmp_path / f"{number}.csv" for number in range(4)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    with pytest.raises(ValueError, match=r"1\.csv: line 3: the column 'x' is empty"):
        bags_in_files(Dataset(paths[:2]), Reading())
    dataset = bags_in_files(Dataset(paths, labels=list("abcd")), Reading(skip_unreadable=True))
    assert [bag.tolist() for bag in dataset] == [[[2150, 1]], [[3, 0.5]], []]
    assert dataset.labels.tolist() == list("abd") and "no column 'y'" in str(dataset._skipped[0])


@pytest.mark.parametrize("width", [1, 3])
def test_numpys_text_files(tmp_path, width):
    bags = _RNG.normal(size=(2, 4, width))
    for number, bag in enumerate(bags):
        np.savetxt(tmp_path / f"{number}.txt", bag)
    assert_allclose(bags_in_files(Dataset(sorted(tmp_path.iterdir())), Reading()).items, bags)
