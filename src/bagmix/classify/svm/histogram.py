"""Support vector machines for histograms and other encodings."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.base import INVERSE_TEMPERATURE, ScoringClassifier
from bagmix.classify.calibration import fit_inverse_temperature, size_offsets
from bagmix.classify.svm.loss import SquaredLoss
from bagmix.classify.svm.machines import Machines, MatrixMachines
from bagmix.classify.svm.vectors import MatrixVectors, Vectors, intersections
from bagmix.data.labels import balancing_weights, encode_groups, encode_labels
from bagmix.runtime.pairwise import inner_products
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import CountsLike, Floats, Integers, Labels, Seed
from bagmix.utils.validation import NONE, POSITIVE, Rule, check_parameters, choice, whole_number

_CLASS_COSTS = Rule(
    wanted="a dict of positive numbers",
    test=lambda costs: isinstance(costs, dict) and all(map(POSITIVE.allows, costs.values())),
)


@dataclass
class _Classes:
    """There is a machine for each class, or for the second of two."""

    strata: Integers
    n_classes: int
    is_balanced: bool
    class_costs: Floats

    def weights(self, rows: Integers) -> Floats:
        return balancing_weights(self.strata[rows]) if self.is_balanced else self.class_costs[self.strata[rows]]

    def loss(self, rows: Integers) -> SquaredLoss:
        is_member = self.strata[rows] == np.arange(int(self.n_classes == 2), self.n_classes)[:, None]
        return SquaredLoss(np.where(is_member, 1.0, -1.0), self.weights(rows)[None])

    def offsets(self, margins: Floats, rows: Integers) -> Floats:
        """What to add to the classes' scores."""
        return self.is_balanced * size_offsets(for_all_classes(margins), self.strata[rows])

    def merit(self, margins: Floats, rows: Integers) -> float:
        """The mean accuracy over the classes."""
        is_right = (for_all_classes(margins) + self.offsets(margins, rows)).argmax(axis=1) == self.strata[rows]
        return round(float(np.average(is_right, weights=balancing_weights(self.strata[rows]))), 9)


def for_all_classes(margins: Floats) -> Floats:
    return np.hstack([-margins / 2, margins / 2]) if margins.shape[1] == 1 else margins


