"""The kernels that fit a sample, at sizes that fill neither a vector nor a tile."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import seeding

from bagmix.mixture.kernels import TiledSample, ward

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
    labels, shares, means = tiled.lloyd(means, 2)
    assert_allclose(shares, expected[1], atol=1e-5)
    assert_allclose(means, expected[2], atol=1e-5)
    assert_allclose(np.bincount(labels, weights), shares, atol=1e-5)


@pytest.mark.parametrize("size", SIZES[1:])
def test_hartigan(simd, size):
    tiled, rows, weights, means = sample(*size)
    assert_allclose(tiled.lloyd(means, 2, True)[2], seeding.hartigan_step(rows, weights, means), atol=1e-5)


@pytest.mark.parametrize(("count", "width"), [(2, 1), (11, 7), (23, 19)])
def test_ward(simd, count, width):
    rng = np.random.default_rng(0)
    weights, means = rng.random(count), 1e6 + rng.normal(size=(count, width))
    pairs, rises = ward(weights, means, count - 1)
    expected_pairs, expected_rises = seeding.ward(weights, means - 1e6)
    assert np.sort(pairs).tolist() == expected_pairs
    assert_allclose(rises, expected_rises, rtol=1e-7)


def test_ward_merges_empty_clusters_first_and_far_ones_last(simd):
    pairs, _ = ward(np.array([1.0, 0, 1, 1]), np.array([[0.0], [50], [1], [1e150]]), 3)
    assert 1 in pairs[0] and 3 in pairs[2]
