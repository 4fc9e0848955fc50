"""What every classifier shares: labels and probabilities from a score for each class."""

import warnings
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.calibration import held_out_inverse_temperature, tempered
from bagmix.data.labels import encode_groups
from bagmix.data.slicing import Items, take
from bagmix.runtime.checkpoints import checkpoints_in
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers, Labels
from bagmix.utils.validation import POSITIVES, choice

INVERSE_TEMPERATURE = {"inverse_temperature": fields.number(above=0).at("sharpness_").optional()}
CLASS_PRIOR = {"class_log_prior": fields.array("classes", highest=0)}


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    classes_: Labels
    _parameters: ClassVar = {"class_prior": choice("uniform", "empirical") | POSITIVES}
    _fields: ClassVar = {**fields.INPUT_COLUMNS, "classes": fields.labels("classes")}

    def predict(self, X: Items) -> Labels:
        """The class of highest score, as one of the user's own labels.

        Parameters
        ----------
        X : sequence of n_samples bags, or array-like or sparse matrix of shape (n_samples, n_features)
            Examples of the kind that `fit` takes.

        Returns
        -------
        ndarray of shape (n_samples,)
            Entries of `classes_`.
        """
        check_is_fitted(self)
        return self.classes_[self._deciding_scores(X).argmax(axis=1)]

    def decision_function(self, X: Items) -> Floats:
        """A score for each class or, with two classes, the second's lead over the first.

        Parameters
        ----------
        X : sequence of n_samples bags, or array-like or sparse matrix of shape (n_samples, n_features)
            Examples of the kind that `fit` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            Columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _scores(self, X: Items) -> Floats:
        raise NotImplementedError

    def _deciding_scores(self, X: Items) -> Floats:
        """Scores of which only the highest need be right."""
        return self._scores(X)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        return n_classes

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")


class ProbabilisticClassifier(ScoringClassifier):
    """Its scores are log-probabilities, up to a constant."""

    calibrate: bool = False
    sharpness_: float | None = None  # the inverse temperature
    _calibration_folds, _enough_held_out = 3, 50
    _fields: ClassVar = INVERSE_TEMPERATURE

    def predict_log_proba(self, X: Items) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : sequence of n_samples bags, or array-like or sparse matrix of shape (n_samples, n_features)
            Examples of the kind that `fit` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        check_is_fitted(self)
        if self.calibrate and self.sharpness_ is not None:
            scores = tempered(*self._scores_and_lengths(X), self.sharpness_)
        else:
            scores = self._scores(X)
        return log_softmax(scores, axis=1) if len(scores) else scores

    def predict_proba(self, X: Items) -> Floats:
        """Each class's probability.

        Parameters
        ----------
        X : sequence of n_samples bags, or array-like or sparse matrix of shape (n_samples, n_features)
            Examples of the kind that `fit` takes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def _scores_and_lengths(self, X: Items) -> tuple[Floats, Floats]:
        """The scores, and each example's number of rows or words."""
        raise NotImplementedError

    def _calibrate(self, items: Items, codes: Integers, groups: ArrayLike | None) -> None:
        """After a fit to `items`, learns the temperature from copies of the model that have not seen some of them."""
        self.sharpness_ = None
        if self.calibrate and len(self.classes_) > 1:
            with checkpoints_in(None), warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                scores = partial(self._held_out_scores, items, codes)
                self.sharpness_ = held_out_inverse_temperature(
                    scores, codes, encode_groups(groups, len(codes)), self._calibration_folds, self._enough_held_out
                )

    def _held_out_scores(self, items: Items, codes: Integers, held: Integers) -> Floats:
        return tempered(*self._without(items, codes, held)._scores_and_lengths(take(items, held)), 1.0)

    def _without(self, items: Items, codes: Integers, held: Integers) -> "ProbabilisticClassifier":
        rest = np.setdiff1d(np.arange(len(codes)), held)
        return clone(self).set_params(calibrate=False).fit(take(items, rest), codes[rest])


def log_prior(class_prior: str | ArrayLike, class_counts: Integers) -> Floats:
    if isinstance(class_prior, str):
        class_prior = class_counts if class_prior == "empirical" else np.ones(len(class_counts))
    prior = np.asarray(class_prior, np.float64)
    if prior.shape != class_counts.shape:
        raise ValueError(f"class_prior must hold a positive number for each of the {len(class_counts)} classes")
    return np.log(prior / prior.sum())
