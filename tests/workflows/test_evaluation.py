import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

import bagmix
from bagmix import Dataset, evaluate, load_dataset
from bagmix.data.outcome import Outcome
from bagmix.workflows.splits import random_split, random_splits


def bags_of(labels, shift=3, seed=0):
    return [
        rows + shift * label
        for rows, label in zip(np.random.default_rng(seed).normal(size=(len(labels), 30, 3)), labels, strict=True)
    ]


def test_classes_count_equally_in_the_mean():
    outcome = Outcome(np.arange(4), np.array(list("aaab")), np.array(list("aaaa")), np.ones(4))
    assert outcome.class_accuracy() == {"a": 1, "b": 0}
    assert outcome.mean_class_accuracy() == 0.5 and outcome.calibration_error() == 0.25


@pytest.mark.parametrize(("train_size", "expected"), [(0.7, [7, 14]), (3, [3, 3]), (15, [9, 15])])
def test_each_class_gets_its_quota(train_size, expected):
    labels = np.repeat([0, 1], [10, 20])
    train, test = random_split(labels, None, train_size, np.random.default_rng(0))
    assert np.bincount(labels[train]).tolist() == expected and sorted([*train, *test]) == list(range(30))


@pytest.mark.filterwarnings("ignore:.*too few examples")
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), st.booleans()), max_size=40), st.integers(0, 99))
def test_groups_and_copies_stay_on_one_side(drawn, seed):
    contents, groups, is_upper = np.array([*drawn, *((100 + n, 100 + n, 0) for n in range(6))]).T
    typed = [f"{'pP'[upper]}{group}" for group, upper in zip(groups, is_upper, strict=True)]
    dataset = Dataset([f"text {each}" for each in contents], labels=np.arange(len(groups)) % 2, groups=typed)
    for train, test in random_splits(dataset, 2, 0.3, seed):
        assert not set(groups[train]) & set(groups[test]) and not set(contents[train]) & set(contents[test])


def copies_of_each_kind(kind, folder):
    """Twenty examples, each stored in three ways, with labels that are random by example."""
    rng = np.random.default_rng(0)
    if kind == "counts":
        return Dataset(sparse.csr_matrix(np.repeat(rng.poisson(1, (20, 30)), 3, axis=0)), labels=np.arange(60) // 30)
    if kind == "bags":
        return Dataset(
            [rng.permutation(bag) for bag in bags_of([0] * 20) for _ in range(3)], labels=np.arange(60) // 30
        )
    for number in range(20):
        (place := folder / str(number // 10)).mkdir(exist_ok=True)
        pixels = rng.integers(256, size=(32, 32), dtype=np.uint8)
        if kind == "pictures":
            for suffix, mode in {"png": "L", "bmp": "RGB", "tif": "L"}.items():
                Image.fromarray(pixels).convert(mode).save(place / f"{number}.{suffix}")
        elif kind == "descriptors":
            np.save(place / f"{number}.npy", pixels)
            np.save(place / f"{number}.again.npy", pixels.astype(float))
            np.savez(place / f"{number}.npz", features=pixels)
        else:
            for way, text in enumerate([f"café {number}\n", f"cafe\u0301 {number}", f"Café  {number}\r\n"]):
                (place / f"{number}.{way}.txt").write_bytes(text.encode())
    return load_dataset(folder)


@pytest.mark.parametrize("kind", ["counts", "bags", "pictures", "descriptors", "texts"])
def test_equal_examples_of_every_kind_stay_on_one_side(kind, tmp_path):
    splits = random_splits(copies_of_each_kind(kind, tmp_path), 5, 0.5, seed=0)
    assert len({tuple(train) for train, _ in splits}) > 1
    for train, test in splits:
        assert len(train) == 30 and not set(train // 3) & set(test // 3)


def test_a_grey_picture_is_no_copy_of_itself_upside_down(tmp_path):
    pictures = np.random.default_rng(0).integers(256, size=(4, 32, 32), dtype=np.uint8)
    for number, pixels in enumerate([*pictures, *pictures[:, ::-1]]):
        (place := tmp_path / str(number // 4)).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(place / f"{number}.png")
    splits = random_splits(load_dataset(tmp_path), 5, 0.5, seed=0)
    assert any(set(train % 4) & set(test % 4) for train, test in splits)


@pytest.mark.parametrize("heading", ["participant", "lesion_id"])
def test_labels_that_are_random_by_patient_are_at_chance(heading, tmp_path):
    patients = np.arange(240) // 4
    centres, labels = 3 * np.random.default_rng(1).normal(size=(60, 3)), np.arange(60) % 2
    for number, bag in enumerate(bags_of([0] * 240)):
        np.save(tmp_path / f"{number}.npy", 0.1 * bag + centres[patients[number]])
    table = pd.DataFrame({"file": range(240), "label": labels[patients], heading: patients})
    table.to_csv(tmp_path / "labels.csv", index=False)
    dataset = load_dataset(tmp_path, labels=tmp_path / "labels.csv")
    model = bagmix.GMMClassifier(30, random_state=0)
    assert evaluate(model, dataset).accuracy < 0.7
    assert evaluate(model, Dataset(dataset.items, labels=dataset.labels)).accuracy > 0.9


def test_a_test_example_that_training_gives_away_is_left_out():
    labels = np.arange(8) % 2
    train = Dataset(bags_of(labels), labels=labels, groups=list("abcdefgh"))
    test = Dataset([train[0], *bags_of(labels[1:], seed=1)], labels=labels, groups=list("zBstuvwx"))
    with pytest.warns(UserWarning, match="2 of the 8 test examples"):
        result = evaluate("gmm", train, test=test, features="descriptors")
    assert result.predictions["id"].tolist() == list("345678") and result.accuracy == 1


def test_a_fitted_model_is_tested_as_it_is_and_never_changed(tmp_path):
    labels = np.arange(12) % 2
    contrary = bagmix.GMMClassifier(1).fit(bags_of(labels), 1 - labels)
    bagmix.save(contrary, tmp_path / "model")
    dataset = Dataset(bags_of(labels, seed=1), labels=labels.astype(str))
    assert evaluate(contrary, dataset, splits=2).accuracy == 1
    assert evaluate(contrary, dataset).accuracy == evaluate(tmp_path / "model", dataset).accuracy == 0


class AlwaysFirst(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[[0] * len(X)]


def test_the_report_names_every_mistake(tmp_path):
    ids = [f"<example {number}>" for number in range(600)]
    dataset = Dataset(ids, ids, np.arange(600) % 2)
    evaluate(AlwaysFirst().fit(ids, dataset.labels), dataset, report=tmp_path / "report.html")
    named = re.findall(r"&lt;example (\d+)&gt;</(?:small|td)>", Path(tmp_path / "report.html").read_text("utf-8"))
    assert list(map(int, named)) == list(range(1, 600, 2))


def test_a_class_that_cannot_be_tested_is_named():
    with pytest.warns(UserWarning, match="'rare'"):
        random_splits(Dataset(list("pqr"), labels=["a", "a", "rare"]), 1, 0.5, seed=0)


def test_one_group_cannot_be_split():
    with pytest.raises(ValueError, match="nothing is left to test"):
        random_split(np.array([0, 0, 1, 1]), ["p"] * 4, 0.5, np.random.default_rng(0))
