"""One-against-the-rest SVMs in time linear in the rows. cext/kernels/svm/linear.hpp derives the solver."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import SGDClassifier

from bagmix.classify.svm.dual import machine_labels
from bagmix.classify.svm.vectors import Vectors, linear_blocks, sparse_features
from bagmix.data.blocks import Matrix
from bagmix.runtime.machine import kernels, one_blas_thread, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.runtime.progress import progress
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Floats, Integers

_MOST_HELD_VALUES = 2**28
_MOST_ROUNDS = 20  # of five passes each
_MOST_NEWTON_STEPS = 100
_VALUES_A_CALL = 2**27  # of the rows, for each machine that a thread takes
_CHUNK_VALUES = 2**25
_EPOCHS = 10
_STEP_DECAY = 0.5  # for each epoch; with a constant step, the noise in the margins would swamp close classes


def solve_linear(
    vectors: Vectors,
    sample: Vectors,
    knots: Floats | None,
    codes: Integers,
    C: float,
    spread: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Weights and intercepts in time linear in the rows. `spread` is their mean squared distance from their mean."""
    if (entries := vectors.entries()) is not None:
        rows = entries if knots is None else sparse_features(entries, knots)
        used, places = np.unique(rows.indices, return_inverse=True)
        compact = rows.data / np.float32(spread**0.5), places.astype(np.int32), rows.indptr.astype(np.int32)
        rows, width = sparse.csr_array(compact, (len(codes), len(used) or 1)), rows.shape[1]
        coef, intercepts = coordinate_descent(rows, codes, C * spread, rng)
        weights = np.zeros((len(coef), width), np.float32)
        weights[:, used] = coef[:, : len(used)] / spread**0.5
        return weights, intercepts

    # Histograms are nearly parallel. Both solvers would spend their steps on what the rows share, so it is taken out.
    centre = np.concatenate([block.mean(axis=0) for block in linear_blocks(sample, knots)])

    def standardised(part: Vectors) -> Floats:
        rows, first = np.empty((part.shape[0], len(centre)), np.float32), 0
        for block in linear_blocks(part, knots):
            span, first = slice(first, first + block.shape[1]), first + block.shape[1]
            np.subtract(block, centre[span], out=rows[:, span])
        rows /= np.float32(spread**0.5)
        return rows

    if len(codes) * len(centre) <= _MOST_HELD_VALUES:
        coef, intercepts = coordinate_descent(standardised(vectors), codes, C * spread, rng)
    else:
        n_chunks = min(len(codes), -(-len(codes) * len(centre) // _CHUNK_VALUES))
        solver = _descend(lambda chunk: standardised(vectors.take(chunk)), n_chunks, codes, C * spread, rng)
        coef, intercepts = solver.coef_, solver.intercept_
    weights = (coef / spread**0.5).astype(np.float32)
    return weights, intercepts - np.einsum("kd,d->k", weights, centre, dtype=np.float64)


def coordinate_descent(rows: Matrix, codes: Integers, C: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The weights and intercepts of machines with the squared hinge loss, on float32 rows."""
    problem, labels, seed = kernels.LinearProblem(rows), machine_labels(codes, codes.max() + 1), draw_seed(rng)
    weights, size = (
        np.zeros((len(labels), rows.shape[1] + 1), np.float32),
        thread_count() * (1 + _VALUES_A_CALL // (rows.size + 1)),
    )
    with progress("Training the SVM", len(labels)) as advance:
        for some in (slice(first, first + size) for first in range(0, len(labels), size)):
            multipliers, is_solved = np.zeros_like(labels[some]), np.zeros(len(labels[some]), np.uint8)
            for number in range(_MOST_ROUNDS):
                stop_if_abandoned()
                problem.descend(labels[some], C, seed + number, multipliers, weights[some], is_solved, thread_count())
            for machine in some.start + np.flatnonzero(is_solved == 0):
                weights[machine] = _newton(rows, labels[machine], C, weights[machine])
            advance(len(is_solved))
    return weights[:, :-1], weights[:, -1].astype(np.float64)


def _newton(rows: Matrix, labels: Floats, C: float, start: Floats) -> Floats:
    """The same machine, by Newton's method on the weights, which end with the intercept (Lin et al., 2008).

    Coordinate descent needs passes in proportion to C where the classes overlap. This does not, but it is slower
    where they do not.
    """

    def times(weights: Floats) -> Floats:
        return rows @ weights[:-1].astype(np.float32) + weights[-1]

    def transposed_times(factors: Floats) -> Floats:
        stop_if_abandoned()
        return np.append(factors.astype(np.float32) @ rows, factors.sum())

    @lru_cache(maxsize=2)
    def shortfalls(weights: bytes) -> Floats:
        return np.maximum(1 - labels * times(np.frombuffer(weights)), 0)

    def objective(weights: Floats) -> tuple[float, Floats]:
        short = shortfalls(weights.tobytes())
        return float(weights @ weights / (2 * C) + short @ short), weights / C - 2 * transposed_times(labels * short)

    def curvature(weights: Floats, direction: Floats) -> Floats:
        return direction / C + 2 * transposed_times((shortfalls(weights.tobytes()) > 0) * times(direction))

    with one_blas_thread():
        zeros, rarer = np.zeros(len(start)), min((labels > 0).mean(), (labels < 0).mean())
        options = {"gtol": 1e-4 * rarer * np.linalg.norm(objective(zeros)[1]), "maxiter": _MOST_NEWTON_STEPS}
        begin = min(start.astype(np.float64), zeros, key=lambda weights: objective(weights)[0])
        return minimize(objective, begin, method="trust-ncg", jac=True, hessp=curvature, options=options).x


def _descend(
    rows_at: Callable[[Integers], Floats], n_chunks: int, codes: Integers, C: float, rng: np.random.Generator
) -> SGDClassifier:
    """Averaged stochastic descent, which needs only a chunk of the rows at a time."""
    count = len(codes)
    solver = SGDClassifier(
        alpha=1 / (C * count), learning_rate="constant", average=_EPOCHS // 2 * count, random_state=draw_seed(rng)
    )
    with progress("Training the SVM", _EPOCHS * count) as advance:
        for epoch in range(_EPOCHS):
            solver.set_params(eta0=min(1.0, C / 4) * _STEP_DECAY**epoch)
            for chunk in np.array_split(rng.permutation(count), n_chunks):
                stop_if_abandoned()
                solver.partial_fit(rows_at(chunk), codes[chunk], classes=np.arange(codes.max() + 1))
                advance(len(chunk))
    return solver
