"""What the SVMs share, whatever they predict: the choice of C and of the solver, and the margins."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from bagmix.classify.svm.dual import DualMachines
from bagmix.classify.svm.loss import SquaredLoss
from bagmix.classify.svm.streamed import solve_streamed
from bagmix.classify.svm.vectors import (
    KERNELS,
    MatrixVectors,
    RoundedVectors,
    Vectors,
    feature_count,
    gram_matrix,
    intersection_knots,
    linear_scores,
    row_spans,
    weighted_sums,
)
from bagmix.data.blocks import Block, Matrix
from bagmix.data.inputs import as_matrix
from bagmix.data.labels import encode_groups, folds_within_classes
from bagmix.runtime.memory import require_memory
from bagmix.runtime.progress import progress
from bagmix.runtime.scratch import release_pages
from bagmix.utils import fields
from bagmix.utils.typing import CountsLike, Floats, Integers, Seed
from bagmix.utils.validation import choice

C_GRID = (0.1, 1.0, 10.0, 100.0, 1000.0)
_FOLDS = 3
_TUNING_ROWS = 3000
_ROWS_A_MACHINE = 50  # the Gram matrix serves every machine, where streaming costs more for each
_MOST_GRAM_ROWS = 20_000
_SCORED_TOGETHER = 2048


class Task(Protocol):
    """What the machines should predict."""

    @property
    def strata(self) -> Integers:
        """Each row's kind. The kinds are dealt evenly to the folds."""

    def loss(self, rows: Integers) -> SquaredLoss: ...

    def merit(self, margins: Floats, rows: Integers) -> float:
        """How good these rows' held-out margins are."""


class Machines(BaseEstimator):
    """Linear machines on a kernel's features, over any source of vectors."""

    kernel: str
    random_state: Seed
    coef_: Floats
    intercept_: Floats
    _knots: Floats | None = None
    _parameters: ClassVar = {"kernel": choice(*KERNELS)}
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "C": fields.number(above=0),
        "intercept": fields.array("machines"),
        "coef": fields.floats("machines", "linear features").optional(),
        "knots": fields.floats("knots", "columns").at("_knots").optional(),
    }

    def _fit_machines(
        self,
        vectors: Vectors,
        task: Task,
        groups: ArrayLike | None,
        rng: np.random.Generator,
        C: float | None = None,
        max_gram_rows: int | str = "auto",
        validate: bool = True,
    ) -> tuple[Floats, Integers]:
        """Returns cross-validation's margins, and the rows that they are of."""
        rows, owners = np.arange(vectors.shape[0]), encode_groups(groups, vectors.shape[0])
        loss, minimum = task.loss(rows), self.kernel == "intersection"
        self._knots = knots = intersection_knots(vectors) if minimum else None
        n_machines, n_features = len(loss.targets), feature_count(vectors, knots)
        require_memory(4 * n_machines * n_features, f"{n_machines} SVMs of {n_features:,} weights")
        vectors = vectors if knots is None else RoundedVectors(vectors, knots)
        most = _most_gram_rows(vectors, n_machines, minimum) if max_gram_rows == "auto" else int(max_gram_rows)
        size = min(max(_TUNING_ROWS, 10 * n_machines), most)
        tuning = _even_subset(task.strata, size, rng) if len(rows) > size else rows
        sample = vectors if len(rows) <= most else vectors.take(tuning)
        require_memory(5 * sample.shape[0] ** 2, f"the Gram matrix of {sample.shape[0]:,} rows")
        gram = gram_matrix(sample, minimum)
        spread = _spread(gram)

        folds = folds_within_classes(task.strata[tuning], owners[tuning], _FOLDS, rng)
        if C is not None and not validate:
            folds[:] = -1
        grid = [each / spread for each in C_GRID] if C is None else [C]
        part = gram if len(gram) == len(tuning) else gram[np.ix_(tuning, tuning)]
        self.C_, margins = _cross_validate(part, task, tuning, folds, grid)

        if len(rows) <= most:
            (machines := DualMachines(gram, loss)).solve(self.C_)
            self.coef_, self.intercept_ = weighted_sums(machines.multipliers, vectors, knots), machines.intercepts
        else:
            self.coef_, self.intercept_ = solve_streamed(vectors, knots, loss, self.C_)
        if isinstance(vectors, MatrixVectors) and vectors.origin is not None:
            self.intercept_ = self.intercept_ - np.einsum("kd,d->k", self.coef_, vectors.origin, dtype=np.float64)
        return margins, tuning[folds >= 0]

    def _margins_of(self, vectors: Vectors) -> Floats:
        margins = np.tile(np.asarray(self.intercept_, np.float64), (vectors.shape[0], 1))
        for first in range(0, len(margins), _SCORED_TOGETHER):
            span = slice(first, first + _SCORED_TOGETHER)
            margins[span] += self._products(vectors.take(span))
        return margins

    def _products(self, vectors: Vectors) -> Floats:
        return linear_scores(vectors, self._knots, self.coef_)

    def _check_weights(self, n_columns: int) -> None:
        """That the loaded weights suit vectors of this length."""
        if self._knots is not None:
            rising = self._knots.shape[1] == n_columns and (np.diff(self._knots, axis=0) > 0).all()
            fields.require(rising, "the field knots must rise in each column of the input")
            n_columns *= len(self._knots) - 1
        coef = getattr(self, "coef_", None)
        fields.require(coef is not None and coef.shape[1] == n_columns, "the field coef does not suit the input")


