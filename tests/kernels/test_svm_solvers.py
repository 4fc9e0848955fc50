"""Both SVM solvers reach the optimum of the float64 objective."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import svm as reference
from scipy import sparse

from bagmix.classify.svm.dual import DualMachines, solve_dual
from bagmix.classify.svm.linear import coordinate_descent


def problem(n_rows, width, seed=0):
    rng, codes = np.random.default_rng(seed), np.arange(n_rows) % 2
    rows = (rng.normal(size=(n_rows, width)) + 0.5 * codes[:, None]) * (rng.random((n_rows, width)) < 0.6)
    return (rows / np.sqrt(width)).astype(np.float32), codes, 2.0 * codes - 1


@pytest.mark.parametrize(("n_rows", "width"), [(2, 1), (17, 3), (37, 70)])
@pytest.mark.parametrize("C", [0.1, 10])
def test_the_dual_solver(simd, n_rows, width, C):
    rows, codes, labels = problem(n_rows, width)
    gram = rows.astype(float) @ rows.T
    found = solve_dual(gram, codes, 2, C)[0][0]
    assert abs(found.sum()) < 1e-9 and (found * labels >= 0).all() and (found * labels <= C).all()
    assert_allclose(found @ gram, reference.hinge_multipliers(gram, labels, C) @ gram, atol=5e-3)


def test_held_out_rows_get_the_margins_of_the_other_rows_machine(simd):
    rows, codes, _ = problem(45, 7)
    gram, used = rows @ rows.T, np.arange(45) % 3 > 0
    machines = DualMachines(gram, codes, 2, used)
    for C in 0.1, 3:
        machines.solve(C)
    multipliers, intercepts = solve_dual(gram[np.ix_(used, used)], codes[used], 2, 3)
    expected = gram[np.ix_(~used, used)] @ multipliers.T + intercepts
    assert_allclose(machines.margins(np.flatnonzero(~used)), expected, atol=1e-2)


def check_linear(n_rows, width, C, container, seed=0):
    rows, codes, labels = problem(n_rows, width, seed)
    weights, intercepts = coordinate_descent(container(rows), codes, C, np.random.default_rng(0))
    reached = reference.squared_hinge(np.append(weights, intercepts), rows, labels, C)[0]
    assert reached <= 1.02 * reference.least_squared_hinge(rows, labels, C)


@pytest.mark.parametrize(("n_rows", "width"), [(2, 1), (57, 3), (131, 67), (300, 130)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_linear_solver(simd, n_rows, width, container):
    check_linear(n_rows, width, 1.0, container)


@given(st.integers(2, 60), st.integers(1, 80), st.sampled_from([0.01, 0.3, 2]), st.integers(0, 99))
def test_the_linear_solver_at_any_shape(n_rows, width, C, seed):
    check_linear(n_rows, width, C, np.asarray, seed)
