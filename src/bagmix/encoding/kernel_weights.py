"""Weights for Gram matrices that are to be added, chosen by leave-one-out cross-validation.

Kernel ridge regression stands in for the SVM, because its leave-one-out scores have a closed form: with
A = (K + ridge I)^-1 and targets Y, example i's are Y_i - (A Y)_i / A_ii (Rifkin and Lippert, 2007).
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax

from bagmix.runtime.machine import one_blas_thread
from bagmix.utils.typing import Floats, Integers

# Leaving out one of fewer examples leaves too little of its class, and the least telling kernel then loses least.
FEWEST_IN_A_CLASS = 4
_RIDGE = 0.01  # of the mean of the diagonal
_CANDIDATES = 0.0, 0.125, 0.25, 0.5, 1.0, 2.0, 4.0
_SIGNIFICANT = 1.0  # standard errors


def tuned_weights(grams: Sequence[Floats], codes: Integers, start: Sequence[float]) -> Floats:
    """Each weight in turn is halved or doubled, while that lowers the loss by more than chance would."""
    weights, usable = np.array(start, float), np.flatnonzero(np.bincount(codes)[codes] >= FEWEST_IN_A_CLASS)
    classes, codes = np.unique(codes[usable], return_inverse=True)
    if len(classes) < 2:
        return weights
    grams = [gram[np.ix_(usable, usable)] for gram in grams]
    losses = _held_out_losses(grams, weights, codes)
    for part in [*range(len(grams))] * 2:
        for step in -1, 1:
            moved = False
            while 0 <= (place := _CANDIDATES.index(weights[part]) + step) < len(_CANDIDATES):
                (trial := weights.copy())[part] = _CANDIDATES[place]
                gains = losses - _held_out_losses(grams, trial, codes) if trial.any() else 0 * losses
                if gains.mean() <= _SIGNIFICANT * gains.std() / np.sqrt(len(gains)):
                    break
                weights, losses, moved = trial, losses - gains, True
            if moved:
                break
    return weights


def _held_out_losses(grams: Sequence[Floats], weights: Floats, codes: Integers) -> Floats:
    """Each example's log loss, at the temperature that suits them all best."""
    gram = np.einsum("k,kab->ab", weights, grams)
    gram = gram / (gram.diagonal().mean() or 1) + 1 + _RIDGE * np.eye(len(codes))  # the 1 gives an intercept
    targets = np.eye(codes.max() + 1)[codes]
    with one_blas_thread():
        inverse = cho_solve(cho_factor(gram), np.eye(len(gram)))
        scores = targets - inverse @ targets / inverse.diagonal()[:, None]
    scores /= scores.std(axis=1).mean() or 1
    losses = (-log_softmax(each * scores, axis=1)[np.arange(len(codes)), codes] for each in np.geomspace(0.2, 6, 24))
    return min(losses, key=np.sum)
