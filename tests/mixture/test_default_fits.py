"""Data on which a plain start, or an early stop, gives a poor fit."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bagmix import GaussianMixture, KMeans, recipe


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("kind", [KMeans, GaussianMixture])
@pytest.mark.parametrize("seed", range(6))
def test_four_groups_among_many_columns_of_noise(kind, seed):
    labels = np.arange(8000) % 4
    X = normal(8000, 512) + 4 * np.eye(4, 512)[labels]
    assert adjusted_rand_score(labels, kind(4, random_state=seed).fit_predict(X)) > 0.95


@pytest.mark.parametrize("n_init", [1, 10])
def test_two_groups_beside_a_wide_column_of_noise(n_init):
    labels = np.arange(2000) % 2
    X = normal(2000, 2) * [1, 20] + [8, 0] * labels[:, None]
    assert adjusted_rand_score(labels, GaussianMixture(2, n_init=n_init, random_state=0).fit_predict(X)) > 0.99


@pytest.mark.parametrize("start", [None, [[0, 0], [1, 1]]])
def test_overlapping_groups_get_their_weights(start):
    X = normal(4000, 2)
    X[:1000] += 1.5
    assert GaussianMixture(2, means_init=start, random_state=0).fit(X).weights_.min() == pytest.approx(0.25, abs=0.03)


def test_partial_fit_remembers_each_clusters_size():
    model = KMeans(2, init=[[0], [90]])
    for far in [90] + [100] * 9:
        model.partial_fit(np.repeat([[0.0], [far]], [990, 10], axis=0))
    assert model.cluster_centers_[1, 0] > 99


@pytest.mark.parametrize("seed", range(4))
def test_partial_fit_finds_rare_clusters(seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(np.arange(10), [8000] * 5 + [40] * 5))
    X = normal(len(labels), 8, seed=seed) + 10 * normal(10, 8, seed=seed + 9)[labels]
    online = KMeans(10, random_state=seed)
    for first in range(0, len(X), 500):
        online.partial_fit(X[first : first + 500])
    assert -online.score(X) < 1.1 * KMeans(10, random_state=seed).fit(X).inertia_


def test_each_class_gets_a_mixture_that_its_rows_support():
    centres = 0.25 * normal(5, 16)
    labels, new_labels = np.repeat(range(5), [400, 6, 6, 6, 6]), np.arange(100) % 5
    bags = list(normal(len(labels), 50, 16, seed=1) + centres[labels, None])
    model = recipe("gmm", features="descriptors", data=bags).fit(bags, labels)
    assert model.score(list(normal(100, 50, 16, seed=2) + centres[new_labels, None]), new_labels) > 0.9
