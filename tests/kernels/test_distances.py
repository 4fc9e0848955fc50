import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import bagmix
from bagmix import compat


def distances(rows, centres):
    return bagmix.KMeans.from_parameters(centres).transform(rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize(("n", "count", "width"), [(0, 2, 3), (1, 1, 1), (25, 3, 2), (199, 37, 19), (7, 9, 301)])
def test_distances_follow_their_definition(simd, n, count, width, dtype):
    rng = np.random.default_rng(0)
    rows, centres = (9 * rng.normal(size=(n, width))).astype(dtype), 9 * rng.normal(size=(count, width))
    assert_allclose(distances(rows, centres), cdist(rows, centres), rtol=1e-11)


@pytest.mark.parametrize(("origin", "scale"), [(0, 1), (1e9, 1), (0, 1e-100), (0, 1e100)])
def test_rows_are_accurate_however_near_a_centre_and_far_from_zero(simd, origin, scale):
    rng = np.random.default_rng(0)
    centres = origin + scale * rng.normal(size=(11, 23))
    centres[0] += 1e12 * scale
    steps = scale * np.geomspace(1e-13, 1, 44)[:, None] * rng.normal(size=(44, 23))
    rows = np.vstack([centres, np.tile(centres, (4, 1)) + steps])
    assert_allclose(distances(rows, centres), cdist(rows, centres), rtol=1e-11)


def test_a_row_whose_square_overflows_is_infinitely_far(simd):
    assert distances(np.array([[1e300, 1e300]]), [[0, 1], [1e100, 0]]).tolist() == [[np.inf, np.inf]]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_row_that_is_not_finite_is_named(simd, value):
    rows = np.zeros((500, 9))
    rows[[411, 499], 8] = value
    with pytest.raises(ValueError, match="row 411 holds NaN"):
        distances(rows, np.eye(9))


def test_a_distance_depends_on_neither_the_other_rows_nor_the_threads(simd):
    rows = np.random.default_rng(0).normal(size=(3000, 33))
    with bagmix.config_context(threads=3):
        together = distances(rows, rows[:21])
    with bagmix.config_context(threads=1):
        assert_array_equal(distances(rows[1001:], rows[:21]), together[1001:])


def test_float32_distances_are_the_float64_ones_rounded(simd):
    rows = 1000 + np.random.default_rng(0).normal(size=(200, 21)).astype(np.float32)
    model = compat.KMeans(5, random_state=0).fit(rows)
    assert_array_equal(model.transform(rows), cdist(rows, model.cluster_centers_).astype(np.float32), strict=True)
