import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bagmix
from bagmix.data.labels import folds_within_classes


@pytest.mark.parametrize(
    ("method", "sizes"), [("fisher-svm", [190, 10]), ("vlad-svm", [180, 10, 10]), ("best", [190, 10])]
)
def test_the_methods_find_rare_classes(method, sizes):
    rng = np.random.default_rng(0)
    shifts = 0.8 * np.linalg.qr(rng.normal(size=(16, 16)))[0]
    labels, truth = np.repeat(range(len(sizes)), sizes), np.repeat(range(len(sizes)), 80)
    train, test = ([rng.normal(size=(60, 16)) + shifts[label] for label in each] for each in (labels, truth))
    assert bagmix.recipe(method, features="descriptors").fit(train, labels).score(test, truth) > 0.9


def patients(rng, kind):
    """Six like examples from each of 60 groups."""
    if kind == "counts":
        return np.repeat(rng.gamma(0.5, 10, size=(60, 100)), 6, axis=0).round() + rng.poisson(1, (360, 100))
    return list(np.repeat(rng.normal(size=(60, 1, 40)), 6, axis=0) + 0.5 * rng.normal(size=(360, 10, 40)))


@pytest.mark.filterwarnings("ignore:the SVM did worse than chance")
@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (bagmix.HistogramSVM(calibrate=True), "counts"),
        (bagmix.TopicHistogramSVM(bagmix.LDA(2), calibrate=True), "counts"),
        (bagmix.FlatClassifier(calibrate=True), "counts"),
        (bagmix.GMMClassifier(16, calibrate=True), "bags"),
        (bagmix.AdaptedGMMClassifier(16, calibrate=True), "bags"),
    ],
)
def test_labels_that_are_random_by_group_give_new_groups_no_confidence(model, kind):
    rng, groups = np.random.default_rng(1), np.repeat([f"patient {number}" for number in range(60)], 6)
    X, y, new = patients(rng, kind), np.repeat(np.arange(60) % 2, 6), patients(rng, kind)
    assert model.fit(X, y).predict_proba(new).max(axis=1).mean() > 0.7
    assert model.fit(X, y, groups=groups).predict_proba(new).max(axis=1).mean() < 0.62


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), min_size=1, max_size=30))
def test_folds_keep_groups_whole_and_leave_every_class_to_train_on(pairs):
    codes, groups = np.transpose(pairs)
    folds = folds_within_classes(codes, groups, 3, np.random.default_rng(0))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert all(set(codes[folds != fold]) == set(codes) for fold in range(3))


def test_groups_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="each of the 4 examples"):
        bagmix.HistogramSVM().fit(np.eye(4), [0, 1, 0, 1], groups=[0, 1])
