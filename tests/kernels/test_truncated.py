"""The E step over each cell's candidates alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import mixture as reference
from scipy.special import logsumexp, softmax

from bagmix import GaussianMixture
from bagmix.data.blocks import Block
from bagmix.mixture.kernels import TruncatedScorer


@pytest.mark.parametrize(("n_rows", "count", "width"), [(1, 3, 1), (53, 21, 5), (401, 150, 19)])
def test_statistics_are_those_of_the_candidates(simd, n_rows, count, width):
    rng = np.random.default_rng(0)
    parameters = reference.random_model(rng, count, width, 1.5)
    X, weights = reference.draw(rng, n_rows, *parameters), rng.uniform(0.5, 2, n_rows)
    is_candidate = rng.random((2, count)) < [[0.2], [0.7]]
    is_candidate[:, -1] = True

    def cells_of(rows):
        return (rows.values[:, 0] > 0).astype(np.int32)

    model = GaussianMixture.from_parameters(*parameters)._scorer().model
    found = TruncatedScorer(model, cells_of, is_candidate).statistics(Block(X, weights))
    joint = np.where(is_candidate[cells_of(Block(X))], reference.log_joint(X, *parameters), -np.inf)
    shares = softmax(joint, axis=1) * weights[:, None]
    assert_allclose(found.log_likelihood, logsumexp(joint, axis=1) @ weights, rtol=1e-4)
    assert_allclose(found.counts, shares.sum(axis=0), atol=2e-3)
    assert_allclose(found.sums, shares.T @ X, atol=1e-2)