class VectorSVM(ScoringClassifier, Machines):
    """One SVM a class, against the rest, over any source of vectors."""

    C: float | None
    class_weight: str | dict[Hashable, float] | None
    calibrate: bool
    max_gram_rows: int | str
    # Files of formats 1 and 2 may have these two in place of coef_, for the intersection kernel.
    dual_coef_: Floats | None = None
    _support: Vectors | None = None
    _parameters: ClassVar = {
        "C": POSITIVE | NONE,
        "class_weight": choice("balanced") | _CLASS_COSTS | NONE,
        "max_gram_rows": whole_number(2) | choice("auto"),
    }
    _fields: ClassVar = {
        **INVERSE_TEMPERATURE,
        "dual_coef": fields.array("machines", "support vectors", empty=True).optional(),
    }

    @available_if(lambda self: self.calibrate)
    def predict_proba(self, X: CountsLike) -> Floats:
        """A softmax of the scores, at the temperature that cross-validation found. It needs `calibrate`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Vectors or counts, as for `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        check_is_fitted(self, "sharpness_")
        return softmax(self.sharpness_ * self._scores(X), axis=1)

    def _fit_vectors(
        self, vectors: Vectors, classes: Labels, codes: Integers, groups: ArrayLike | None, rng: np.random.Generator
    ) -> None:
        given = self.class_weight if isinstance(self.class_weight, dict) else None
        costs = compute_class_weight(given, classes=classes, y=classes)
        task = _Classes(codes, len(classes), self.class_weight == "balanced", costs)
        validate = self.C is None or self.calibrate or task.is_balanced
        margins, held = self._fit_machines(vectors, task, groups, rng, self.C, self.max_gram_rows, validate)
        offsets = task.offsets(margins, held)
        self.intercept_ = self.intercept_ + (np.diff(offsets) if len(classes) == 2 else offsets)
        scores, weights = for_all_classes(margins) + offsets, task.weights(held)
        weights = weights * len(held) / (weights.sum() or 1)
        if validate:
            self.sharpness_ = fit_inverse_temperature(
                scores, codes[held], encode_groups(groups, len(codes))[held], weights
            )
        if self.calibrate and len(classes) * weights[scores.argmax(axis=1) == codes[held]].sum() < len(held) - 1e-6:
            warnings.warn(
                "the SVM did worse than chance in cross-validation, so its confidence means little; "
                "more examples or fewer components may help",
                stacklevel=3,
            )
        self.classes_, self.dual_coef_, self._support = classes, None, None

    def _products(self, vectors: Vectors) -> Floats:
        if self._support is None or self.dual_coef_ is None:
            return super()._products(vectors)
        return inner_products(intersections(vectors, self._support), self.dual_coef_, np.float64)

    def _check_weights(self, n_columns: int) -> None:
        fields.require(getattr(self, "sharpness_", 1) is not None, "the field inverse_temperature (sharpness_) is null")
        n_machines = 1 if len(self.classes_) == 2 else len(self.classes_)
        fields.require(len(self.intercept_) == n_machines, "the fields intercept and classes disagree")
        if self._support is None or self.dual_coef_ is None:
            super()._check_weights(n_columns)
        else:
            fits = self._support.shape == (self.dual_coef_.shape[1], n_columns)
            fields.require(fits, "the fields support_vectors and dual_coef do not suit the input")


class HistogramSVM(VectorSVM, MatrixMachines):
    """One-against-the-rest SVMs with the squared hinge loss, on dense or sparse rows.

    Parameters
    ----------
    kernel : {"linear", "hellinger", "intersection"}, default="linear"
        Hellinger's is the linear kernel on signed square roots. The intersection refuses negative values. It
        works on 16 features a column, or 8 for very long vectors, so that the model keeps no training row.
    C : float, default=None
        The cost of missing the margin. By default it is chosen by three-fold cross-validation on the training rows,
        from 0.1 to 1000 over their mean squared distance from their mean.
    normalize : bool, default=True
        Scale each row to unit length for the linear kernel, and to unit sum for the others.
    class_weight : "balanced" or dict, default=None
        With "balanced", every class weighs the same in the loss and in calibration, however few its examples. A dict
        gives each label's weight.
    calibrate : bool, default=False
        Offer `predict_proba`, calibrated on the cross-validation's held-out scores. It changes no label.
    max_gram_rows : int or "auto", default="auto"
        With more rows than this, no Gram matrix of them all is made, and the same loss is minimised by streaming the
        rows, which may be a memory map. "auto" is 20,000 for the intersection. Otherwise it is 3,000, and rises to the
        entries of a row or 50 times the classes, as far as 20,000.
    random_state : int, Generator or RandomState, default=0
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    C_ : float
        The C that was used.
    coef_ : ndarray of shape (n_machines, n_weights)
        The weights on the normalised vectors, or on the intersection kernel's features. There is a machine for each
        class, or one for two classes.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's offset.
    sharpness_ : float
        The inverse temperature of calibration. It is there only after cross-validation: with `calibrate`, or with no
        `C`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.HistogramSVM("hellinger", C=10).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _fields: ClassVar = {"support_vectors": fields.record(MatrixVectors).at("_support").optional()}

    def __init__(
        self,
        kernel: str = "linear",
        C: float | None = None,
        *,
        normalize: bool = True,
        class_weight: str | dict[Hashable, float] | None = None,
        calibrate: bool = False,
        max_gram_rows: int | str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.normalize = normalize
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.max_gram_rows = max_gram_rows
        self.random_state = random_state

    def fit(self, X: CountsLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Chooses C, and trains an SVM for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            A vector for each example.
        y : array-like of shape (n_samples,)
            Each vector's label.
        groups : array-like of shape (n_samples,), default=None
            Where each came from, such as its patient. Cross-validation holds out a group whole.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self):
            vectors = self._training_vectors(X)
            self._fit_vectors(vectors, *encode_labels(y, vectors.shape[0], "rows"), groups, seeded(self.random_state))
        return self

    def _scores(self, X: CountsLike) -> Floats:
        return for_all_classes(self._margins(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.normalize  # two columns keep only their direction
        return tags
