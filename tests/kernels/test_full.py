"""Full and tied covariances, against the float64 equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import covariances as reference
from scipy.special import softmax

from bagmix import GaussianMixture, config_context
from bagmix.runtime.machine import kernels

# Rows, components and columns. Up to four columns, statistics are gathered with rows across the lanes.
SIZES = [
    (1, 1, 1),
    (63, 2, 2),
    (131, 7, 3),
    (2051, 3, 4),
    (65, 90, 3),
    (70, 5, 5),
    (300, 3, 7),
    (517, 9, 13),
    (200, 2, 37),
]


def compare(X, parameters, covariance_type="full", tolerance=1e-4):
    weights, means, full = parameters
    given = full[0] if covariance_type == "tied" else full
    model = GaussianMixture.from_parameters(weights, means, given, covariance_type=covariance_type, exact=True)
    joint, row_weights = reference.log_joint(X, *parameters), np.arange(len(X)) % 3 + 0.5
    assert_allclose(model.score_samples(X), reference.log_likelihoods(X, *parameters), rtol=1e-6, atol=tolerance)
    assert_allclose(model.predict_proba(X), softmax(joint, axis=1), atol=tolerance)
    assert_allclose(joint[np.arange(len(X)), model.predict(X)], joint.max(axis=1), rtol=0, atol=tolerance)
    found = model.statistics(X, sample_weight=row_weights)
    expected = reference.statistics(X, *parameters, row_weights)
    for ours, wanted in zip((found.counts, found.centred_sums, found.centred_squares), expected, strict=True):
        assert_allclose(ours, wanted, rtol=tolerance, atol=10 * tolerance)
    assert_array_equal(found.centred_squares, found.centred_squares.swapaxes(1, 2))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("covariance_type", ["full", "tied"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float64, 1e9)])
def test_scores_and_statistics(simd, size, covariance_type, dtype, offset):
    rng = np.random.default_rng(0)
    weights, means, covariances = reference.random_model(rng, *size[1:], tied=covariance_type == "tied")
    X = reference.draw(rng, size[0], weights, means, covariances) + offset
    compare(X.astype(dtype), (weights, means + offset, covariances), covariance_type)


@given(st.integers(1, 150), st.integers(1, 9), st.integers(1, 20), st.integers(0, 99))
def test_any_shape(n_rows, count, width, seed):
    parameters = reference.random_model(rng := np.random.default_rng(seed), count, width)
    compare(reference.draw(rng, n_rows, *parameters), parameters)


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("width", [3, 11])
@pytest.mark.parametrize("covariance_type", ["full", "tied"])
def test_a_condition_number_of_a_million(simd, width, covariance_type):
    parameters = reference.random_model(rng := np.random.default_rng(0), 3, width, 1e6, tied=covariance_type == "tied")
    X, (weights, means, full) = reference.draw(rng, 900, *parameters), parameters
    compare(X, parameters, covariance_type, tolerance=2e-3)
    start = {
        "weights_init": weights,
        "means_init": means,
        "variances_init": reference.as_type(full, covariance_type, weights),
    }
    model = GaussianMixture(3, 1, variance_floor=0, exact=True, covariance_type=covariance_type, **start).fit(X)
    counts, _, expected = reference.update(X, *parameters)
    assert reference.mismatch(model.covariances_, reference.as_type(expected, covariance_type, counts / 900)) < 1e-4


@pytest.mark.parametrize("covariance_type", ["full", "tied"])
def test_a_component_far_from_the_others(simd, covariance_type):
    weights, means, covariances = reference.random_model(rng := np.random.default_rng(0), 3, 6, tied=True)
    means[2] += 1e7
    compare(reference.draw(rng, 99, weights, means, covariances), (weights, means, covariances), covariance_type)


@pytest.mark.parametrize("width", [1, 2, 9, 33])
def test_factors(simd, width):
    covariances = reference.random_model(np.random.default_rng(0), 3, width, 1e6)[2]
    found, is_definite = kernels.whiteners(covariances * np.array([1, -1, 1])[:, None, None], 2)
    assert is_definite.tolist() == [True, False, True]
    assert_allclose(found[::2], np.linalg.inv(np.linalg.cholesky(covariances[::2])), rtol=1e-6, atol=1e-6)
    floors = np.linalg.eigvalsh(covariances)[:, :1] * [[0.99], [1.01], [0.5]] + np.zeros(width)
    assert kernels.exceed(covariances, floors, 2).tolist() == [True, False, True]


@pytest.mark.parametrize("width", [3, 6])
@pytest.mark.parametrize(("row", "value"), [(0, np.nan), (64, np.inf), (2050, 1e300)])
def test_a_row_that_is_not_finite_is_named(simd, width, row, value):
    model = GaussianMixture.from_parameters([1], np.zeros((1, width)), np.eye(width)[None], covariance_type="full")
    X = np.zeros((2051, width))
    X[row, 1] = value
    for method in model.predict, model.statistics:
        with pytest.raises(ValueError, match=f"row {row} holds"):
            method(X)


@pytest.mark.parametrize("width", [3, 10])
def test_neither_threads_nor_the_type_change_a_bit(simd, width):
    parameters = reference.random_model(rng := np.random.default_rng(0), 5, width)
    X = reference.draw(rng, 20_001, *parameters).astype(np.float32)
    model = GaussianMixture.from_parameters(*parameters, covariance_type="full")
    with config_context(threads=1):
        expected = model.statistics(X).squares
    with config_context(threads=3):
        assert_array_equal(model.statistics(X.astype(np.float64)).squares, expected)
