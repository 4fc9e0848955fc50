"""A marker or a flag in a few rows leaves the clusters as they are, however the fit begins and the rows arrive."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score as ari

from bagmix import GaussianMixture

each_type = pytest.mark.parametrize("kind", ["full", "tied", "diag"])


def blobs(rng, n_rows):
    labels = rng.integers(3, size=n_rows)
    return rng.normal(size=(n_rows, 3)) + 8 * np.eye(3)[labels], labels


@each_type
def test_a_marker_in_a_small_batch(kind):
    X, labels = blobs(np.random.default_rng(0), 6000)
    model, batch = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X), X[:5].copy()
    batch[0, 0] = -9999
    assert ari(labels, model.partial_fit(batch).predict(X)) > 0.99


@each_type
def test_a_marker_with_given_means(kind):
    X, _ = blobs(np.random.default_rng(0), 600)
    X[5, 1] = -9999
    assert GaussianMixture(3, covariance_type=kind, means_init=8 * np.eye(3)).fit(X).covariances_.max() < 1.5


@each_type
@pytest.mark.parametrize("seed", range(3))
def test_flags_in_one_row_of_a_thousand(kind, seed):
    rng = np.random.default_rng(seed)
    X, labels = blobs(rng, 5000)
    X = np.column_stack([X, rng.random((5000, 5)) < 0.001])
    assert ari(labels, GaussianMixture(3, covariance_type=kind, random_state=0).fit_predict(X)) > 0.98


@each_type
def test_a_flag_that_a_stream_first_sets_late(kind):
    rng = np.random.default_rng(0)
    X, labels = blobs(rng, 6000)
    X = np.column_stack([X, (rng.random(6000) < 0.5) & (np.arange(6000) > 3000)])
    model = GaussianMixture(3, covariance_type=kind, random_state=0)
    for batch in np.split(X, 12):
        model.partial_fit(batch)
    assert ari(labels, model.predict(X)) > 0.98


def test_one_gaussian_has_the_moments_of_all_the_rows():
    X = np.random.default_rng(0).lognormal(0, 2, (5000, 2))
    assert_allclose(GaussianMixture(1).fit(X).covariances_[0], X.var(axis=0), rtol=1e-4)


def test_one_far_row_does_not_take_one_of_two_components():
    X = load_breast_cancer().data
    assert GaussianMixture(2, covariance_type="tied", random_state=0).fit(X).weights_.min() > 0.05
