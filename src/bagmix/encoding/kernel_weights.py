"""Weights for Gram matrices that are to be added, chosen by cross-validation that leaves out one group at a time.

Kernel ridge regression stands in for the SVM, because its held-out residuals have a closed form: with
A = (K + R)^-1 for a diagonal ridge R, and targets Y, those of a group g are A_gg^-1 (A Y)_g (Rifkin and Lippert, 2007;
Pahikkala et al., 2006).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import log_softmax

from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats, Integers

# Leaving out one of fewer groups leaves too little of its class, and the least telling kernel then loses least.
FEWEST_IN_A_CLASS = 4
_RIDGES = np.geomspace(1e-3, 1, 7)  # of the mean of the diagonal
_STEP = 4
_SIGNIFICANT = 1.5  # standard errors
_MOST_MOVES = 6
_TEMPERATURES = np.geomspace(0.2, 6, 16)


@dataclass
class Targets:
    """What the examples' vectors should predict."""

    values: Floats  # [examples, outputs]
    groups: Integers
    codes: Integers | None = None  # if the outputs are classes


def tuned_weights(grams: Sequence[Floats], targets: Targets, start: Sequence[float]) -> Floats:
    """Makes the best move from the weights so far, for as long as that lowers the loss by more than chance would.

    The Gram matrices are centred, and have diagonals that average 1. The weights sum to 1.
    """
    weights = np.array(start, float) / np.sum(start)
    usable = _usable_examples(targets)
    if not len(usable):
        return weights
    trial = _Trial(np.array([gram[np.ix_(usable, usable)] for gram in grams]), targets, usable)
    with one_blas_thread():
        for _ in range(_MOST_MOVES):
            losses = trial.choose_ridge(weights)
            moves = list(_moves(weights))
            gains = losses - np.array(list(on_threads(trial.losses, moves)))
            assured = gains.mean(axis=1) - _SIGNIFICANT * gains.std(axis=1) / np.sqrt(gains.shape[1])
            if assured.max() <= 0:
                break
            weights = moves[assured.argmax()]
    return weights


def _moves(weights: Floats) -> Iterator[Floats]:
    """Each part may stand alone, grow, or go."""
    for part, alone in enumerate(np.eye(len(weights))):
        grown = weights + alone * ((_STEP - 1) * weights[part] or 1 / _STEP)
        without = weights * (1 - alone)
        yield alone
        yield grown / grown.sum()
        if weights[part] and without.any():
            yield without / without.sum()


def _usable_examples(targets: Targets) -> Integers:
    codes = np.zeros(len(targets.groups), int) if targets.codes is None else targets.codes
    n_groups = np.bincount(np.unique([codes, targets.groups], axis=1)[0])
    is_large = n_groups >= FEWEST_IN_A_CLASS
    is_enough = is_large.sum() > (targets.codes is not None) and np.ptp(targets.values, axis=0).any()
    return np.flatnonzero(is_large[codes] & is_enough)


class _Trial:
    def __init__(self, grams: Floats, targets: Targets, usable: Integers) -> None:
        self.grams, self.ridge = grams, _RIDGES[0]
        self.groups = np.unique(targets.groups[usable], return_inverse=True)[1]
        self.shared = [np.flatnonzero(self.groups == group) for group in np.flatnonzero(np.bincount(self.groups) > 1)]
        self.values, self.codes, self.costs = targets.values[usable], None, np.ones(len(usable))
        if targets.codes is not None:  # classes count equally
            classes, self.codes = np.unique(targets.codes[usable], return_inverse=True)
            self.values = self.values[:, classes]
            self.costs = len(usable) / (len(classes) * np.bincount(self.codes)[self.codes])
        self.values = self.values - np.average(self.values, axis=0, weights=self.costs)

    def choose_ridge(self, weights: Floats) -> Floats:
        """Returns the losses with it."""
        losses = list(on_threads(lambda ridge: self.losses(weights, ridge), list(_RIDGES)))
        best = int(np.argmin(np.sum(losses, axis=1)))
        self.ridge = _RIDGES[best]
        return losses[best]

    def losses(self, weights: Floats, ridge: float | None = None) -> Floats:
        """For each group. That of classes is the log loss, at the temperature that suits them all best."""
        residuals = self._held_out_residuals(weights, ridge or self.ridge)
        if self.codes is None:
            return self._by_group((residuals**2).sum(axis=1))
        scores = self.values - residuals
        scores /= scores.std(axis=1).mean() or 1
        places = np.arange(len(scores)), self.codes
        losses = min((-self.costs * log_softmax(each * scores, axis=1)[places] for each in _TEMPERATURES), key=np.sum)
        return self._by_group(losses)

    def _by_group(self, losses: Floats) -> Floats:
        return np.bincount(self.groups, losses).astype(np.float64)

    def _held_out_residuals(self, weights: Floats, ridge: float) -> Floats:
        gram = 1 + np.tensordot(weights.astype(np.float32), self.grams, 1).astype(np.float64)  # 1 gives an intercept
        gram[np.diag_indices_from(gram)] += ridge / self.costs
        root = lapack.dtrtri(np.linalg.cholesky(gram).T)[0]  # A = root root'
        multipliers = root @ (root.T @ self.values)
        residuals = multipliers / np.vecdot(root, root)[:, None]
        for members in self.shared:
            residuals[members] = np.linalg.solve(root[members] @ root[members].T, multipliers[members])
        return residuals
