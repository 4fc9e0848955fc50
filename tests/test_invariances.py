"""Moving or scaling the rows, adding a far one, or changing their container leaves the others' results alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import bagmix as bm

few = settings(max_examples=6)
moves = st.tuples(st.sampled_from([0, 1e3, -1.7e9]), st.sampled_from([1e-9, 1, 1e7]))
markers = st.sampled_from([-9999, 999_999, 1e12, 1e30])
seeds = st.integers(0, 99)


def clusters(seed, n_rows=600):
    labels = np.arange(n_rows) % 3
    return np.random.default_rng(seed).normal(size=(n_rows, 5)) + 14 * np.eye(3, 5)[labels], labels


def bags_by_mix(seed):
    """Each class draws more often on a cluster of its own, and moves it a little."""
    rng, labels = np.random.default_rng(seed), np.arange(18) % 3
    picks = [rng.choice(3, 120, p=0.1 + 0.7 * np.eye(3)[label]) for label in labels]
    centres = [14 * np.eye(3, 5) + np.eye(3, 5)[label] for label in labels]
    return [rng.normal(size=(120, 5)) + own[pick] for own, pick in zip(centres, picks, strict=True)], labels


def with_svm(encoder):
    return make_pipeline(encoder, bm.HistogramSVM(C=10))


OF_BAGS = {
    "gmm": bm.GMMClassifier(3, random_state=0),
    "agmm": bm.AdaptedGMMClassifier(4, random_state=0),
    "pca": make_pipeline(bm.DescriptorPCA(3), bm.AdaptedGMMClassifier(4, random_state=0)),
    "words": with_svm(bm.BagOfWords(bm.KMeans(4), random_state=0)),
    "vlad": with_svm(bm.VLAD(bm.KMeans(3), random_state=0)),
    "fisher": with_svm(bm.FisherVector(bm.GaussianMixture(4), random_state=0)),
    "supervector": with_svm(bm.Supervector(bm.GaussianMixture(4), random_state=0)),
    "predictive": with_svm(bm.PredictiveHistogram(bm.AdaptedGMMClassifier(4), random_state=0)),
}


MIXTURES = [
    bm.KMeans,
    *(
        partial(kind, covariance_type=family)
        for kind in (bm.GaussianMixture, bm.BayesianGaussianMixture)
        for family in ("diag", "spherical", "tied", "full")
    ),
]


@pytest.mark.parametrize("kind", MIXTURES)
@few
@given(seeds, moves, markers, st.sampled_from([np.asfortranarray, pd.DataFrame, np.ndarray.tolist, lambda X: [X]]))
def test_mixtures(kind, seed, move, marker, container):
    (X, labels), (shift, scale) = clusters(seed), move
    X = (np.vstack([X, np.full(5, min(marker, 1e37 / scale))]) + shift) * scale
    model = kind(4, random_state=seed).fit(container(X))
    assert adjusted_rand_score(labels, model.predict(container(X))[:-1]) == 1


@pytest.mark.parametrize("name", OF_BAGS)
@few
@given(seeds, moves, markers, st.sampled_from([np.asfortranarray, pd.DataFrame, np.ndarray.tolist, bm.Bag]))
def test_classifiers_of_bags(name, seed, move, marker, container):
    (bags, labels), (new, _), (shift, scale) = bags_by_mix(seed), bags_by_mix(seed + 100), move
    bags[0] = np.vstack([bags[0], np.full(5, min(marker, 1e36 / scale))])
    new[0][0, 0] = -min(marker, 1e36 / scale)
    bags, new = ([container((bag + shift) * scale) for bag in each] for each in (bags, new))
    assert (clone(OF_BAGS[name]).fit(bags, labels).predict(new) == labels).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "name", ["LDA", "FlatClassifier", "ClassLDA", "ClassSpecificLDA", "SupervisedLDA", "MedLDA", "HistogramSVM"]
)
@few
@given(
    seeds,
    st.sampled_from([np.uint8, np.int64, np.float16, np.float64]),
    st.sampled_from([np.asfortranarray, pd.DataFrame, np.ndarray.tolist, lambda X: sparse.coo_array(X.astype(int))]),
)
def test_estimators_of_counts(name, seed, dtype, container):
    model, labels = getattr(bm, name)(), np.arange(12) % 2
    model.set_params(**{key: 2 for key in ("n_topics", "max_iter", "random_state") if key in model.get_params()})
    X = np.random.default_rng(seed).poisson(1 + 3 * np.eye(2, 9)[labels])
    method = "decision_function" if is_classifier(model) else "transform"
    expected = getattr(clone(model).fit(X, labels), method)(X)
    model.fit(container(X.astype(dtype)), labels)
    with_far_row = container(np.vstack([X, np.full(9, 250)]).astype(dtype))
    assert_allclose(getattr(model, method)(with_far_row)[:-1], expected, rtol=1e-5, atol=1e-6)
