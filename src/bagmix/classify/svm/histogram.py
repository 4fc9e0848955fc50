"""Support vector machines for histograms and other encodings."""

import warnings
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import softmax
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.base import INVERSE_TEMPERATURE, ScoringClassifier
from bagmix.classify.calibration import fit_inverse_temperature
from bagmix.classify.svm.dual import C_GRID, cross_validate, for_all_classes, solve_dual
from bagmix.classify.svm.linear import solve_linear
from bagmix.classify.svm.vectors import (
    KERNELS,
    MatrixVectors,
    Vectors,
    gram_matrix,
    intersection_knots,
    intersections,
    linear_scores,
    weighted_sums,
)
from bagmix.data.blocks import Block, Matrix
from bagmix.data.inputs import as_matrix
from bagmix.data.labels import encode_labels
from bagmix.data.spread import ColumnSpread
from bagmix.runtime.memory import require_memory
from bagmix.runtime.pairwise import add_pairwise
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import CountsLike, Floats, Integers, Labels, Seed
from bagmix.utils.validation import NONE, POSITIVE, check_parameters, choice, whole_number

_TUNING_ROWS = 3000
_EXACT_INTERSECTION_ROWS = 10_000  # more, since the linear solver can only approximate that kernel
_ROWS_A_CLASS = 50  # the Gram matrix serves every class, where the linear solver reads the rows again for each
_MOST_GRAM_ROWS = 25_000
_SCORED_TOGETHER = 2048


