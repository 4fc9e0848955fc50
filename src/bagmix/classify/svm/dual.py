"""One-against-the-rest SVMs on a Gram matrix, and the choice of C. cext/kernels/svm/dual.hpp derives the solver."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bagmix.data.labels import folds_within_classes
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.runtime.progress import progress
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats, Integers

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
_FOLDS = 3
_VALUES_A_CALL = 2**26  # steps times rows, for each machine
_MOST_STEPS = 10**7
_MACHINES_A_THREAD = 4


def machine_labels(codes: Integers, n_classes: int) -> Floats:
    """[machines, rows], of 1 and -1. There is a machine for each class, or for the second of two."""
    return np.where(codes == np.arange(int(n_classes == 2), n_classes)[:, None], np.float32(1), np.float32(-1))


class DualMachines:
    """Only the rows that are `used` train them."""

    def __init__(self, gram: Floats, codes: Integers, n_classes: int, used: NDArray[np.bool_] | bool = True) -> None:
        self.gram, self.used = as_float32(gram), used
        self.labels = machine_labels(codes, n_classes)
        self.multipliers, self.intercepts = np.zeros(self.labels.shape), np.zeros(len(self.labels))
        self._residuals = self.labels.copy()

    def solve(self, C: float) -> None:
        """Goes on from the last solution, whose C must not have been larger."""
        steps, size = max(1, _VALUES_A_CALL // len(self.gram)), _MACHINES_A_THREAD * thread_count()
        for some in (slice(first, first + size) for first in range(0, len(self.labels), size)):
            limits = self.labels[some] * np.float64(C) * self.used
            state = self.multipliers[some], self._residuals[some], self.intercepts[some]
            for _ in range(0, _MOST_STEPS, steps):
                stop_if_abandoned()
                if kernels.solve_duals(self.gram, limits, steps, *state, thread_count()):
                    break

    def margins(self, rows: Integers) -> Floats:
        return (self.labels[:, rows] - self._residuals[:, rows]).T + self.intercepts


def solve_dual(gram: Floats, codes: Integers, n_classes: int, C: float) -> tuple[Floats, Floats]:
    """Each machine's signed multipliers and intercept."""
    (machines := DualMachines(gram, codes, n_classes)).solve(C)
    return machines.multipliers, machines.intercepts


def for_all_classes(margins: Floats) -> Floats:
    return np.hstack([-margins / 2, margins / 2]) if margins.shape[1] == 1 else margins


def cross_validate(
    gram: Floats, codes: Integers, n_classes: int, grid: Sequence[float], rng: np.random.Generator
) -> tuple[float, Floats, Integers]:
    """The C of best mean accuracy over the classes, its held-out scores, and their true classes. `grid` rises."""
    folds = folds_within_classes(codes, _FOLDS, rng)
    held = folds >= 0
    trials = [
        (np.flatnonzero(folds == fold), DualMachines(gram, codes, n_classes, folds != fold))
        for fold in np.unique(folds[held])
    ]
    best = (-1.0, grid[len(grid) // 2], np.zeros((0, n_classes)))
    with progress("Choosing C", len(grid)) as advance:
        for C in grid if held.any() else ():
            scores, constrained = np.zeros((len(codes), n_classes)), False
            for test, machines in trials:
                machines.solve(C)
                scores[test] = for_all_classes(machines.margins(test))
                constrained |= bool(np.abs(machines.multipliers).max() >= C)
            right = (scores.argmax(axis=1) == codes)[held]
            sizes = np.bincount(codes[held])
            accuracy = float(np.mean(np.bincount(codes[held], right)[sizes > 0] / sizes[sizes > 0]))
            advance(1)
            if accuracy >= best[0]:
                best = (accuracy, C, scores[held])
            # A larger C changes nothing once no multiplier is at its limit, and is slow once accuracy has turned.
            if not constrained or accuracy < best[0] or (accuracy == 1 and grid[0] < C):
                break
    return best[1], best[2], codes[held]
