"""Mixtures of a few columns, whose rows lie across the lanes, against the float64 equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import mixture as reference

from bagmix import GaussianMixture, KMeans, config_context
from bagmix.mixture.families.centres import Centres

# Rows, components and columns. A tile has 16 to 64 rows, and a task 2,048.
SIZES = [(1, 1, 1), (63, 2, 1), (65, 16, 2), (131, 7, 3), (1100, 5, 4), (2051, 3, 5), (70, 33, 16)]


def compare(X, parameters):
    assert Centres.checked(parameters[1]).is_narrow
    model, weights = GaussianMixture.from_parameters(*parameters, exact=True), np.arange(len(X)) % 3 + 0.5
    assert_allclose(model.score_samples(X), reference.log_likelihoods(X, *parameters), rtol=1e-5, atol=1e-5)
    assert_array_equal(model.predict(X), reference.log_joint(X, *parameters).argmax(axis=1))
    found = model.statistics(X, sample_weight=weights)
    expected = reference.statistics(X, *parameters, weights)
    for ours, wanted in zip((found.counts, found.sums, found.squares), expected, strict=True):
        assert_allclose(ours, wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float32, 1e5), (np.float64, 0), (np.float64, 1e9)])
def test_scores_and_statistics(simd, size, dtype, offset):
    rng = np.random.default_rng(0)
    weights, means, variances = reference.random_model(rng, *size[1:], spread=2)
    X = reference.draw(rng, size[0], weights, means, variances) + np.float64(offset)
    compare(X.astype(dtype), (weights, means + offset, variances))


@given(st.integers(1, 200), st.integers(1, 20), st.integers(1, 16), st.integers(0, 99))
def test_any_shape(n_rows, count, width, seed):
    parameters = reference.random_model(rng := np.random.default_rng(seed), count, width, 2)
    compare(reference.draw(rng, n_rows, *parameters), parameters)


def test_a_narrow_component_far_from_the_others(simd):
    means, variances = np.array([[0.0], [1e7 + 0.3]]), np.array([[1.0], [1e-4]])
    compare(means[np.arange(70) % 2] + np.linspace(-0.02, 0.02, 70)[:, None], (np.full(2, 0.5), means, variances))


@pytest.mark.parametrize("size", SIZES[1:])
def test_a_step_of_k_means(simd, size):
    n_rows, count, width = size
    X = np.random.default_rng(0).normal(size=(n_rows, width))
    labels = reference.squared_distances(X, X[:count]).argmin(axis=1)
    model = KMeans(count, max_iter=1, init=X[:count])
    with pytest.warns(Warning, match="did not converge"):
        model.fit(X)
    assert_allclose(model.cluster_centers_, [X[labels == k].mean(axis=0) for k in range(count)], atol=1e-6)


@pytest.mark.parametrize("row", [0, 63, 64, 2050])
def test_a_row_that_is_not_finite_is_named(simd, row):
    X = np.zeros((2051, 3), np.float32)
    X[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {row} holds"):
        KMeans.from_parameters(np.eye(3)).predict(X)


def test_neither_threads_nor_the_type_change_a_bit(simd):
    parameters = reference.random_model(rng := np.random.default_rng(0), 5, 3, 2)
    X, model = reference.draw(rng, 9001, *parameters), GaussianMixture.from_parameters(*parameters)
    with config_context(threads=1):
        expected = model.statistics(X).squares
    with config_context(threads=3):
        assert_array_equal(model.statistics(X.astype(np.float64)).squares, expected)