class VectorSVM(ScoringClassifier):
    """One SVM a class, against the rest, over any source of vectors."""

    kernel: str
    C: float | None
    calibrate: bool
    max_gram_rows: int | str
    random_state: Seed
    # With the exact intersection kernel there are support vectors and dual_coef_, and otherwise coef_.
    coef_: Floats | None
    dual_coef_: Floats | None
    _support: Vectors | None
    _knots: Floats | None
    _parameters: ClassVar = {
        "kernel": choice(*KERNELS),
        "C": POSITIVE | NONE,
        "max_gram_rows": whole_number(2) | choice("auto"),
    }
    _fields: ClassVar = {
        **INVERSE_TEMPERATURE,
        "C": fields.number(above=0),
        "intercept": fields.array("machines"),
        "coef": fields.floats("machines", "linear features").optional(),
        "dual_coef": fields.array("machines", "support vectors", empty=True).optional(),
        "knots": fields.floats("knots", "columns").at("_knots").optional(),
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

    def _fit_vectors(self, vectors: Vectors, classes: Labels, codes: Integers, rng: np.random.Generator) -> None:
        minimum, most = self.kernel == "intersection", self._most_gram_rows(vectors, len(classes))
        whole = len(codes) <= most
        tuning: Integers = np.arange(len(codes))
        if len(codes) > (size := min(max(_TUNING_ROWS, 10 * len(classes)), most)):
            tuning = _even_subset(codes, size, rng)
        sample = vectors if whole else vectors.take(tuning)
        require_memory(5 * sample.shape[0] ** 2, f"the Gram matrix of {sample.shape[0]:,} rows")
        gram = gram_matrix(sample, minimum)
        spread = _spread(gram)
        self.C_ = self.C
        if self.C is None or self.calibrate:
            grid = [C / spread for C in C_GRID] if self.C is None else [self.C]
            part = gram if len(gram) == len(tuning) else gram[np.ix_(tuning, tuning)]
            self.C_, scores, truth = cross_validate(part, codes[tuning], len(classes), grid, rng)
            self.sharpness_ = fit_inverse_temperature(scores, truth)
            if self.calibrate and len(classes) * (scores.argmax(axis=1) == truth).sum() < len(truth):
                warnings.warn(
                    "the SVM did worse than chance in cross-validation, so its confidence means little; "
                    "more examples or fewer components may help",
                    stacklevel=3,
                )
        assert self.C_ is not None

        self.coef_ = self.dual_coef_ = self._support = self._knots = None
        if not whole:
            self._knots = intersection_knots(sample) if minimum else None
            self.coef_, self.intercept_ = solve_linear(vectors, sample, self._knots, codes, self.C_, spread, rng)
        else:
            multipliers, self.intercept_ = solve_dual(gram, codes, len(classes), self.C_)
            if minimum:
                used = np.flatnonzero(multipliers.any(axis=0))
                self.dual_coef_, self._support = multipliers[:, used], vectors.take(used)
            else:
                self.coef_ = weighted_sums(multipliers, vectors)
        self.classes_ = classes

    def _most_gram_rows(self, vectors: Vectors, n_classes: int) -> int:
        if self.max_gram_rows != "auto":
            return int(self.max_gram_rows)
        # Past these sizes the linear solver is the quicker, and the Gram matrix would outweigh the vectors themselves.
        entries = vectors.entries()
        row_size = vectors.shape[1] if entries is None else entries.nnz // vectors.shape[0]
        least = _EXACT_INTERSECTION_ROWS if self.kernel == "intersection" else _TUNING_ROWS
        return min(max(least, row_size, _ROWS_A_CLASS * n_classes), _MOST_GRAM_ROWS)

    def _score_vectors(self, vectors: Vectors) -> Floats:
        margins = np.tile(np.asarray(self.intercept_, np.float64), (vectors.shape[0], 1))
        for first in range(0, len(margins), _SCORED_TOGETHER):
            span = slice(first, first + _SCORED_TOGETHER)
            if self._support is not None and self.dual_coef_ is not None:
                add_pairwise(margins[span], intersections(vectors.take(span), self._support), self.dual_coef_)
            elif self.coef_ is not None:
                margins[span] += linear_scores(vectors.take(span), self._knots, self.coef_)
        return for_all_classes(margins)

    def _check_machines(self, n_columns: int) -> None:
        """That the loaded fields make one SVM for each class, on vectors of this length."""
        for name in ("coef_", "dual_coef_", "_support", "_knots"):
            setattr(self, name, getattr(self, name, None))
        fields.require(getattr(self, "sharpness_", 1) is not None, "the field inverse_temperature (sharpness_) is null")
        n_machines = 1 if len(self.classes_) == 2 else len(self.classes_)
        fields.require(len(self.intercept_) == n_machines, "the fields intercept and classes disagree")
        if self._support is not None and self.dual_coef_ is not None:
            fits = self._support.shape == (self.dual_coef_.shape[1], n_columns)
            fields.require(fits, "the fields support_vectors and dual_coef do not suit the input")
            return
        if self._knots is not None:
            rising = self._knots.shape[1] == n_columns and (np.diff(self._knots, axis=0) > 0).all()
            fields.require(rising, "the field knots must rise in each column of the input")
            n_columns *= len(self._knots) - 1
        fields.require(
            self.coef_ is not None and self.coef_.shape[1] == n_columns, "the field coef does not suit the input"
        )


class HistogramSVM(VectorSVM):
    """One-against-the-rest SVMs on dense or sparse rows.

    Parameters
    ----------
    kernel : {"linear", "hellinger", "intersection"}, default="linear"
        Hellinger's is the linear kernel on signed square roots. The intersection refuses negative values.
    C : float, default=None
        The cost of missing the margin. By default it is chosen by three-fold cross-validation on the training rows,
        from 0.1 to 1000 over their mean squared distance from their mean.
    normalize : bool, default=True
        Scale each row to unit length for the linear kernel, and to unit sum for the others.
    calibrate : bool, default=False
        Offer `predict_proba`, calibrated on the cross-validation's held-out scores. It changes no label.
    max_gram_rows : int or "auto", default="auto"
        With more rows than this, no Gram matrix of them all is made, and a linear solver takes over. The intersection
        kernel is then approximated by eight features a column. "auto" is 3,000, or 10,000 for the intersection; it
        rises to the entries of a row or 50 times the classes, as far as 25,000.
    random_state : int, Generator or RandomState, default=0
        Seeds every random choice. Give an int for the same result each time.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    C_ : float
        The C that was used.
    coef_ : ndarray of shape (n_machines, n_weights) or None
        The weights on the normalised vectors. There is a machine for each class, or one for two classes. None with the
        exact intersection kernel.
    intercept_ : ndarray of shape (n_machines,)
        Each machine's offset.
    sharpness_ : float
        The inverse temperature of calibration. It is there only after cross-validation: with `calibrate`, or with no
        `C`.
    dual_coef_ : ndarray of shape (n_machines, n_support_vectors) or None
        The support vectors' signed multipliers, which the exact intersection kernel has in place of `coef_`.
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
        calibrate: bool = False,
        max_gram_rows: int | str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.normalize = normalize
        self.calibrate = calibrate
        self.max_gram_rows = max_gram_rows
        self.random_state = random_state

    def fit(self, X: CountsLike, y: ArrayLike) -> Self:
        """Chooses C, and trains an SVM for each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            A vector for each example.
        y : array-like of shape (n_samples,)
            Each vector's label.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_parameters(self)
        with undone_on_failure(self):
            matrix, origin = self._centred(as_matrix(self, X, reset=True))
            vectors = MatrixVectors.normalised(matrix, self.kernel, self.normalize, training=True)
            self._fit_vectors(vectors, *encode_labels(y, vectors.shape[0], "rows"), seeded(self.random_state))
            if origin is not None and self.coef_ is not None:
                self.intercept_ = self.intercept_ - np.einsum("kd,d->k", self.coef_, origin)
        return self

    def _scores(self, X: CountsLike) -> Floats:
        matrix = as_matrix(self, X, reset=False)
        if not self._is_affine(matrix):
            return self._score_vectors(MatrixVectors.normalised(matrix, self.kernel, self.normalize))
        coef = np.asarray(self.coef_, np.float64)
        margins = [np.einsum("nd,kd->nk", batch.values, coef) for batch in Block(matrix).finite_batches()]
        return for_all_classes(np.concatenate(margins) + self.intercept_)

    def _is_affine(self, matrix: Matrix) -> bool:
        """Then the origin does not matter to the SVM, though a far one would cost float32 its digits."""
        return self.kernel == "linear" and not self.normalize and not sparse.issparse(matrix)

    def _centred(self, matrix: Matrix) -> tuple[Matrix, Floats | None]:
        if not self._is_affine(matrix):
            return matrix, None
        Block(matrix).check_finite()
        origin = ColumnSpread.of(matrix).medians
        return np.subtract(matrix, origin, out=np.empty(matrix.shape, np.float32)), origin

    def _check_fields(self) -> None:
        self._check_machines(self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self.kernel == "intersection"
        tags.classifier_tags.poor_score = self.normalize  # two columns keep only their direction
        return tags


def _spread(gram: Floats) -> float:
    """The rows' mean squared distance from their mean. What they share goes into the intercept, so it sets no scale."""
    sizes = gram.diagonal()
    inliers = np.flatnonzero(sizes <= 1000 * np.quantile(sizes, 0.95, method="lower"))
    if len(inliers) < len(sizes) and sizes[inliers].any():  # a few extreme rows must not set it either
        gram = gram[np.ix_(inliers, inliers)]
    size = float(gram.diagonal().mean(dtype=np.float64))
    # Float32 products cannot resolve a spread much under 0.0001 of the rows' size.
    return max(size - float(gram.mean(dtype=np.float64)), 1e-4 * size) or 1.0


def _even_subset(codes: Integers, size: int, rng: np.random.Generator) -> Integers:
    each = max(3, size // (codes.max() + 1))
    return np.sort(np.concatenate([rng.permutation(np.flatnonzero(codes == code))[:each] for code in np.unique(codes)]))
