"""Both SVM solvers reach the optimum of one float64 objective."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import svm as reference
from scipy import sparse

from bagmix.classify.svm.dual import DualMachines
from bagmix.classify.svm.loss import SquaredLoss
from bagmix.classify.svm.streamed import solve_streamed
from bagmix.classify.svm.vectors import MatrixVectors


def problem(n_rows, width, has_hinge=True, density=0.6, seed=0):
    """Two machines, each with its own costs."""
    rng = np.random.default_rng(seed)
    targets = np.where(np.arange(n_rows) % [[2], [5]] == 0, 1.0, -1.0)
    rows = (rng.normal(size=(n_rows, width)) + 0.25 * targets[0, :, None]) * (rng.random((n_rows, width)) < density)
    targets += 0 if has_hinge else rng.normal(size=targets.shape)
    return (rows / np.sqrt(width)).astype(np.float32), SquaredLoss(
        targets, rng.uniform(0.2, 3, targets.shape), has_hinge
    )


def check_optimal(weights, intercepts, rows, loss, C):
    for found, targets, costs in zip(np.column_stack([weights, intercepts]), loss.targets, loss.costs, strict=True):
        terms = rows, targets, C * costs, loss.has_hinge
        assert (
            reference.objective(found, *terms)[0]
            <= 1.005 * reference.objective(reference.best_weights(*terms), *terms)[0]
        )


@pytest.mark.parametrize(("n_rows", "width"), [(2, 1), (17, 3), (37, 70)])
@pytest.mark.parametrize("has_hinge", [True, False])
def test_the_gram_solver(simd, n_rows, width, has_hinge):
    rows, loss = problem(n_rows, width, has_hinge)
    machines = DualMachines(rows @ rows.T, loss)
    for C in 0.1, 10:
        machines.solve(C)
        check_optimal(machines.multipliers @ rows, machines.intercepts, rows, loss, C)
    assert_array_equal(machines.gram, rows @ rows.T)


@pytest.mark.parametrize("has_hinge", [True, False])
def test_held_out_rows_get_the_margins_of_the_other_rows_machine(simd, has_hinge):
    rows, loss = problem(45, 7, has_hinge)
    used = np.arange(45) % 3 > 0
    machines = DualMachines(rows @ rows.T, loss, used)
    for C in 0.1, 3:
        machines.solve(C)
    best = reference.best_weights(rows[used], loss.targets[1, used], 3 * loss.costs[1, used], has_hinge)
    assert_allclose(machines.margins()[:, 1], rows @ best[:-1] + best[-1], atol=5e-3)


@settings(max_examples=30)
@given(st.integers(2, 60), st.integers(1, 80), st.sampled_from([0.01, 1, 100]), st.booleans(), st.booleans())
def test_the_streaming_solver(n_rows, width, C, has_hinge, is_sparse):
    rows, loss = problem(n_rows, width, has_hinge, density=0.05 if is_sparse else 0.6)
    vectors = MatrixVectors.normalised(sparse.csr_array(rows) if is_sparse else rows, "linear", normalize=False)
    check_optimal(*solve_streamed(vectors, None, loss, C), rows, loss, C)
