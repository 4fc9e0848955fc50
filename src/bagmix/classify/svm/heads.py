"""The SVM for targets other than one class: a number, or several tags."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.calibration import fit_sigmoid
from bagmix.classify.svm.loss import SquaredLoss
from bagmix.classify.svm.machines import MatrixMachines
from bagmix.data.labels import balancing_weights
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import CountsLike, Floats, Integers, Seed
from bagmix.utils.validation import check_parameters


@dataclass
class _Numbers:
    values: Floats  # of unit variance

    @property
    def strata(self) -> Integers:
        return np.zeros(len(self.values), np.intp)

    def loss(self, rows: Integers) -> SquaredLoss:
        return SquaredLoss(self.values[None, rows], np.ones((1, len(rows))), has_hinge=False)

    def merit(self, margins: Floats, rows: Integers) -> float:
        return -round(float(np.mean((margins[:, 0] - self.values[rows]) ** 2)), 4)


@dataclass
class _Tags:
    present: NDArray[np.bool_]  # [tags, rows]

    @property
    def strata(self) -> Integers:
        return np.zeros(self.present.shape[1], np.intp)

    def loss(self, rows: Integers) -> SquaredLoss:
        present = self.present[:, rows]
        return SquaredLoss(2.0 * present - 1, np.array([balancing_weights(tag) for tag in present]))

    def sigmoids(self, margins: Floats, rows: Integers) -> Floats:
        """The tags' slopes, and their offsets."""
        return np.array([fit_sigmoid(*each) for each in zip(margins.T, self.present[:, rows], strict=True)]).T

    def merit(self, margins: Floats, rows: Integers) -> float:
        """Minus the Brier score, with each tag's as a share of its variance."""
        (slopes, offsets), truth = self.sigmoids(margins, rows), self.present[:, rows].T
        errors = ((expit(slopes * margins + offsets) - truth) ** 2).mean(axis=0)
        return -round(float(np.mean(errors / (truth.var(axis=0) + 1 / len(rows)))), 3)


class _Head(MatrixMachines):
    def __init__(self, kernel: str = "linear", *, normalize: bool = True, random_state: Seed = 0) -> None:
        self.kernel = kernel
        self.normalize = normalize
        self.random_state = random_state

    def _checked_targets(self, y: ArrayLike | None, count: int) -> Floats:
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        targets = check_array(y, accept_sparse=True, dtype=np.float64, ensure_2d=False, input_name="y")
        if targets.shape[0] != count:
            raise ValueError(f"there are {count} rows but {targets.shape[0]} targets")
        return targets.toarray() if sparse.issparse(targets) else targets


class SVMRegressor(RegressorMixin, _Head):
    """A least-squares SVM, which predicts a number. Cross-validation chooses C, whatever the number's unit.

    Parameters
    ----------
    kernel, normalize, random_state
        As for `HistogramSVM`.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_weights)
        The weights on the normalised vectors, in the number's unit.
    intercept_ : ndarray of shape (1,)
        The offset.
    C_ : float
        The C that was used.
    """

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`y` has a number for each row. Cross-validation holds out the rows of one of the `groups` together."""
        check_parameters(self)
        with undone_on_failure(self):
            vectors = self._training_vectors(X)
            values = column_or_1d(self._checked_targets(y, vectors.shape[0]), warn=True)
            mean, unit = values.mean(), values.std() or 1.0
            self._fit_machines(vectors, _Numbers((values - mean) / unit), groups, seeded(self.random_state))
            self.coef_, self.intercept_ = unit * self.coef_.astype(np.float64), unit * self.intercept_ + mean
        return self

    def predict(self, X: CountsLike) -> Floats:
        """Each row's number."""
        check_is_fitted(self)
        return self._margins(X)[:, 0]

    def _check_fields(self) -> None:
        fields.require(len(self.intercept_) == 1, "the field intercept must hold one number")
        super()._check_fields()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.normalize  # the rows keep only their direction
        return tags


class SVMTagger(ClassifierMixin, _Head):
    """An SVM for each tag, in which the rows with the tag weigh as much as those without.

    Cross-validation chooses one C, and calibrates each tag's probability. A margin of 0 is a probability of one half.

    Parameters
    ----------
    kernel, normalize, random_state
        As for `HistogramSVM`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The tags' numbers.
    coef_ : ndarray of shape (n_tags, n_weights)
        The weights on the normalised vectors.
    intercept_ : ndarray of shape (n_tags,)
        Each machine's offset.
    slopes_ : ndarray of shape (n_tags,)
        Each tag's log-odds for a unit of margin.
    C_ : float
        The C that was used.
    """

    _fields: ClassVar = {"classes": fields.labels("machines"), "slopes": fields.array("machines", lowest=0)}

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`y` is [rows, tags], of 0 and 1. Cross-validation holds out the rows of one of the `groups` together."""
        check_parameters(self)
        with undone_on_failure(self):
            vectors = self._training_vectors(X)
            indicators = self._checked_targets(y, vectors.shape[0])
            if indicators.ndim != 2 or not np.isin(indicators, (0, 1)).all():
                raise ValueError("y must be a matrix of 0 and 1, with a row for each example and a column for each tag")
            task = _Tags(indicators.T > 0)
            held_out = self._fit_machines(vectors, task, groups, seeded(self.random_state))
            self.slopes_, offsets = task.sigmoids(*held_out)
            self.intercept_ = self.intercept_ + offsets / self.slopes_
            self.classes_ = np.arange(indicators.shape[1])
        return self

    def decision_function(self, X: CountsLike) -> Floats:
        """[rows, tags] margins."""
        check_is_fitted(self)
        return self._margins(X)

    def predict_proba(self, X: CountsLike) -> Floats:
        """[rows, tags] probabilities that a row has a tag."""
        return expit(self.decision_function(X) * self.slopes_)

    def predict(self, X: CountsLike) -> Integers:
        """[rows, tags], with 1 where a tag is likelier than not."""
        return (self.decision_function(X) > 0).astype(int)