class MatrixMachines(Machines):
    """Those whose vectors are the rows of a matrix."""

    normalize: bool

    def _training_vectors(self, X: CountsLike) -> MatrixVectors:
        matrix = as_matrix(self, X, reset=True)
        return MatrixVectors.normalised(matrix, self.kernel, self.normalize, True, centred=self._is_affine(matrix))

    def _margins(self, X: CountsLike) -> Floats:
        matrix = as_matrix(self, X, reset=False)
        if not self._is_affine(matrix):
            return self._margins_of(MatrixVectors.normalised(matrix, self.kernel, self.normalize))
        coef, margins = np.asarray(self.coef_, np.float64), []
        for span in row_spans(*matrix.shape):
            margins += [np.einsum("nd,kd->nk", batch.values, coef) for batch in Block(matrix)[span].finite_batches()]
            release_pages(matrix)
        return np.concatenate(margins) + self.intercept_

    def _is_affine(self, matrix: Matrix) -> bool:
        """Then the origin does not matter to the SVM, though a far one would cost float32 its digits."""
        return self.kernel == "linear" and not self.normalize and not sparse.issparse(matrix)

    def _check_fields(self) -> None:
        self._check_weights(self.n_features_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self.kernel == "intersection"
        return tags


def _cross_validate(
    gram: Floats, task: Task, rows: Integers, folds: Integers, grid: Sequence[float]
) -> tuple[float, Floats]:
    """The C of most merit, and its margins for the rows that are held out. `grid` rises."""
    loss, held = task.loss(rows), folds >= 0
    trials = [(folds == fold, DualMachines(gram, loss, folds != fold)) for fold in np.unique(folds[held])]
    margins = np.zeros(loss.targets.shape[::-1])
    best = -np.inf, grid[len(grid) // 2], margins[held]
    with progress("Choosing C", len(grid)) as advance:
        for place, C in enumerate(grid if trials else ()):
            for test, machines in trials:
                machines.solve(C)
                margins[test] = machines.margins()[test]
            merit, before = task.merit(margins[held], rows[held]), best[0]
            advance(1)
            if merit >= before:
                best = merit, C, margins[held]
            # A larger C is slower. The smallest can tie by both being too small to learn anything.
            if merit < before or (merit == before and place > 1):
                break
    return best[1:]


def _most_gram_rows(vectors: Vectors, n_machines: int, minimum: bool) -> int:
    """Past these sizes streaming is the quicker, and the Gram matrix would outweigh the vectors themselves."""
    entries = vectors.entries()
    row_size = vectors.shape[1] if entries is None else entries.nnz // vectors.shape[0]
    least = _MOST_GRAM_ROWS if minimum else _TUNING_ROWS  # streaming has many features for each column
    return min(max(least, row_size, _ROWS_A_MACHINE * n_machines), _MOST_GRAM_ROWS)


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
