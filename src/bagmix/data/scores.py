"""How well a number, or several tags, were predicted: means over the splits. None stands for what is not defined."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, r2_score

from bagmix.data.outcome import Outcome

TAG_SCORES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "average_precision": "Average precision"}


def number_summary(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The baseline answers every test example with their mean, as that of R² does."""
    by_split = [float(r2_score(each.truth, each.predicted)) if np.ptp(each.truth) else None for each in outcomes]
    return {
        "r2": _mean(by_split),
        "deviation": _deviation(by_split),
        "splits": by_split,
        "mean_absolute_error": _mean(np.abs(each.truth - each.predicted).mean() for each in outcomes),
        "baseline_error": _mean(np.abs(each.truth - each.truth.mean()).mean() for each in outcomes),
    }


def tag_summary(outcomes: Sequence[Outcome], tags: np.ndarray) -> dict[str, Any]:
    """A tag is scored in the splits whose test examples have it."""
    splits = [_tag_scores(outcome) for outcome in outcomes]
    by_split = [_mean(scores["f1"] for scores in split.values()) for split in splits]
    by_tag = {
        str(tag): {name: _mean(split[column][name] for split in splits if column in split) for name in TAG_SCORES}
        for column, tag in enumerate(tags)
    }
    return {
        **{f"mean_{name}": _mean(scores[name] for scores in by_tag.values()) for name in TAG_SCORES},
        "deviation": _deviation(by_split),
        "splits": by_split,
        "accuracy": _mean((each.truth == each.predicted).all(axis=1).mean() for each in outcomes),
        "tag_scores": by_tag,
    }


def _tag_scores(outcome: Outcome) -> dict[int, dict[str, float | None]]:
    scores = {}
    for column in np.flatnonzero(outcome.truth.any(axis=0)).tolist():
        truth, given, strength = outcome.truth[:, column], outcome.predicted[:, column], outcome.confidence[:, column]
        *counted, _ = precision_recall_fscore_support(truth, given, average="binary", zero_division=0)
        ranked = None if np.isnan(strength).any() else average_precision_score(truth, strength)
        scores[column] = dict(zip(TAG_SCORES, (*counted, ranked), strict=True))
    return scores


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _deviation(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.std(defined, ddof=1)) if len(defined) > 1 else None
