"""Bags from a long table in memory."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import bagmix
from bagmix import bags_from_table

COLUMNS = {"x": [1.0, 2, 3, 4, 5], "bag": [7, 3, 7, 5, 3], "label": [1, 0, 1, 1, 0], "y": [10, 20, 30, 40, 50]}
BAGS = [[[1, 10], [3, 30]], [[2, 20], [5, 50]], [[4, 40]]]
FRAME = pd.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    ("table", "by", "label"),
    [
        (FRAME, "bag", "label"),
        (FRAME, 1, -2),
        (FRAME.set_index("bag"), "bag", "label"),
        (FRAME.astype({"bag": "str", "y": "Int64", "label": "category"}), "bag", "label"),
        (FRAME.reset_index(names="Unnamed: 0"), "bag", "label"),
        (FRAME.to_numpy(), 1, 2),
        (FRAME.to_numpy().tolist(), 1, 2),
        (FRAME.to_records(index=False), "bag", "label"),
        (pl.DataFrame(COLUMNS), "bag", "label"),
    ],
)
def test_bags_come_in_order_of_first_appearance(table, by, label):
    bags, labels = bags_from_table(table, by, label)
    assert [bag.tolist() for bag in bags] == BAGS and labels.tolist() == [1, 0, 1]
    assert [bag.shape[1] for bag in bags_from_table(table, by)] == [3] * 3


@pytest.mark.parametrize(
    ("table", "by", "message"),
    [
        (FRAME, "sack", "no column 'sack'; its 4 columns are 'x', 'bag'"),
        (FRAME, "label", "same column"),
        (FRAME.assign(label=range(5)), "bag", "the bag 7 has the labels 0 and 2"),
        (FRAME.assign(bag=[1, None, 1, 2, 2]), "bag", "row 1 has no value in the column 'bag'"),
        (FRAME.assign(x=list("abcde")), "bag", "the column 'x' must hold numbers"),
        (FRAME[["bag", "label"]], "bag", "no columns left"),
        (np.zeros(3), 0, "2-D array"),
    ],
)
def test_faults_are_named(table, by, message):
    with pytest.raises(ValueError, match=message):
        bags_from_table(table, by, "label")


@pytest.mark.parametrize(
    "groups",
    [
        FRAME.drop(columns="label").groupby("bag", sort=False),
        FRAME.groupby("bag", sort=False)[["x", "y"]],
        FRAME.groupby(["label", "bag"], sort=False),
        list(FRAME.drop(columns="label").groupby("bag", sort=False)),
        pl.DataFrame(COLUMNS).drop("label").group_by("bag", maintain_order=True),
    ],
)
def test_a_groupby_is_a_list_of_bags_without_its_keys(groups):
    for model in (
        bagmix.VLAD(bagmix.KMeans(2), random_state=0),
        bagmix.recipe("fisher", features="descriptors", components=1),
    ):
        assert_array_equal(model.fit(groups).transform(groups), model.fit(BAGS).transform(BAGS))


def test_a_label_left_in_the_groups_gets_a_warning():
    with pytest.warns(UserWarning, match="'label' is the same throughout each bag"):
        bagmix.VLAD(bagmix.KMeans(1)).fit(pd.concat([FRAME] * 2).groupby("bag"))


def test_groups_in_no_fixed_order_are_refused():
    with pytest.raises(ValueError, match="maintain_order=True"):
        bagmix.VLAD(bagmix.KMeans(1)).fit(pl.DataFrame(COLUMNS).group_by("bag"))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_the_first_missing_cell_is_named(kind):
    table = kind({**COLUMNS, "x": [1.0, 2, 3, 4, None], "bag": [7, 3, 7, None, 3], "y": [1, 2, None, None, 5]})
    with pytest.raises(ValueError, match="row 2 has no value in the column 'y'"):
        bags_from_table(table, "bag")


def test_keys_in_two_unicode_forms_are_one_bag():
    names = ["Zo\u00eb", "Zoe\u0308"]
    bags, labels = bags_from_table(pd.DataFrame({"bag": names, "label": names, "x": [1, 5]}), "bag", "label")
    assert [bag.tolist() for bag in bags] == [[[1], [5]]] and labels.tolist() == names[:1]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("counter", "what"), [(np.arange(60) + 1.0, "rows"), (np.arange(60) // 3 + 100, "bags")])
def test_a_counter_is_left_out_and_named(counter, what, shuffled):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"bag": np.arange(60) // 3, "n": counter, "x": rng.integers(60, size=60)})
    table["age"] = np.repeat(rng.integers(20, 40, 20), 3)
    with pytest.warns(UserWarning, match=f"'n' is left out .counts the {what}"):
        bags = bags_from_table(table.sample(frac=1, random_state=0) if shuffled else table, "bag")
    assert bags[0].columns == ("x", "age") and bags[0].shape == (3, 2)
