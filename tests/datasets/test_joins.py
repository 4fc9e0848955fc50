"""Labels and groups that lie in two files, or under unusual headings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bagmix import load_dataset

_RNG = np.random.default_rng(0)
_OWNERS = np.arange(48) // 2
_LESIONS = _RNG.permutation(900)[_OWNERS // 2]
TABLE = pd.DataFrame({"item": [f"m{owner}" for owner in _OWNERS], "x": _RNG.normal(size=48), "lesion_id": _LESIONS})
LABELS = pd.DataFrame({"item": TABLE.item[::2], "label": list("aabb" * 6)})
TEXTS = TABLE[::2].assign(x="some words")


@pytest.fixture
def load(tmp_path):
    def load(tables, labels, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(tables) + 1)]
        for table, path in zip([labels.sample(frac=1, random_state=0), *tables], paths, strict=True):
            table.to_csv(path, index=False)
        return load_dataset(paths[1:], labels=paths[0], **options)

    return load


@pytest.mark.parametrize(
    ("tables", "options"),
    [
        ([TABLE], {"bag_column": "item"}),
        ([TABLE[:20], TABLE[20:]], {"bag_column": "item"}),
        ([TABLE.rename(columns={"lesion_id": "donor"})], {"bag_column": "item"}),
        ([TEXTS], {"text_column": "x", "id_column": "item"}),
        ([TEXTS], {"text_column": "x"}),
    ],
)
def test_labels_from_a_file_are_joined_by_key_and_reveal_the_tables_groups(load, tables, options):
    dataset = load(tables, LABELS, **options)
    assert dataset.labels.tolist() == LABELS.label.tolist()
    assert dataset.groups.tolist() == list(map(str, _LESIONS[::2]))


def test_an_ignored_column_gives_no_groups(load):
    assert load([TABLE], LABELS, bag_column="item", ignore="lesion_id").groups is None


@pytest.mark.parametrize("keys", [LABELS.item.str.upper(), LABELS.item.replace("m3", "m03")])
def test_keys_that_do_not_match_are_not_taken_in_order(load, keys):
    with pytest.raises(ValueError, match="is no example's id"):
        load([TABLE], pd.DataFrame({"molecule": keys, "label": LABELS.label}), bag_column="item")


def test_a_surveys_row_of_answer_types_is_no_class(tmp_path):
    (tmp_path / "t.csv").write_text("Q1,Q2\nOpen-Ended Response,Response\n" + "good,a\nbad,b\n" * 5)
    with pytest.raises(ValueError, match="line 2: is a further header"):
        load_dataset(tmp_path / "t.csv", text_column="Q1", label_column="Q2")


def test_plain_and_untidy_tables_in_a_folder_give_the_same_bag(tmp_path):
    rows = ["1.5,2\n-3e1,4\n", "1.5,2\n\n-30,4\n", '"1.5",2\n-30,4%\n', "1.5,2,\n-30,4,\n", "1.5,2\nx,y\n-30,4\n"]
    for number, text in enumerate(rows):
        (tmp_path / f"{number}.csv").write_text("x,y\n" + text)
    assert_allclose(load_dataset(tmp_path).items, [[[1.5, 2], [-30, 4]]] * len(rows))
