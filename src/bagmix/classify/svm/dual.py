"""The SVMs on a Gram matrix. cext/kernels/svm/dual.hpp derives the solver.

The dual of a squared loss has 1 / (2 C cost) added to the Gram matrix's diagonal, and no upper limit on a multiplier
(Cortes and Vapnik, 1995). Without a hinge it has no lower limit either.
"""

import numpy as np
from numpy.typing import NDArray

from bagmix.classify.svm.loss import SquaredLoss
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats

_VALUES_A_CALL = 2**26  # steps times rows, for each machine
_MOST_STEPS = 10**7
_MACHINES_A_THREAD = 4
_NO_LIMIT = 1e300
_ROUNDING = 2e-7  # of a float32 product. Under a ridge that does not outweigh it, the dual has no optimum


class DualMachines:
    """Only the rows that are `used` train them."""

    def __init__(self, gram: Floats, loss: SquaredLoss, used: NDArray[np.bool_] | bool = True) -> None:
        self.gram, self.loss, self.used = as_float32(gram), loss, used
        self.multipliers, self.intercepts = np.zeros(loss.targets.shape), np.zeros(len(loss.targets))
        self._residuals = loss.targets.astype(np.float32, order="C")  # without the added diagonal's part

    def solve(self, C: float) -> None:
        """Goes on from the last solution."""
        diagonal = self.gram.diagonal().copy()
        least_ridge = _ROUNDING * len(diagonal) ** 0.5 * diagonal
        size = _MACHINES_A_THREAD * thread_count() if len(self.loss.costs) == 1 else 1  # those that share a diagonal
        for some in (slice(first, first + size) for first in range(0, len(self.intercepts), size)):
            ridge = np.maximum(1 / (2 * C * self.loss.of_machines(some).costs[0]), least_ridge)
            np.fill_diagonal(self.gram, diagonal + ridge)
            self._residuals[some] -= ridge * self.multipliers[some]
            self._optimise(some, ridge)
            self._residuals[some] += ridge * self.multipliers[some]
        np.fill_diagonal(self.gram, diagonal)

    def margins(self) -> Floats:
        return (self.loss.targets - self._residuals).T + self.intercepts

    def _optimise(self, some: slice, ridge: Floats) -> None:
        targets, steps = self.loss.targets[some], max(1, _VALUES_A_CALL // len(self.gram))
        # The kernel keeps a multiplier on one side of 0. A free one is shifted further than it can go.
        shift = 0 if self.loss.has_hinge else 10 * np.linalg.norm(targets) / ridge.min() * self.used
        sides = targets if self.loss.has_hinge else np.ones(targets.shape)
        limits, shifted = np.multiply(sides, _NO_LIMIT * self.used, order="C"), self.multipliers[some] + shift
        state = shifted, self._residuals[some], self.intercepts[some]
        for _ in range(0, _MOST_STEPS, steps):
            stop_if_abandoned()
            if kernels.solve_duals(self.gram, limits, steps, *state, thread_count()):
                break
        self.multipliers[some] = shifted - shift
