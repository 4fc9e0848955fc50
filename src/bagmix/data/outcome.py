"""A classifier's results on some test examples."""

from dataclasses import dataclass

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
