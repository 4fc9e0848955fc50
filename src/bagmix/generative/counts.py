"""What the classifiers of word counts share."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from bagmix.data.labels import encode_labels
from bagmix.generative.base import ProbabilisticClassifier, ScoringClassifier
from bagmix.generative.calibration import sharpened
from bagmix.topics.base import TakesCounts
from bagmix.topics.sources import counts_from, per_document
from bagmix.utils.fitting import undone_on_failure


class CountScorer(ScoringClassifier, TakesCounts):
    def fit(self, X: Any, y: Any) -> Self:
        """Fits the model to counts, a row a document, and their labels."""
        with undone_on_failure(self):
            counts = counts_from(self, X, reset=True)
            classes, codes = encode_labels(y, counts.shape[0], "documents")
            self._fit(counts, codes.astype(np.int32), len(classes))
            self.classes_ = classes
            if isinstance(self, ProbabilisticClassifier):
                self._calibrate(counts, codes)
        return self

    def _scores(self, X: Any) -> np.ndarray:
        return per_document(counts_from(self, X, reset=False), self._score_counts)

    def _fit(self, counts: sparse.csr_array, codes: np.ndarray, n_classes: int) -> None:
        raise NotImplementedError

    def _score_counts(self, counts: sparse.csr_array) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's blobs, which are not counts
        return tags


class CountClassifier(CountScorer, ProbabilisticClassifier):
    def _scores_per_row(self, X: Any, sharpness: float = 1.0) -> np.ndarray:
        return per_document(counts_from(self, X, reset=False), partial(self._score_per_word, sharpness))

    def _score_per_word(self, sharpness: float, counts: sparse.csr_array) -> np.ndarray:
        return sharpened(self._score_counts(counts), counts.sum(axis=1, dtype=np.float64), sharpness)
