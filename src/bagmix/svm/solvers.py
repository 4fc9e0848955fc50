"""One-against-the-rest SVMs by scikit-learn's solvers, and the choice of C."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.linear_model import SGDClassifier
from sklearn.svm import SVC, LinearSVC

from bagmix.data.labels import folds_within_classes
from bagmix.runtime.pairwise import inner_products
from bagmix.runtime.parallel import on_threads, stop_if_abandoned
from bagmix.runtime.progress import progress
from bagmix.svm.vectors import Vectors, linear_blocks
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Floats, Integers

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
_FOLDS = 3
_LIBLINEAR_VALUES = 2**26  # it copies each value into 24 bytes
_CHUNK_VALUES = 2**25
_EPOCHS = 10
_STEP_DECAY = 0.5  # for each epoch; with a constant step, the noise in the margins would swamp close classes


def solve_dual(gram: Floats, codes: Integers, n_classes: int, C: float) -> tuple[Floats, Floats]:
    """Each class's signed multipliers and intercept. Two classes need only the second's."""
    solutions = list(on_threads(partial(_one_against_rest, gram, codes, C), range(n_classes == 2, n_classes)))
    return np.array([multipliers for multipliers, _ in solutions]), np.array([intercept for _, intercept in solutions])


def _one_against_rest(gram: Floats, codes: Integers, C: float, code: int) -> tuple[Floats, float]:
    with config_context(assume_finite=True):
        solver = SVC(C=C, kernel="precomputed", random_state=0).fit(gram, codes == code)
    multipliers = np.zeros(len(codes))
    multipliers[solver.support_] = solver.dual_coef_[0]
    return multipliers, solver.intercept_[0]


def for_all_classes(margins: Floats) -> Floats:
    return np.hstack([-margins / 2, margins / 2]) if margins.shape[1] == 1 else margins


def cross_validate(
    gram: Floats, codes: Integers, n_classes: int, grid: Sequence[float], rng: np.random.Generator
) -> tuple[float, Floats, Integers]:
    """The C of best mean accuracy over the classes, with its held-out scores and their true classes."""
    folds = folds_within_classes(codes, _FOLDS, rng)
    held = folds >= 0
    best = (-1.0, grid[len(grid) // 2], np.zeros((0, n_classes)))
    with progress("Choosing C", len(grid)) as advance:
        for C in grid if held.any() else ():
            scores, constrained = np.zeros((len(codes), n_classes)), False
            for fold in np.unique(folds[held]):
                train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                multipliers, intercepts = solve_dual(gram[np.ix_(train, train)], codes[train], n_classes, C)
                scores[test] = for_all_classes(
                    inner_products(gram[np.ix_(test, train)], multipliers, np.float64) + intercepts
                )
                constrained |= bool(np.abs(multipliers).max() >= C)
            right = (scores.argmax(axis=1) == codes)[held]
            accuracy = float(np.mean([right[codes[held] == code].mean() for code in np.unique(codes[held])]))
            advance(1)
            if accuracy >= best[0]:
                best = (accuracy, C, scores[held])
            # A larger C changes nothing once no multiplier is at its limit, and is slow once accuracy has turned.
            if not constrained or accuracy < best[0] or (accuracy == 1 and grid[0] < C):
                break
    return best[1], best[2], codes[held]


def solve_primal(
    vectors: Vectors,
    sample: Vectors,
    knots: Floats | None,
    codes: Integers,
    C: float,
    spread: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Weights and intercepts in time linear in the rows. `spread` is their mean squared distance from their mean."""
    # Histograms are nearly parallel. Both solvers would spend their steps on what the rows share, so it is taken out.
    centre = np.concatenate([block.mean(axis=0) for block in linear_blocks(sample, knots)])

    def standardised(part: Vectors) -> Floats:
        rows = np.hstack(list(linear_blocks(part, knots)))
        rows -= centre
        rows /= np.float32(spread**0.5)
        return rows

    if len(codes) * len(centre) <= _LIBLINEAR_VALUES:
        solver = LinearSVC(C=C * spread, random_state=draw_seed(rng)).fit(standardised(vectors), codes)
    else:
        n_chunks = min(len(codes), -(-len(codes) * len(centre) // _CHUNK_VALUES))
        solver = _descend(lambda chunk: standardised(vectors.take(chunk)), n_chunks, codes, C * spread, rng)
    weights = (solver.coef_ / spread**0.5).astype(np.float32)
    return weights, solver.intercept_ - np.einsum("kd,d->k", weights, centre, dtype=np.float64)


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
