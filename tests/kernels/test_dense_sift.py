import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import sift as reference

from bagmix.runtime.machine import kernels


def assert_matches_reference(shape, step, sizes, root=False, extra_columns=False, scale=1.0):
    image = scale * np.random.default_rng(shape).random(shape, np.float32)
    expected = np.concatenate([reference.dense_sift(image, step, size, root, extra_columns)[0] for size in sizes])
    found = kernels.dense_sift(image, step, sizes, root, extra_columns)
    if root:  # a square root magnifies the rounding of an entry near zero
        found[:, :128] **= 2
        expected[:, :128] **= 2
    assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("recipe", [False, True])
@pytest.mark.parametrize(
    ("shape", "step", "sizes"),
    [((4, 4), 1, [1]), ((13, 13), 8, [4]), ((12, 40), 8, [4]), ((41, 67), 8, [4, 6, 8]), ((30, 33), 3, [5, 20, 2])],
)
def test_ragged_sizes(simd, shape, step, sizes, recipe):
    assert_matches_reference(shape, step, sizes, recipe, recipe)


@given(
    shape=st.tuples(st.integers(1, 50), st.integers(1, 70)),
    step=st.integers(1, 12),
    sizes=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    scale=st.sampled_from([1e-4, 1.0, 255.0]),
)
def test_any_grid(shape, step, sizes, scale):
    assert_matches_reference(shape, step, sizes, extra_columns=True, scale=scale)


@pytest.mark.parametrize("root", [False, True])
def test_a_blank_image_gives_zeros(simd, root):
    found = kernels.dense_sift(np.full((20, 21), 0.3, np.float32), 8, [4], root, True)
    assert_allclose(found, [[0] * 128 + [0.1 * np.log(1e-4), 0.1 * np.log(4)]] * 2, rtol=1e-6)
