"""The steps that follow an encoder: their answers for a vector, and the slopes of each answer's score."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler
from sklearn.svm import SVC, NuSVC

from bagmix.classify.svm.heads import SVMRegressor, SVMTagger
from bagmix.classify.svm.histogram import HistogramSVM
from bagmix.encoding.normalising import normalise
from bagmix.evidence.slopes import before_normalising
from bagmix.topics.words import HasTopics
from bagmix.utils.typing import Floats

_PROBED_SHARE = 0.25  # of an entry
_PROBES_TOGETHER = 256


def is_linear(steps: Sequence[Any]) -> bool:
    """In the vector's entries, or in a function of each, after scaling."""
    if not steps or not all(map(_is_scaling, steps[:-1])):
        return False
    if isinstance(head := steps[-1], HistogramSVM | SVMRegressor | SVMTagger):
        return True
    weighs_topics, weighs_pairs = isinstance(head, HasTopics), isinstance(head, SVC | NuSVC) and len(head.classes_) > 2
    return hasattr(head, "coef_") and not weighs_topics and not weighs_pairs


def answers(steps: Sequence[Any], vector: Floats) -> Iterator[tuple[str, Floats]]:
    """The class, the number, or each tag that is given (or else the likeliest), and the slopes of its score."""
    *scalings, head = steps
    vectors = [vector[None]]
    for step in scalings:
        vectors.append(np.asarray(step.transform(vectors[-1])))
    for answer, contrast in _contrasts(head, vectors[-1]):
        slopes = _head_slopes(head, vectors[-1][0], contrast)
        for step, given in zip(scalings[::-1], vectors[-2::-1], strict=True):
            if isinstance(step, Normalizer):
                slopes = before_normalising(slopes, given[0], step.norm)
            elif step.scale_ is not None:
                slopes = slopes / step.scale_
        yield answer, slopes


def _contrasts(head: Any, vectors: Floats) -> list[tuple[str, Floats]]:
    """Each answer, and the combination of the head's scores that speaks for it."""
    predicted = np.asarray(head.predict(vectors))[0]
    if is_regressor(head):
        values = np.ravel(predicted)
        return [(f"a value of {value:.4g}", unit) for value, unit in zip(values, np.eye(len(values)), strict=True)]
    scores = np.ravel(head.decision_function(vectors))
    units = np.eye(len(scores))
    if np.ndim(predicted):
        names = [f"tag {name}" for name in getattr(head, "classes_", range(len(scores)))]
        likeliest = np.argsort(-scores, kind="stable")[: max(1, np.count_nonzero(predicted))]
        return [(names[tag] + " (not given)" * (not predicted[tag]), units[tag]) for tag in likeliest]
    code = np.asarray(head.classes_).tolist().index(predicted)
    if len(scores) == 1:
        return [(str(predicted), units[0] if code else -units[0])]
    return [(str(predicted), units[code] - (1 - units[code]) / (len(scores) - 1))]


def _head_slopes(head: Any, vector: Floats, contrast: Floats) -> Floats:
    if (kernel := getattr(head, "kernel", "linear")) == "intersection":
        return _measured_slopes(head, vector, contrast)
    coef = head.coef_.toarray() if sparse.issparse(head.coef_) else np.atleast_2d(head.coef_)
    slopes = np.einsum("k,kd->d", contrast, coef)
    norm = {"linear": "l2", "hellinger": "l1"}[kernel] if getattr(head, "normalize", False) else None
    slopes = before_normalising(slopes, normalise(vector.astype(np.float64), norm), None, kernel == "hellinger")
    return before_normalising(slopes, vector, norm)


def _measured_slopes(head: Any, vector: Floats, contrast: Floats) -> Floats:
    """The score has a kink at every training value, so a slope over a good part of an entry says more."""
    score = head.predict if is_regressor(head) else head.decision_function
    slopes, used = np.zeros(len(vector)), np.flatnonzero(vector)
    for first in range(0, len(used), _PROBES_TOGETHER):
        columns = used[first : first + _PROBES_TOGETHER]
        probes, steps = np.tile(vector, (len(columns) + 1, 1)), _PROBED_SHARE * vector[columns]
        probes[np.arange(len(columns)), columns] -= steps
        scores = np.einsum("nk,k->n", np.reshape(score(probes), (len(probes), -1)), contrast)
        slopes[columns] = (scores[-1] - scores[:-1]) / steps
    return slopes


def _is_scaling(step: object) -> bool:
    return isinstance(step, StandardScaler | MaxAbsScaler) or (isinstance(step, Normalizer) and step.norm != "max")
