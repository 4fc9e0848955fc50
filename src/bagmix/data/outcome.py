"""A classifier's results on some test examples."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Outcome:
    tested: np.ndarray  # the test examples' indices among all the examples
    truth: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray

    def class_accuracy(self) -> dict[object, float]:
        return {
            label: float(np.mean(self.predicted[self.truth == label] == label))
            for label in np.unique(self.truth).tolist()
        }

    def mean_class_accuracy(self) -> float:
        return float(np.mean(list(self.class_accuracy().values())))

    def calibration_error(self, bins: int = 15) -> float:
        """The mean gap between confidence and accuracy, over equal bins of confidence."""
        places = np.minimum(np.nan_to_num(self.confidence) * bins, bins - 1).astype(int)
        return float(np.abs(np.bincount(places, self.confidence - (self.predicted == self.truth))).sum() / len(places))


def summary_of(outcomes: list[Outcome]) -> dict[str, Any]:
    """Means and deviations over the splits."""
    by_split = [outcome.mean_class_accuracy() for outcome in outcomes]
    by_class: dict[str, list[float]] = {}
    for outcome in outcomes:
        for label, accuracy in outcome.class_accuracy().items():
            by_class.setdefault(str(label), []).append(accuracy)
    miscalibration = float(np.mean([outcome.calibration_error() for outcome in outcomes]))
    return {
        "mean_class_accuracy": float(np.mean(by_split)),
        "deviation": _deviation(by_split),
        "splits": by_split,
        "accuracy": float(np.mean([np.mean(outcome.predicted == outcome.truth) for outcome in outcomes])),
        "calibration_error": None if np.isnan(miscalibration) else miscalibration,
        "class_accuracy": {label: float(np.mean(values)) for label, values in by_class.items()},
        "class_deviation": {label: _deviation(values) for label, values in by_class.items()},
    }


def _deviation(values: list[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
