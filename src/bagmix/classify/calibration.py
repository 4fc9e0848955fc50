"""Temperature scaling: one factor on the scores, fitted so that confidence matches held-out accuracy."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from bagmix.data.labels import folds_within_classes
from bagmix.utils.typing import Floats, Integers

_LARGEST_FOLD = 300


def tempered(totals: Floats, lengths: Floats, inverse_temperature: float) -> Floats:
    """Each example's scores per row or word, times the factor. An empty example's are its prior, and stay so.

    A model takes an image's patches for independent, so its raw certainty grows with their number, wrongly.
    """
    return np.where(lengths > 0, inverse_temperature, 1)[:, None] * (totals / np.maximum(lengths, 1)[:, None])


def held_out_inverse_temperature(
    scores_without: Callable[[Integers], Floats], codes: Integers, n_folds: int, enough: int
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
    return fit_inverse_temperature(np.concatenate(scores), np.concatenate(truth))


def fit_inverse_temperature(scores: Floats, codes: Integers) -> float:
    """The s for which softmax(s * scores) best predicts the held-out classes. Any s above 0 keeps every label.

    The Brier score is minimised, since the log loss would let a few gross mistakes flatten all the rest. The targets
    are smoothed as in Platt scaling, so that a few examples with no mistakes do not make s infinite. On few examples
    the Brier score can still be least at full certainty, so the mean confidence may exceed their accuracy by one
    standard error at most.
    """
    if not len(codes):
        return 1.0
    count, n_classes = scores.shape
    smoothing = 1 / (count + 2)
    targets = np.where(np.arange(n_classes) == codes[:, None], 1 - smoothing, smoothing / (n_classes - 1))
    margins = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)
    candidates = np.geomspace(1e-2, 1e3, 241) / (np.median(margins) or margins.mean() or 1)
    accuracy = ((scores.argmax(axis=1) == codes).sum() + 1) * smoothing
    most_confidence = accuracy + np.sqrt(accuracy * (1 - accuracy) * smoothing)

    def loss(inverse_temperature: float) -> float:
        probabilities = softmax(inverse_temperature * scores, axis=1)
        return ((probabilities - targets) ** 2).sum() if probabilities.max(axis=1).mean() <= most_confidence else np.inf

    rough = 8 * int(np.argmin([loss(each) for each in candidates[::8]]))
    return float(min(candidates[max(rough - 7, 0) : rough + 8], key=loss))
