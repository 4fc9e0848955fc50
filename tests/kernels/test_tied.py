"""The pooled products of a tied covariance, against the float64 equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import covariances as reference

from bagmix import GaussianMixture
from bagmix.data.blocks import Block


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [0.1, 20])
@pytest.mark.parametrize(("n_rows", "count", "width"), [(1, 3, 5), (53, 21, 7), (1091, 7, 37)])
def test_the_sum_of_the_products(simd, n_rows, count, width, spread, dtype):
    rng = np.random.default_rng(0)
    weights, means, full = parameters = reference.random_model(rng, count, width, spread=spread, tied=True)
    X, row_weights = reference.draw(rng, n_rows, *parameters).astype(dtype), rng.uniform(0.5, 2, n_rows)
    scorer = GaussianMixture.from_parameters(weights, means, full[0], covariance_type="tied", exact=True)._scorer()
    scorer.pools_products = True
    found = scorer.statistics(Block(X, row_weights))
    counts, first, second = reference.statistics(X, *parameters, row_weights)
    assert_allclose(found.counts, counts, rtol=1e-4, atol=1e-3)
    assert_allclose(found.centred_sums, first, rtol=1e-4, atol=1e-2)
    assert_allclose(found.centred_squares.sum(axis=0) / n_rows, second.sum(axis=0) / n_rows, atol=1e-4)
