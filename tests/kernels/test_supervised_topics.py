import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import topics as reference
from scipy import sparse
from sklearn.svm import LinearSVC

from bagmix.runtime.machine import kernels
from bagmix.topics.kernels import solve_margin


class Problem:
    """Labelled documents, with the kernel's phi started by one sweep of plain LDA."""

    def __init__(self, n_topics, n_classes, spread=1.0, seed=0, alpha=1.0, scale=1.0):
        X, self.beta, rng = reference.ragged_problem(n_topics, seed)
        self.X, self.rows = X * scale, sparse.csr_array(X * scale)
        self.documents = kernels.Documents(self.rows.indptr, self.rows.indices, self.rows.data, X.shape[1])
        self.alpha, self.zeta = np.full(n_topics, alpha), spread * rng.normal(size=(n_classes, n_topics))
        self.labels = rng.integers(n_classes, size=len(X)).astype(np.int32)
        self.phi, self.state = None, np.outer(self.documents.lengths, np.full(n_topics, 1 / n_topics))
        self.topics = kernels.PackedTopics(self.beta.T)
        self.run(0)

    def arguments(self):
        return [self.documents, self.topics, self.alpha, self.zeta, self.labels, self.phi, self.state]

    def run(self, sweeps):
        self.state, bounds, self.phi, gradients = kernels.infer_softmax(*self.arguments(), sweeps, True, 2)
        return bounds, gradients

    def each(self):
        """Each document's counts, phi and label."""
        for d, n in enumerate(self.X):
            phi = np.full(self.beta.T.shape, 1 / len(self.beta))
            phi[n > 0] = self.phi[self.rows.indptr[d] : self.rows.indptr[d + 1], : len(self.beta)]
            yield n, phi / phi.sum(axis=1, keepdims=True), self.labels[d]

    def bounds(self):
        return [
            reference.bound(n, self.beta, self.alpha, self.alpha + n @ phi, phi)
            + reference.label_term(n, phi, self.zeta, label)
            for n, phi, label in self.each()
        ]


@pytest.mark.parametrize(("n_topics", "n_classes"), [(1, 2), (3, 17), (17, 3), (70, 5), (130, 35)])
def test_equation_6_the_bound_and_the_expected_counts(simd, n_topics, n_classes):
    problem = Problem(n_topics, n_classes, spread=0.5)
    wanted = [
        reference.labelled_phi(n, problem.beta, problem.alpha + n @ phi, phi, problem.zeta, label) if n.any() else phi
        for n, phi, label in problem.each()
    ]
    assert_allclose(problem.run(1)[0], problem.bounds(), rtol=2e-5, atol=1e-4)
    assert_allclose([phi[n > 0] for n, phi, _ in problem.each()][-1], wanted[-1], rtol=1e-3, atol=1e-6)
    weighted = problem.X[:, :, None] * wanted
    assert_allclose(problem.state, weighted.sum(axis=1), rtol=1e-3, atol=1e-5)
    counted = np.zeros((problem.X.shape[1], n_topics), np.float32)
    kernels.count_words_of_phi(problem.documents, problem.topics, problem.phi, counted, 2)
    assert_allclose(counted, weighted.sum(axis=0), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("n_topics", "n_classes"), [(1, 2), (3, 17), (17, 3), (70, 5), (130, 35)])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_the_gradient_matches_finite_differences(simd, n_topics, n_classes, scale):
    problem = Problem(n_topics, n_classes, spread=2, scale=scale)
    gradients = problem.run(1)[1]
    steps = 1e-4 * np.random.default_rng(1).normal(size=(3, n_classes, n_topics))
    for gradient, (n, phi, label) in zip(gradients, problem.each(), strict=True):
        for step in steps:
            up, down = (reference.label_term(n, phi, problem.zeta + sign * step, label) for sign in (1, -1))
            assert_allclose((gradient * step).sum(), (up - down) / 2, rtol=1e-3, atol=1e-8)


@given(st.integers(1, 40), st.integers(2, 20), st.floats(0, 5), st.floats(-6, 6), st.integers(0, 99))
def test_a_sweep_never_lowers_the_bound(n_topics, n_classes, spread, log_alpha, seed):
    problem = Problem(n_topics, n_classes, spread, seed, 10**log_alpha)
    before, after = np.array(problem.bounds()), problem.run(2)[0]
    assert_allclose(after, problem.bounds(), rtol=1e-4, atol=1e-3)
    assert (after >= before - 1e-4 * (1 + abs(before))).all()


@pytest.mark.parametrize("scale", [1, 0.1, 0.01])
def test_large_weights_on_short_documents_give_no_probability_above_one(simd, scale):
    problem = Problem(3, 2, spread=300, scale=scale)
    plain = [reference.bound(n, problem.beta, problem.alpha, 1 + n @ phi, phi) for n, phi, _ in problem.each()]
    assert (problem.run(0)[0] <= np.array(plain) + 1e-3).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n_columns", "n_classes", "C"), [(3, 3, 1.0), (17, 5, 30.0), (70, 4, 0.1)])
def test_the_margin_solver_matches_liblinear(simd, n_columns, n_classes, C):
    rng = np.random.default_rng(0)
    rows, labels = rng.dirichlet(np.full(n_columns, 0.3), 40), (np.arange(40) % n_classes).astype(np.int32)
    rows[5] = 0
    peer = LinearSVC(multi_class="crammer_singer", C=C, fit_intercept=False, tol=1e-7, random_state=0).fit(rows, labels)
    multipliers = np.zeros((40, n_classes))
    weights = solve_margin(rows, labels, C, multipliers, rng)
    best = reference.margin_objective(rows, labels, peer.coef_, C)
    assert reference.margin_objective(rows, labels, weights.T, C) == pytest.approx(best, rel=0.01)
    for _ in range(2000):
        kernels.max_margin_pass(rows, labels, rng.permutation(40).astype(np.int32), C, multipliers, weights)
    assert_allclose(weights.T, peer.coef_, atol=1e-3)
    assert_allclose(weights, rows.T @ multipliers, atol=1e-8)
    assert_allclose(multipliers.sum(axis=1), 0, atol=1e-8)
    assert (multipliers <= C * np.eye(n_classes)[labels] + 1e-9).all()


def test_wrong_shapes_and_labels_are_refused():
    softmax = [*Problem(3, 2).arguments(), 1, True, 1]
    two = np.int32([0, 1])
    margin = [np.ones((2, 3)), two, two, 1.0, np.zeros((2, 2)), np.zeros((3, 2))]
    for kernel, good, arrays, indices in (
        (kernels.infer_softmax, softmax, (2, 3, 4, 5, 6), (4,)),
        (kernels.max_margin_pass, margin, (0, 1, 2, 4, 5), (1, 2)),
    ):
        kernel(*good)
        moved = [(place, good[place] + shift) for place in indices for shift in (-2, 2)]
        for place, wrong in [(place, good[place][:1]) for place in arrays] + moved:
            with pytest.raises(ValueError):
                kernel(*good[:place], wrong, *good[place + 1 :])
