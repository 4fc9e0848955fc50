"""scikit-learn's k-means."""

import warnings
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bagmix.compat.base import Stop, checked_by_sklearn, on_kernels, original_of, result_type
from bagmix.data.blocks import Block, Matrix
from bagmix.data.forms import in_best_form, is_sparse
from bagmix.data.inputs import as_rows
from bagmix.data.source import Source
from bagmix.mixture import kmeans
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import MixtureFit, Update
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.runtime.parallel import on_spans
from bagmix.runtime.watched import Watched
from bagmix.utils.fitting import draw_seed, undone_on_failure
from bagmix.utils.typing import Floats, Integers, RowsLike

_ROUNDING = 1e-14  # of the columns' variance: the squared shift of one coordinate of a centre whose rows stay the same
_FLOAT32_SHIFT = 1e-11  # squared, as a share of a usual row's squared distance
_RANDOM_TRIES = 10


@dataclass
class _UntilStill(Update[Centres]):
    """`tol` bounds the sum of the centres' squared shifts, as a fraction of the columns' mean variance."""

    verbose: bool = False
    variance: float | None = None

    def step(self, model: Centres, statistics: MixtureStatistics, guard: Guard) -> tuple[Centres, float]:
        if self.variance is None:  # any pass's statistics give it, so it needs no pass of its own
            whole = statistics._moments()[0].pooled(np.zeros(len(model.means), np.intp))
            self.variance = max(float(whole.variances.mean()), 0)
        return super().step(model, statistics, guard)

    def has_converged(self, before: MixtureFit[Centres], after: MixtureFit[Centres], tol: float) -> bool:
        shift = float(((after.model.means - before.model.means) ** 2).sum())
        rounding, tolerance = ((self.variance or 0) * each for each in (_ROUNDING * after.model.means.size, tol))
        if self.verbose:
            _print_pass(after, shift, rounding, tolerance)
        return shift <= max(rounding, tolerance)


def _print_pass(fit: MixtureFit[Centres], shift: float, rounding: float, tolerance: float) -> None:
    """In scikit-learn's words, which programs look for."""
    number = fit.n_iter - 1
    if not number:
        print("Initialization complete")
    print(f"Iteration {number}, inertia {-fit.score * np.asarray(fit.counts).sum()}.")
    if shift <= rounding:
        print(f"Converged at iteration {number}: strict convergence.")
    elif shift <= tolerance:
        print(f"Converged at iteration {number}: center shift {shift} within tolerance {tolerance}.")


