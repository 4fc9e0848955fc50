import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagmix.runtime.machine import kernels


def projected(rows, mean, matrix):
    out = np.empty((len(rows), len(matrix)), np.float32)
    return kernels.PackedProjection(mean, matrix).project(rows, out, 2), out


@pytest.mark.parametrize(("n_rows", "width", "outputs"), [(1, 1, 1), (7, 19, 17), (195, 130, 80), (6, 101, 99)])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float64, 1e9)])
def test_rows_are_centred_and_projected(simd, n_rows, width, outputs, dtype, offset):
    rng = np.random.default_rng(0)
    rows, mean = (offset + rng.normal(size=(n_rows, width))).astype(dtype), offset + rng.normal(size=width)
    matrix = rng.normal(size=(outputs, width)).astype(np.float32)
    is_finite, out = projected(rows, mean, matrix)
    assert is_finite
    assert_allclose(out, (rows - mean) @ matrix.T, atol=5e-5)
    assert_array_equal(projected(rows[-1:], mean, matrix)[1], out[-1:])
    rows[-1, -1] = np.inf
    assert not projected(rows, mean, matrix)[0]
