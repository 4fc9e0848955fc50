"""The float64 kernels: the E step with gaps, mclust's M steps, and the fits of a search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import families, gaps

from bagmix.mixture.families import CODES
from bagmix.runtime.machine import kernels


def scatters_of(rng, count, width):
    roots = rng.normal(size=(count, width, width + 3)) * rng.uniform(0.5, 2, (count, width, 1))
    return roots @ roots.swapaxes(1, 2) / width


def diagonal_part(matrices):
    return matrices * np.eye(matrices.shape[1])


def constrained(code, scatters, weights, floors=0.0):
    floors = np.full(scatters.shape[1], floors, float)
    if code[2] != "I":
        return kernels.constrained(code, scatters, weights, floors)
    return np.array([np.diag(each) for each in kernels.constrained(code, scatters.diagonal(0, 1, 2), weights, floors)])


@pytest.mark.parametrize("is_correlated", [False, True])
@pytest.mark.parametrize(("n_rows", "count", "width"), [(1, 1, 1), (70, 3, 2), (37, 2, 7), (5, 5, 14)])
def test_the_e_step_with_gaps(simd, is_correlated, n_rows, count, width):
    rng = np.random.default_rng(width)
    weights, means, covariances = (
        rng.dirichlet(np.ones(count)),
        rng.normal(size=(count, width)),
        scatters_of(rng, count, width),
    )
    covariances = covariances if is_correlated else diagonal_part(covariances)
    X, row_weights = rng.normal(size=(n_rows, width)), rng.random(n_rows)
    X[np.repeat(rng.random(X.shape) < 0.3, 2, axis=0)[:n_rows]] = np.nan
    whiteners, for_gaps = np.linalg.inv(np.linalg.cholesky(covariances)), np.linalg.inv(covariances)
    if not is_correlated:
        whiteners, for_gaps = whiteners.diagonal(0, 1, 2), -np.log(2 * np.pi * covariances.diagonal(0, 1, 2))
    peaks = np.log(weights) - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    mixture = kernels.PreciseGaussians(peaks, means, whiteners, for_gaps)
    scores, shares, filled, (counts, first, second) = gaps.expectations(X, weights, means, covariances, row_weights)
    found = mixture.log_likelihoods(X, 2), mixture.responsibilities(X, 2), mixture.filled(X, 2)
    expected = scores, shares, filled, counts, first, second if is_correlated else second.diagonal(0, 1, 2)
    for ours, theirs in zip((*found, *mixture.statistics(X, row_weights, 2)[1]), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)


def test_threads_change_no_sum_and_the_first_bad_row_is_named(simd):
    rng = np.random.default_rng(0)
    mixture, X = (
        kernels.PreciseGaussians(np.zeros(9), rng.normal(size=(9, 11)), np.ones((9, 11))),
        rng.normal(size=(5003, 11)),
    )
    for one, other in zip(mixture.statistics(X, None, 1)[1], mixture.statistics(X, None, 3)[1], strict=True):
        assert_array_equal(one, other)
    assert mixture.statistics(X, None, 3)[1][0].sum() == pytest.approx(len(X))
    X[[4000, 4900], 3] = np.nan
    with pytest.raises(kernels.NonFiniteRow, match="4000"):
        mixture.log_likelihoods(X, 2)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("width", [1, 5])
def test_a_flat_cluster_is_held_up_by_the_floors(simd, code, width):
    scatters = np.array([np.zeros((width, width)), np.ones((width, width))])
    found = constrained(code, scatters, np.array([0.5, 0.5]), 0.01)
    assert families.is_member(found, code) and np.linalg.eigvalsh(found).min() > 0.002


@pytest.mark.parametrize("code", CODES)
def test_a_search_makes_the_passes_of_the_equations(simd, code):
    rng = np.random.default_rng(0)
    labels = (np.arange(67) % 2).astype(np.int32)
    filled = rng.normal(size=(67, 3)) * [1, 2, 3] @ rng.normal(size=(3, 3)) + 3 * labels[:, None]
    X = np.where(rng.random(filled.shape) < 0.1, np.nan, filled)
    sample = kernels.SearchSample(X, filled, np.ones(67), np.zeros(3))
    steps = [sample.fit(code, 2, labels, 0, 1, 1, n_passes, 0) for n_passes in (30, 31)]
    models = [
        (w, m, c if c.ndim == 3 else np.array([np.diag(each) for each in c])) for w, m, c in (s[3] for s in steps)
    ]
    scores, shares, _, (counts, first, second) = gaps.expectations(X, *models[0])
    assert steps[0][:2] == pytest.approx((scores.sum(), -np.log(shares.max(axis=1)).sum()))
    assert_array_equal(steps[0][2], shares.argmax(axis=1))
    shifts = first / counts[:, None]
    scatters = second / counts[:, None, None] - shifts[:, :, None] * shifts[:, None, :]
    assert_allclose(models[1][1], models[0][1] + shifts, atol=1e-9)
    assert_allclose(models[1][2], constrained(code, scatters, counts / 67), rtol=0.01, atol=0.01)
