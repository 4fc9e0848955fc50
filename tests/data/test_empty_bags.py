"""OpenCV gives None for a picture with no keypoints. It is an empty bag wherever bags are taken."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import bagmix
from bagmix import GaussianMixture, KMeans

BAGS = [np.random.default_rng(number).normal(number % 2, 1, (30, 4)) for number in range(12)]
EMPTY = np.zeros((0, 4))
LABELS = np.arange(14) % 2


def results(model, bags):
    if is_classifier(model):
        return list(model.decision_function(bags))
    if isinstance(model, KMeans | GaussianMixture | bagmix.BayesianGaussianMixture):
        return list(model.predict(bags))
    return [getattr(each, "descriptors", each) for each in model.transform(bags)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("place", [0, 5])
@pytest.mark.parametrize(
    "model",
    [
        KMeans(3),
        GaussianMixture(2),
        bagmix.BayesianGaussianMixture(2),
        bagmix.DescriptorPCA(2),
        bagmix.DescriptorPCA(2, max_rows=None),
        bagmix.BagOfWords(KMeans(3)),
        bagmix.BagOfWords(KMeans(3), levels=2),
        bagmix.FisherVector(GaussianMixture(2)),
        bagmix.VLAD(KMeans(3)),
        bagmix.Supervector(GaussianMixture(2)),
        bagmix.PredictiveHistogram(bagmix.GMMClassifier(2)),
        bagmix.GMMClassifier(2),
        bagmix.AdaptedGMMClassifier(2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_none_gives_the_results_of_an_empty_array(model, place):
    filled = [bagmix.Bag(rows, rows[:, :2]) for rows in BAGS] if getattr(model, "levels", 1) == 2 else BAGS
    found = []
    for nothing in None, EMPTY:
        bags = [*filled[:place], nothing, nothing, *filled[place:]]
        fitted = clone(model).set_params(random_state=0).fit(bags, LABELS)
        found.append(results(fitted, bags) + results(fitted, [nothing]))
    for with_none, with_empty in zip(*found, strict=True):
        assert_array_equal(with_none, with_empty)


def test_no_keypoints_make_an_empty_bag():
    assert len(bagmix.Bag(None, xy=[], image_size=(60, 60))) == 0
    assert [len(bag) for bag in bagmix.DescriptorFiles().transform([None, BAGS[0]])] == [0, 30]
