"""Probabilities that mean what they say, from scores that need not."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from bagmix.data.labels import folds_within_classes

_LARGEST_FOLD = 600


def sharpened(totals: np.ndarray, lengths: np.ndarray, sharpness: float) -> np.ndarray:
    """Each example's scores for one row, times `sharpness`. One with no rows holds only the prior, and keeps it."""
    return np.where(lengths > 0, sharpness, 1)[:, None] * (totals / np.maximum(lengths, 1)[:, None])


def held_out_sharpness(
    scores_without: Callable[[np.ndarray], np.ndarray], codes: np.ndarray, n_folds: int, enough: int
) -> float:
    """`scores_without(places)` scores those examples by a model of the others. It stops once `enough` are scored."""
    folds = folds_within_classes(codes, max(n_folds, -(-len(codes) // _LARGEST_FOLD)), np.random.default_rng(0))
    scores, truth = [np.zeros((0, codes.max() + 1))], [codes[:0]]
    for fold in np.unique(folds[folds >= 0]):
        held = np.flatnonzero(folds == fold)
        scores.append(scores_without(held))
        truth.append(codes[held])
        if sum(map(len, truth)) >= enough:
            break
    return fit_sharpness(np.concatenate(scores), np.concatenate(truth))


def fit_sharpness(scores: np.ndarray, codes: np.ndarray) -> float:
    """The s for which softmax(s * scores) best foretells the held-out classes. Any s above 0 keeps every label.

    The Brier score is minimised, since the log loss would let a few wild mistakes flatten all the rest. The targets
    stop short of certainty by what this many examples can show, so a faultless few do not make s infinite. And the
    mean confidence may pass their accuracy by one standard error at most: among a few examples, certainty can win.
    """
    if not len(codes):
        return 1.0
    count, n_classes = scores.shape
    doubt = 1 / (count + 2)
    targets = np.where(np.arange(n_classes) == codes[:, None], 1 - doubt, doubt / (n_classes - 1))
    leads = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)
    candidates = np.geomspace(1e-2, 1e3, 241) / (np.median(leads) or leads.mean() or 1)
    accuracy = ((scores.argmax(axis=1) == codes).sum() + 1) * doubt
    surest = accuracy + np.sqrt(accuracy * (1 - accuracy) * doubt)

    def loss(sharpness: float) -> float:
        probabilities = softmax(sharpness * scores, axis=1)
        return ((probabilities - targets) ** 2).sum() if probabilities.max(axis=1).mean() <= surest else np.inf

    return float(min(candidates, key=loss))
