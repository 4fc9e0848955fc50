import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import encoders as reference
from sklearn.frozen import FrozenEstimator

from bagmix import Bag, FisherVector, GaussianMixture, config_context
from bagmix.data.bags import LazyBag
from bagmix.runtime.machine import kernels


def problem(count, width, n_rows, scale=1.0, seed=0):
    rng = np.random.default_rng(seed)
    weights, means = rng.dirichlet(np.full(count, 5)), scale * rng.normal(size=(count, width))
    mixture = weights, means, scale**2 * rng.uniform(0.5, 2, means.shape)
    rows = scale * rng.normal(size=(n_rows, width))
    shares, offsets = reference.assignments(rows, mixture), rows[:, None] - means
    first, second = (np.einsum("nk,nkd->kd", shares, offsets**power) for power in (1, 2))
    return rows, mixture, [shares.sum(axis=0), first, second, weights, mixture[2] ** -0.5]


@given(
    sizes=st.tuples(st.integers(1, 35), st.integers(1, 67), st.integers(0, 20)),
    scale=st.sampled_from([1e-6, 1, 1e6]),
    length=st.sampled_from([0, 0.25, 1]),
    weight_terms=st.booleans(),
)
def test_follows_the_equations_and_writes_only_its_output(simd, sizes, scale, length, weight_terms):
    rows, mixture, statistics = problem(*sizes, scale)
    expected = reference.fisher(rows, mixture, length > 0, weight_terms) * (length or 1)
    room = np.full(len(expected) + 32, 7, np.float32)
    kernels.fisher_vector(*statistics, length, room[16:-16])
    np.testing.assert_allclose(room[16:-16], expected, rtol=1e-5, atol=1e-7)
    assert (room[:16] == 7).all() and (room[-16:] == 7).all()


def test_a_component_of_no_weight_gives_zeros(simd):
    statistics, out = problem(3, 5, 9)[2], np.empty(30, np.float32)
    statistics[3][1] = 0
    kernels.fisher_vector(*statistics, 1, out)
    assert not out.reshape(2, 3, 5)[:, 1].any()
    assert np.linalg.norm(out) == pytest.approx(1)


@pytest.mark.parametrize("short", range(6))
def test_refuses_arrays_that_disagree(short):
    arrays = [*problem(3, 5, 9)[2], np.empty(30, np.float32)]
    arrays[short] = arrays[short][:-1]
    with pytest.raises(ValueError, match=r"differ in shape|wrong length"):
        kernels.fisher_vector(*arrays[:5], 1, arrays[5])


@pytest.mark.parametrize(("count", "width"), [(3, 5), (70, 13), (300, 2)])
def test_many_small_bags_at_once_give_the_bits_of_the_general_path(simd, count, width):
    rows, mixture, _ = problem(count, width, 450)
    encoder = FisherVector(FrozenEstimator(GaussianMixture.from_parameters(*mixture)), weight_terms=True)
    # With 300 overlapping components, the longest bag has too many pairs and is handed back.
    bags = [rows[:size] for size in (0, 1, 47, 193, 450, 5, 6, 7)]
    with config_context(threads=2):
        lazy = encoder.transform([LazyBag(None, Bag, bag) for bag in bags])
        assert np.array_equal(encoder.transform(bags), lazy)
        with pytest.raises(ValueError, match=r"bag 8.*row 2"):
            encoder.transform([*bags, np.where(np.arange(3)[:, None] == 2, np.nan, rows[:3])])
