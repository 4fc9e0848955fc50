"""What every classifier shares: labels and probabilities from a score for each class."""

import warnings
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from bagmix.data.items import take
from bagmix.generative.calibration import held_out_sharpness
from bagmix.runtime.checkpoints import checkpoints_in
from bagmix.utils import fields
from bagmix.utils.validation import check_choice

INVERSE_TEMPERATURE = {"inverse_temperature": fields.number(above=0).at("sharpness_").optional()}
CLASS_PRIOR = {"class_log_prior": fields.array("classes", highest=0)}


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray
    _fields: ClassVar = {**fields.INPUT_COLUMNS, "classes": fields.labels("classes")}

    def predict(self, X: Any) -> np.ndarray:
        """The class of highest score, as one of the user's own labels."""
        check_is_fitted(self)
        return self.classes_[self._scores(X).argmax(axis=1)]

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class or, with two classes, the second's lead over the first."""
        check_is_fitted(self)
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _scores(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")


class ProbabilisticClassifier(ScoringClassifier):
    """Its scores are log-probabilities, up to a constant."""

    calibrate: bool = False
    sharpness_: float | None = None
    _calibration_folds, _enough_held_out = 3, 50
    _fields: ClassVar = INVERSE_TEMPERATURE

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        check_is_fitted(self)
        if self.calibrate and self.sharpness_ is not None:
            scores = self._scores_per_row(X, self.sharpness_)
        else:
            scores = self._scores(X)
        return log_softmax(scores, axis=1) if len(scores) else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability."""
        return np.exp(self.predict_log_proba(X))

    def _scores_per_row(self, X: Any, sharpness: float = 1.0) -> np.ndarray:
        """A model takes an image's patches for independent, so its certainty grows with their number, wrongly."""
        raise NotImplementedError

    def _calibrate(self, items: Any, codes: np.ndarray) -> None:
        """After a fit to `items`, learns how sure it should be from copies that have not seen some of them."""
        self.sharpness_ = None
        if self.calibrate and len(self.classes_) > 1:
            with checkpoints_in(None), warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                scores = partial(self._held_out_scores, items, codes)
                self.sharpness_ = held_out_sharpness(scores, codes, self._calibration_folds, self._enough_held_out)

    def _held_out_scores(self, items: Any, codes: np.ndarray, held: np.ndarray) -> np.ndarray:
        return self._without(items, codes, held)._scores_per_row(take(items, held))

    def _without(self, items: Any, codes: np.ndarray, held: np.ndarray) -> "ProbabilisticClassifier":
        rest = np.setdiff1d(np.arange(len(codes)), held)
        return clone(self).set_params(calibrate=False).fit(take(items, rest), codes[rest])


def log_prior(class_prior: Any, class_counts: np.ndarray) -> np.ndarray:
    if isinstance(class_prior, str):
        check_choice("class_prior", class_prior, ("uniform", "empirical"))
        class_prior = class_counts if class_prior == "empirical" else np.ones(len(class_counts))
    prior = np.asarray(class_prior, np.float64)
    if prior.shape != class_counts.shape or not ((prior > 0) & (prior < np.inf)).all():
        raise ValueError(f"class_prior must hold a positive number for each of the {len(class_counts)} classes")
    return np.log(prior / prior.sum())
