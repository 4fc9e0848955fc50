"""The kernels that fit a sample, at sizes that fill neither a vector nor a tile."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import mixture as reference
from reference import seeding

from bagmix.mixture.kernels import TiledSample, merge_down

SIZES = [(1, 1, 1), (37, 1, 2), (130, 3, 5), (301, 17, 7), (150, 70, 6)]


def sample(n_rows, width, count):
    rng = np.random.default_rng(n_rows)
    rows, weights = rng.normal(size=(n_rows, width)), rng.uniform(0.5, 2, n_rows)
    tiled = TiledSample(1e6 + 4 * rows, weights, np.full(width, 1e6), np.full(width, 0.25))
    return tiled, rows, weights / weights.sum(), rows[:count].copy()


@pytest.mark.parametrize("size", SIZES)
def test_k_means_plus_plus(simd, size):
    tiled, rows, weights, _ = sample(*size)
    uniforms = np.random.default_rng(0).random((size[2], 3))
    centres, left = tiled.k_means_plus_plus(uniforms)
    assert_allclose(centres, seeding.k_means_plus_plus(rows, weights, uniforms), atol=1e-6)
    nearest = np.minimum.accumulate(((centres[:, None] - rows) ** 2).sum(axis=2))
    assert_allclose(left, nearest @ weights, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("size", SIZES)
def test_lloyd(simd, size):
    tiled, rows, weights, means = sample(*size)
    expected = seeding.lloyd_step(rows, weights, seeding.lloyd_step(rows, weights, means)[2])
    shares, variances = np.empty(len(means)), np.empty_like(means)
    inertia = tiled.lloyd(shares, means, variances, 2, 0)
    for found, wanted in zip((inertia, shares, means, variances), expected, strict=True):
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("size", SIZES[1:])
def test_hartigan(simd, size):
    tiled, rows, weights, means = sample(*size)
    expected = seeding.hartigan_step(rows, weights, means)
    tiled.lloyd(np.empty(len(means)), means, None, 2, 0, True)
    assert_allclose(means, expected, atol=1e-5)


@pytest.mark.parametrize("size", SIZES[1:])
def test_em(simd, size):
    tiled, rows, weights, means = sample(*size)
    model = np.full(len(means), 1 / len(means)), means, np.full_like(means, 2)
    score = weights @ reference.log_likelihoods(rows, *model)
    counts, new_means, variances = reference.em_step(rows, *model, weights)
    variances = np.maximum((counts[:, None] * variances + 0.01 * 3) / (counts[:, None] + 0.01), 0.7)
    assert_allclose(tiled.em(*model, np.full(size[1], 3.0), 0.01, np.full(size[1], 0.7), 1, 0), score, rtol=1e-5)
    for found, wanted in zip(model, (counts, new_means, variances), strict=True):
        assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("has_variances", [False, True])
def test_merging(simd, has_variances):
    rng = np.random.default_rng(0)
    model = [rng.random(11), rng.normal(size=(11, 7)), rng.uniform(0.5, 2, (11, 7))][: 2 + has_variances]
    expected = seeding.merged_down(4, *model)
    left = merge_down(4, *model)
    for found, wanted in zip(model, expected, strict=False):
        assert_allclose(found[left], wanted)
