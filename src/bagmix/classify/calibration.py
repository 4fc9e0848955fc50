"""Factors and offsets on the scores, fitted so that confidence matches held-out accuracy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, softmax

from bagmix.data.labels import folds_within_classes
from bagmix.utils.typing import Floats, Integers

_LARGEST_FOLD = 300
_LIKE_SIZES = 0.1  # a sum of squared log-ratios, under which the classes' sizes explain little
_LEAST_SLOPE = 0.01


def tempered(totals: Floats, lengths: Floats, inverse_temperature: float) -> Floats:
    """Each example's scores per row or word, times the factor. An empty example's are its prior, and stay so.

    A model takes an image's patches for independent, so its raw certainty grows with their number, wrongly.
    """
    return np.where(lengths > 0, inverse_temperature, 1)[:, None] * (totals / np.maximum(lengths, 1)[:, None])


def held_out_inverse_temperature(
    scores_without: Callable[[Integers], Floats], codes: Integers, groups: Integers, n_folds: int, enough: int
) -> float:
    """`scores_without(places)` scores those examples by a model of the others. It stops after `enough` groups."""
    n_folds = max(n_folds, -(-(groups.max() + 1) // _LARGEST_FOLD))
    folds = folds_within_classes(codes, groups, n_folds, np.random.default_rng(0))
    scores, places = [np.zeros((0, codes.max() + 1))], np.zeros(0, np.intp)
    for fold in np.unique(folds[folds >= 0]):
        held = np.flatnonzero(folds == fold)
        scores.append(scores_without(held))
        places = np.append(places, held)
        if len(np.unique(groups[places])) >= enough:
            break
    return fit_inverse_temperature(np.concatenate(scores), codes[places], groups[places])


def fit_inverse_temperature(
    scores: Floats, codes: Integers, groups: Integers | None = None, weights: Floats | float = 1.0
) -> float:
    """The s for which softmax(s * scores) best predicts the held-out classes. Any s above 0 keeps every label.

    The Brier score is minimised, since the log loss would let a few gross mistakes flatten all the rest. The targets
    are smoothed as in Platt scaling, so that a few examples with no mistakes do not make s infinite. On few examples
    the Brier score can still be least at full certainty, so the mean confidence may exceed their accuracy by one
    standard error at most. Where a group's examples are right or wrong together, the accuracy owes more to luck, and
    the limit falls by twice what that adds to the standard error. The examples' `weights` average 1.
    """
    if not len(codes):
        return 1.0
    count, n_classes = scores.shape
    smoothing = 1 / (count + 2)
    targets = np.where(np.arange(n_classes) == codes[:, None], 1 - smoothing, smoothing / (n_classes - 1))
    margins = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)
    candidates = np.geomspace(1e-2, 1e3, 241) / (np.median(margins) or margins.mean() or 1)
    is_right = scores.argmax(axis=1) == codes
    accuracy = (np.sum(weights * is_right) + 1) * smoothing
    errors = weights * (is_right - accuracy) / count
    luck = 0 if groups is None else np.sqrt(np.sum(np.bincount(groups, errors) ** 2)) - np.sqrt(np.sum(errors**2))
    most_confidence = accuracy + np.sqrt(accuracy * (1 - accuracy) * smoothing) - 2 * max(luck, 0)

    def loss(inverse_temperature: float) -> float:
        probabilities = softmax(inverse_temperature * scores, axis=1)
        is_modest = np.mean(weights * probabilities.max(axis=1)) <= most_confidence
        return np.sum(weights * ((probabilities - targets) ** 2).sum(axis=1)) if is_modest else np.inf

    rough = 8 * int(np.argmin([loss(each) for each in candidates[::8]]))
    return float(min(candidates[max(rough - 7, 0) : rough + 8], key=loss))


def size_offsets(scores: Floats, codes: Integers) -> Floats:
    """What to add to each class's score, so that held-out examples of rare classes do as well as the others.

    Costs alone cannot do that. With many columns a machine fits its few examples whatever they cost, and new ones fall
    short. So a class's threshold is put midway between its own examples' scores and the others'. Only the thresholds'
    trend with the logarithm of the classes' sizes is used, which is one number, and nothing if the sizes are equal.
    """
    offsets, (present, sizes) = np.zeros(scores.shape[1]), np.unique(codes, return_counts=True)
    if len(present) > 1:
        means = np.array([scores[codes == code][:, present].mean(axis=0) for code in present])
        thresholds = (means.diagonal() + (means.sum(axis=0) - means.diagonal()) / (len(present) - 1)) / 2
        log_sizes = np.log(sizes) - np.log(sizes).mean()
        offsets[present] = -log_sizes * np.sum(log_sizes * thresholds) / (np.sum(log_sizes**2) + _LIKE_SIZES)
    return offsets


def fit_sigmoid(margins: Floats, is_present: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope, above 0, and the offset that make held-out margins into log-odds (Platt, 1999)."""
    count, n_present = len(margins), is_present.sum()
    if not count:
        return 1.0, 0.0
    targets = np.where(is_present, (n_present + 1) / (n_present + 2), 1 / (count - n_present + 2))
    mean, unit = margins.mean(), max(margins.std(), 0.01)
    standard = (margins - mean) / unit

    def log_loss(line: Floats) -> tuple[float, Floats]:
        log_odds = line[0] * standard + line[1]
        errors = expit(log_odds) - targets
        return np.sum(np.logaddexp(0, log_odds) - targets * log_odds), np.array(
            [np.sum(errors * standard), errors.sum()]
        )

    slope, offset = minimize(log_loss, [_LEAST_SLOPE, 0], jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return slope / unit, offset - slope * mean / unit