class KMeans(cluster.KMeans):
    """`sklearn.cluster.KMeans`, on bagmix's kernels.

    Examples
    --------
    >>> from scipy import sparse
    >>> from bagmix.compat import KMeans
    >>> X = sparse.csr_array([[1.0, 0, 0], [2, 0, 0], [0, 0, 8], [0, 0, 9]])
    >>> round(KMeans(2, n_init="auto", random_state=0).fit(X).inertia_, 2)
    1.0
    """

    cluster_centers_ = Watched()

    @on_kernels
    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Runs Lloyd's algorithm from each of `n_init` starts, and keeps the fit of least inertia."""
        checked_by_sklearn(self)
        with undone_on_failure(self):
            rows = in_best_form(as_rows(self, X, sample_weight, reset=True), unit_length=False)
            probe = checked_by_sklearn(self, np.zeros((min(len(rows), self.n_clusters), 1)), sample_weight=Stop())
            self.__dict__.update((name, value) for name, value in vars(probe).items() if name.startswith("_"))
            fit = _Fit(self)._fit(rows, self.tol, update=_UntilStill(verbose=bool(self.verbose)))
            is_empty = (fit.counts == 0) & isinstance(self.init, str)  # these come last, so that labels have no gaps
            self.cluster_centers_ = fit.model.means[np.argsort(is_empty, kind="stable")].astype(result_type(X))
            self.n_iter_ = fit.n_iter
            self._n_features_out = self.n_clusters  # as `ClassNamePrefixFeaturesOutMixin` asks
            assigned = rows.sum(partial(_assigned, self._scorer(), result_type(X)))
            self.labels_, self.inertia_ = np.concatenate(assigned.labels), assigned.inertia
            self.cluster_centers_ = self.cluster_centers_ + assigned.rounding().astype(result_type(X))
        if (found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            message = f"Number of distinct clusters ({found}) found smaller than n_clusters ({self.n_clusters})."
            warnings.warn(f"{message} Possibly due to duplicate points in X.", ConvergenceWarning, stacklevel=3)
        return self

    @on_kernels
    def fit_transform(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Floats:
        """`fit`, then the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight)._distances(X)

    @on_kernels
    def predict(self, X: RowsLike) -> Integers:
        """Each row's nearest centre."""
        scorer = self._scorer()
        return self._rows(X).map(scorer.best)

    @on_kernels
    def transform(self, X: RowsLike) -> Floats:
        """The distance from each row to each centre."""
        return self._distances(X)

    @on_kernels
    def score(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of the rows."""
        scorer, rows = self._scorer(), self._rows(X, sample_weight)
        return -rows.sum(partial(_assigned, scorer, result_type(X))).inertia

    def _distances(self, X: RowsLike) -> Floats:
        scorer, rows = self._scorer(), self._rows(X)
        return rows.map(partial(kmeans.distances_to_centres, scorer, dtype=result_type(X)))

    def _rows(self, X: RowsLike, sample_weight: ArrayLike | None = None) -> Source:
        rows = as_rows(self, X, sample_weight, reset=False)
        return in_best_form(rows, unit_length=False) if is_sparse(rows) else rows

    def _scorer(self) -> Scorer[Centres]:
        if "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        return scorer_of(self, ["cluster_centers_"], Centres.checked, exact=False)


@dataclass
class _Assigned:
    """Rows under their nearest centres."""

    labels: list[Integers]
    inertia: float
    weights: Floats  # of each cluster
    offsets: Floats  # the sum of its rows' offsets from its centre, where that was measured in float64

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, vars(self).values(), vars(other).values()))

    def rounding(self) -> Floats:
        """What float32's sums have left between each centre and its rows' mean, if nothing else lies between them."""
        shifts = self.offsets / np.maximum(self.weights, 1e-300)[:, None]
        return shifts * ((shifts**2).sum(axis=1, keepdims=True) * self.weights.sum() < _FLOAT32_SHIFT * self.inertia)


def _assigned(scorer: Scorer[Centres], dtype: type, rows: Block) -> _Assigned:
    (labels, score), centres, weights = scorer.best_and_total(rows), scorer.model.means, rows.weights_or_ones()
    totals = np.bincount(labels, weights, len(centres)).astype(np.float64)
    assigned = _Assigned([labels], abs(score), totals, np.zeros(centres.shape))
    if dtype is np.float32 or sparse.issparse(rows.values):  # sparse rows are worked in float64 throughout
        return assigned

    def measured(span: slice) -> tuple[float, Integers, Floats]:
        offsets = rows.values[span] - centres[labels[span]]
        used, places = np.unique(labels[span], return_inverse=True)
        members = sparse.csc_array((weights[span], places, np.arange(len(places) + 1)))
        return float((np.einsum("nd,nd->n", offsets, offsets) * weights[span]).sum()), used, members @ offsets

    assigned.inertia = 0.0
    for inertia, used, sums in on_spans(measured, rows.values.shape):
        assigned.inertia += inertia
        assigned.offsets[used] += sums
    return assigned


class _Fit(kmeans.KMeans):
    """bagmix's k-means, with scikit-learn's starts. It makes one fit, and is then thrown away."""

    metric = "euclidean"

    def __init__(self, owner: KMeans) -> None:
        self.__dict__.update(vars(owner))
        self.is_given = not (isinstance(self.init, str) or callable(self.init))
        self.exact = self.is_given  # so that the iterations are scikit-learn's own

    def _n_tries(self) -> int:
        if self.n_init == "auto":
            return 1 if self.is_given or self.init == "k-means++" else _RANDOM_TRIES
        return 1 if self.is_given else int(self.n_init)

    def _given_start(self, seeding: Seeding[Centres]) -> MixtureFit[Centres] | None:
        return super()._given_start(seeding) if self.is_given else None

    def _check_start(self, means: ArrayLike, rows: Source) -> None:
        if np.shape(means) != (shape := (self.n_clusters, rows.n_columns)):  # scikit-learn says what is wrong
            original_of(KMeans)(self.n_clusters, init=np.asarray(means), n_init=1).fit(np.zeros(shape))

    def _found_start(self, seeding: Seeding[Centres]) -> MixtureFit[Centres]:
        if self.init == "k-means++":
            return seeding.winner()
        rows = seeding.sample.rows
        return self._begun_at(self._plain_start(rows.values, rows.weights_or_ones(), seeding.rng), seeding)

    def _plain_start(self, rows: Matrix, weights: Floats, rng: np.random.Generator) -> Centres:
        centres, count = self.init, self.n_clusters
        if callable(centres):
            centres = centres(rows, count, random_state=check_random_state(draw_seed(rng)))
        else:
            centres = rows[rng.choice(len(weights), count, replace=False, p=weights / weights.sum())]
        centres = centres.toarray() if sparse.issparse(centres) else centres
        self._check_start(centres, Source.of(rows))
        return Centres.checked(centres)
