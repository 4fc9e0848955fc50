"""The start of a fit with full covariances."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bagmix import GaussianMixture


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_clusters_of_unequal_size_are_all_found(seed):
    rng, count, width = np.random.default_rng(seed), 12, 24
    labels, X = rng.integers(count, size=20_000), rng.normal(size=(20_000, width))
    for k in range(count):
        shape = rng.normal(size=(width, width)) / width**0.5 + (0.5 + k % 2) * np.eye(width)
        X[labels == k] = X[labels == k] @ shape + 0.5 * rng.normal(size=width)
    found = GaussianMixture(count, covariance_type="full", random_state=seed).fit_predict(X)
    assert adjusted_rand_score(labels, found) > 0.95
