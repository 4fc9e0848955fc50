"""The start of a fit with full covariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from bagmix import GaussianMixture
from bagmix.mixture.full import FullGaussians
from bagmix.mixture.full_merging import merged_down


def gaussians_of(parts):
    weights = np.array([len(part) for part in parts]) / sum(map(len, parts))
    return FullGaussians.checked(weights, [part.mean(0) for part in parts], [np.cov(p.T, ddof=0) for p in parts])


def test_merging_joins_the_pieces_of_a_cluster_and_not_the_nearest_means():
    noise = np.random.default_rng(0).normal(size=(2, 900, 2))
    long, beside = noise[0] @ [[7, 7], [0.1, -0.1]], 0.1 * noise[1] + [2, -2]
    merged = merged_down(gaussians_of([*np.split(long[long[:, 0].argsort()], 3), beside]), 2)
    order, expected = merged.means[:, 0].argsort(), gaussians_of([long, beside])
    for name in "weights", "means", "covariances":
        assert_allclose(getattr(merged, name)[order], getattr(expected, name), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_clusters_of_unequal_size_are_all_found(seed):
    rng, count, width = np.random.default_rng(seed), 12, 24
    labels, X = rng.integers(count, size=20_000), rng.normal(size=(20_000, width))
    for k in range(count):
        shape = rng.normal(size=(width, width)) / width**0.5 + (0.5 + k % 2) * np.eye(width)
        X[labels == k] = X[labels == k] @ shape + 0.5 * rng.normal(size=width)
    found = GaussianMixture(count, covariance_type="full", random_state=seed).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.95
