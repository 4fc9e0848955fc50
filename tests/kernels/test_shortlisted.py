"""The E step over each row's own shortlist, against the float64 equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import covariances as reference
from scipy import sparse
from scipy.special import logsumexp, softmax

from bagmix import GaussianMixture
from bagmix.runtime.machine import kernels


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize(("n_rows", "count", "width"), [(1, 3, 1), (53, 21, 5), (1091, 7, 19), (130, 40, 37)])
def test_posteriors_are_those_of_the_listed_components(simd, n_rows, count, width, kind, dtype):
    rng = np.random.default_rng(0)
    weights, means, covariances = reference.random_model(rng, count, width, spread=0.5)
    given = reference.as_type(covariances, kind, weights)
    parameters = weights, means, reference.as_full(given, kind, count, width)
    X, is_listed = reference.draw(rng, n_rows, *parameters).astype(dtype), rng.random((n_rows, count)) < 0.4
    is_listed[:, -1] = True
    packed = GaussianMixture.from_parameters(weights, means, given, covariance_type=kind)._scorer()._packed
    lists = kernels.Candidates(np.append(0, is_listed.sum(axis=1).cumsum()), is_listed.nonzero()[1], count)

    found, on_three = (kernels.shortlisted_posterior(packed, X, 30, lists, threads) for threads in (1, 3))
    joint = np.where(is_listed, reference.log_joint(X, *parameters), -np.inf)
    shares = sparse.csr_array((found.responsibility, found.component, found.start), joint.shape).toarray()
    assert_allclose(found.log_likelihood, logsumexp(joint, axis=1), rtol=1e-5, atol=1e-4)
    assert_allclose(shares, softmax(joint, axis=1), atol=2e-4)
    assert_array_equal(found.responsibility, on_three.responsibility)
