import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

from bagmix import Bag, DescriptorPCA

X = (np.random.default_rng(0).normal(size=(900, 9)) @ np.random.default_rng(1).normal(size=(9, 9))).astype(np.float32)


@pytest.mark.parametrize("offset", [0, 10_000])
def test_it_agrees_with_scikit_learn_and_passes_columns_through(offset):
    rows = X + np.float32(offset)
    ours = DescriptorPCA(4, passthrough=2, random_state=0).fit(np.split(rows, [10, 500]))
    theirs = PCA(4, svd_solver="full").fit(rows[:, :7].astype(float))
    assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-5)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_, rtol=1e-5)
    projected = ours.transform([rows])[0].descriptors
    assert_allclose(projected[:, :4], theirs.transform(rows[:, :7].astype(float)), atol=1e-4)
    assert_array_equal(projected[:, 4:], rows[:, 7:])


def test_positions_and_empty_bags_go_through():
    full, empty = DescriptorPCA(3).fit_transform([Bag(X, X[:, :2], (5, 6)), Bag([])])
    assert_array_equal(full.xy, X[:, :2])
    assert (full.image_size, empty.descriptors.shape) == ((5, 6), (0, 3))


def test_too_many_components():
    with pytest.raises(ValueError, match=r"is 8, .* 7 columns"):
        DescriptorPCA(8, passthrough=2).fit([X])


def test_a_bag_of_another_width_is_named():
    with pytest.raises(ValueError, match=r"bag 1: .*5 columns"):
        DescriptorPCA(2).fit([X]).transform([X, X[:, :5]])[1].load()


def test_every_row_counts_only_if_asked():
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    rows[::25, 0] = 255
    assert DescriptorPCA(1, max_rows=None).fit([rows]).explained_variance_ == pytest.approx(rows[:, 0].var(), rel=1e-3)
    assert DescriptorPCA(1).fit([rows]).explained_variance_ == pytest.approx(1, rel=0.1)


def test_rare_bursts_stay_in_beside_a_marker():
    rows = np.random.default_rng(0).normal(size=(10_000, 3))
    rows[:10, 0] = np.linspace(100, 200, 10)
    fitted = DescriptorPCA(1, random_state=0).fit([rows, np.full((3, 3), -9999)])
    assert fitted.explained_variance_ == pytest.approx(rows[:, 0].var(), rel=1e-3)


@pytest.mark.parametrize("unit", [1e-30, 1e-24, 1e19, 1e30])
def test_any_unit_will_do(unit):
    plain, scaled = (DescriptorPCA(2, random_state=0).fit([rows]) for rows in (X, X * np.float32(unit)))
    assert_allclose(scaled.explained_variance_ / unit**2, plain.explained_variance_, rtol=1e-4)
    projected = scaled.transform([X * np.float32(unit)])[0].descriptors
    assert_allclose(projected / unit, plain.transform([X])[0].descriptors, atol=1e-3)
