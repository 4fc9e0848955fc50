import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bagmix.runtime.pairwise import add_pairwise, inner_products, mirror_upper, sparse_pairwise


def random_rows(n_rows, width):
    return np.random.default_rng(n_rows).random((n_rows, width), np.float32)


@pytest.mark.parametrize(("n", "m", "width"), [(0, 3, 2), (3, 0, 2), (2, 3, 0), (1, 1, 1), (7, 65, 257), (385, 131, 5)])
def test_products_and_intersections_are_added_to_the_output(simd, n, m, width):
    left, right = random_rows(n, width), random_rows(m, width)
    for dtype in (np.float32, np.float64):
        assert_allclose(add_pairwise(np.ones((n, m), dtype), left, right), 1 + left.astype(float) @ right.T, rtol=2e-6)
    minima = np.minimum(left[:, None], right).sum(axis=2, dtype=float)
    assert_allclose(add_pairwise(np.ones((n, m)), left, right, minimum=True), 1 + minima, rtol=2e-6)


def test_the_upper_half_gives_the_whole(simd):
    rows = random_rows(530, 3)
    upper = add_pairwise(np.zeros((530, 530)), rows, rows, upper=True)
    assert_array_equal(mirror_upper(upper), inner_products(rows, rows, np.float64))


def test_an_entry_does_not_depend_on_the_other_rows(simd):
    left, right = random_rows(20, 300), random_rows(70, 300)
    assert_array_equal(inner_products(left, right)[13:14, 66:], inner_products(left[13:14], right[66:]))


@pytest.mark.parametrize(("n", "m", "width"), [(1, 1, 1), (37, 53, 301), (1030, 20, 40)])
def test_sparse_rows_with_full_and_rare_columns(simd, n, m, width):
    shares = np.geomspace(0.9, 0.005, width)
    left, right = (random_rows(count, width) * (random_rows(count + 1, width)[1:] < shares) for count in (n, m))
    for one, other in (left, right), (right, right):
        pair = (square := sparse.csr_array(one)), square if one is other else sparse.csr_array(other)
        assert_allclose(sparse_pairwise(*pair), one.astype(float) @ other.T, rtol=1e-5)
        assert_allclose(sparse_pairwise(*pair, minimum=True), np.minimum(one[:, None], other).sum(axis=2), rtol=1e-5)


def test_rows_past_one_panel_and_columns_that_end_inside_a_vector(simd):
    left, right = random_rows(13, 531), random_rows(277, 531)
    assert_allclose(inner_products(left, right), left.astype(float) @ right.T, rtol=2e-6)
