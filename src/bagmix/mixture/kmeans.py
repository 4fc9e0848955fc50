"""K-means, as the mixture whose rows each belong to one component."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin
from sklearn.utils import Tags

from bagmix.data.blocks import Block, non_finite
from bagmix.data.forms import are_zero, in_best_form, is_sparse, without_zero_rows
from bagmix.data.source import Source, Storage
from bagmix.mixture import sparse_centres
from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.families.base import LARGEST_VALUE
from bagmix.mixture.families.centres import Centres, Directions
from bagmix.mixture.fit.em import MixtureFit, default_tolerance
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.watched import Watched
from bagmix.utils import fields
from bagmix.utils.arrays import as_either_float
from bagmix.utils.fitting import require_fitted, warn_unconverged
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed
from bagmix.utils.validation import NUMBERS, Rule, check_parameters, choice

_FAMILIES = {"euclidean": Centres, "cosine": Directions}


class KMeans(ClassNamePrefixFeaturesOutMixin, KeepsIndex, ClusterMixin, MixtureEstimator[Centres]):
    """K-means clustering, of dense or sparse rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    max_iter : int, default=300
        The most passes over the rows, after seeding. With 0 the centres are the seeding's, which is quickest.
    tol : float, default=None
        Stop when a pass lowers the inertia by less than this fraction. By default it follows the cost of a pass, up to
        0.0005, or a quarter of the centres over the rows if that is more.
    exact : bool, default=False
        Compute every distance in float32. Otherwise centres are screened in integers, and the nearest few measured;
        and while fitting more than 1,024, a row is compared with only those that lie near it.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine" only a row's direction counts, as suits tf-idf vectors and embeddings, and the centres have unit
        length. A row of zeros has none: it gets the label 0 and distances of 1, and adds nothing to a fit or a score.
    init : "k-means++" or array-like of shape (n_clusters, n_features), default="k-means++"
        How to seed the centres, or the centres to start from.
    n_init : int, default=1
        Seedings to try. The fit of least inertia is kept.
    compute_labels : bool, default=True
        End `fit` and `partial_fit` by giving every row to its nearest centre. Without that pass, which under thousands
        of centres can take as long as the fit, `labels_` is None and `inertia_` is that of the last pass of EM, if any.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_rows,) or None
        Each training row's centre. None after a fit to blocks or a Dask array, and in a model file.
    inertia_ : float
        The weighted sum of the squared distances, or the cosine distances, from the training rows to their centres.
    variance_ : float
        The inertia for one row and column. Soft assignment uses it.
    n_iter_ : int
        The passes of EM that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> X = np.array([[0.0, 1], [0, 2], [0, 3], [9, 1], [9, 2], [9, 3]])
    >>> kmeans = bagmix.KMeans(2, random_state=0).fit(X)
    >>> round(kmeans.inertia_, 2)
    4.0
    >>> bagmix.KMeans.from_parameters([[0, 2], [9, 2]]).predict(X).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    cluster_centers_ = Watched()
    labels_: Integers | None
    _cluster_weights: ArrayLike = ()
    _parameters: ClassVar = {
        "metric": choice(*_FAMILIES),
        "init": Rule("'k-means++'", lambda init: isinstance(init, str) or callable(init)) | NUMBERS,
    }
    _fields: ClassVar = {
        "cluster_centers": fields.array("components", "features", lowest=-LARGEST_VALUE, highest=LARGEST_VALUE),
        "cluster_weights": fields.probabilities("components").at("_cluster_weights").optional(),
        "inertia": fields.number(0).optional(),
        "variance": fields.number(0).optional(),
        "labels": fields.omitted(),
    }
    _size_parameter, _fewest_passes = "n_clusters", 0

    def __init__(
        self,
        n_clusters: int = 8,
        max_iter: int = 300,
        tol: float | None = None,
        exact: bool = False,
        *,
        metric: str = "euclidean",
        init: str | ArrayLike = "k-means++",
        n_init: int = 1,
        compute_labels: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.exact = exact
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(cls, centres: ArrayLike, **options: Any) -> Self:
        """A fitted model with these centres, such as a codebook made elsewhere.

        Parameters
        ----------
        centres : array-like of shape (n_clusters, n_features)
            The centres.
        **options : dict
            Further arguments of the constructor.

        Returns
        -------
        KMeans
            Ready to use, with no `fit`.
        """
        model = Centres.checked(centres)
        kmeans = cls(**{**options, "n_clusters": len(model.means)})
        kmeans._set_mixture(kmeans._given(centres))
        kmeans.n_features_in_, kmeans.n_iter_, kmeans.converged_ = model.means.shape[1], 0, True
        return kmeans

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Seeds the centres on a sample of the rows, and refines them over all of them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, sample_weight) as rows:
            self._measure(rows, self._fit(rows, self._tol(rows)).score)
        if self.max_iter and not self.converged_:
            warn_unconverged(self)
        return self

    def partial_fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learns from one more batch of rows, by online EM. The first rows seed the centres.

        No row is kept. Batches are best in random order. `labels_` and `inertia_` are the batch's.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, sample_weight, reset=not self.__sklearn_is_fitted__()) as rows:
            self._fit_batch(rows)
            self._measure(rows)
        return self

    def transform(self, X: RowsLike) -> Floats:
        """The distance from each row to each centre.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
            Euclidean distances, each good to about 1e-12 of itself, or for sparse rows to 1e-7 of the row's length.
            With `metric="cosine"`, one minus the cosines.
        """
        return self._per_row(_cosine_distances if self.metric == "cosine" else distances_to_centres, X)

    def predict(self, X: RowsLike) -> Integers:
        """Each row's nearest centre.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's centre.
        """
        return self._per_row(_labels, X)

    def fit_predict(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Integers:
        """`fit`, then each row's nearest centre.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's component or centre.
        """
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X) if self.labels_ is None else self.labels_

    def score(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of the rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        float
            Minus the weighted sum of the squared distances, or the cosine distances, to the nearest centres.
        """
        scorer = self._scorer()
        return self._counted(self._rows(X, sample_weight)).sum(scorer.total_log_likelihood) * self._inertia_a_square

    @property
    def _family(self) -> type[Centres]:
        check_parameters(self, "metric")
        return _FAMILIES[self.metric]

    @property
    def _inertia_a_square(self) -> float:
        return 0.5 if self.metric == "cosine" else 1.0

    @contextmanager
    def _fitting(self, X: RowsLike, sample_weight: ArrayLike | None, reset: bool = True) -> Iterator[Source]:
        with super()._fitting(X, sample_weight, reset) as given:
            rows = self._counted(in_best_form(given, self.metric == "cosine"))
            if not rows.n_weighted():
                raise ValueError("every row is all zeros, which has no direction; use `metric='euclidean'`")
            yield rows

    def _rows(self, X: RowsLike, sample_weight: ArrayLike | None = None) -> Source:
        rows = super()._rows(X, sample_weight)
        return in_best_form(rows, self.metric == "cosine") if self.metric == "cosine" or is_sparse(rows) else rows

    def _counted(self, rows: Source) -> Source:
        return without_zero_rows(rows) if self.metric == "cosine" and len(rows) else rows

    def _seeding(self, rows: Source, rng: np.random.Generator) -> Seeding[Centres]:
        """Cells and shortlists are shortcuts of the dense kernels."""
        return replace(super()._seeding(rows, rng), exact=self.exact or bool(rows.row_entries))

    def _fit_batch(self, rows: Source) -> float:
        """A young stream's summary is dense, so sparse rows keep the start that their first batch gave."""
        if rows.row_entries:
            self._young_rows, self._summary = None, None
            if not self.__sklearn_is_fitted__() and isinstance(self.init, str):
                return self._fit(rows, self._tol(rows)).score
        return super()._fit_batch(rows)

    def _measure(self, rows: Source, last_score: float = -np.inf) -> None:
        """`last_score` is a row's mean in the last pass of EM, if there was one."""
        if not self.compute_labels:
            self._set_inertia(None, last_score * rows.total_weight(), rows)
        else:
            self._label(rows)

    def _label(self, rows: Source) -> None:
        scorer = self._scorer()
        if isinstance(rows.parts, list) and rows.storage is not Storage.DASK:  # the rows are all held
            labels, totals = zip(*(_labels_and_total(scorer, block) for block in rows.blocks()), strict=True)
            self._set_inertia(np.concatenate(labels), sum(totals), rows)
        else:
            self._set_inertia(None, rows.sum(scorer.total_log_likelihood), rows)

    def _set_inertia(self, labels: Integers | None, score: float, rows: Source) -> None:
        self.labels_, self.inertia_ = labels, abs(score) * self._inertia_a_square
        self.variance_ = float(self.inertia_ / (rows.total_weight() * rows.n_columns))
        if score == -np.inf:  # no pass has measured it
            del self.inertia_, self.variance_

    def _tol(self, rows: Source) -> float | None:
        """In nats a row. A smaller change than this least one is rounding error."""
        if self.tol is None and rows.row_entries:  # the cost of a pass follows the entries
            entries = round(rows.row_entries)
            return default_tolerance(Centres, self.n_clusters, (len(rows), entries)) * rows.n_columns / entries
        if self.tol is None:
            return None
        return rows.n_columns / 2 * max(self.tol, 1e-7)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _given_start(self, seeding: Seeding[Centres]) -> MixtureFit[Centres] | None:
        if not isinstance(self.init, str) and not callable(self.init):
            self._check_start(self.init, seeding.rows)
            return self._begun_at(self._given(self.init), seeding)
        if self.init != "k-means++":
            raise ValueError(
                f"init must be 'k-means++' or an array of centres, not {self.init!r}; "
                "bagmix.compat.KMeans has scikit-learn's other starts"
            )
        return None

    def _given(self, centres: ArrayLike) -> Centres:
        model = self._family.checked(centres)
        if self.metric == "cosine" and not model.means.any(axis=1).all():
            raise ValueError("a centre of zeros has no direction; leave it out, or use `metric='euclidean'`")
        return model

    def _found_start(self, seeding: Seeding[Centres]) -> MixtureFit[Centres]:
        return seeding.winner() if self.max_iter else MixtureFit(cast(Centres, seeding.candidates()[0]), seeding.guard)

    def _scorer(self) -> Scorer[Centres]:
        require_fitted(self)
        return scorer_of(self, ("cluster_centers_", "_cluster_weights"), self._family.checked, self.exact)

    def _set_mixture(self, model: Centres) -> None:
        self.cluster_centers_, self._cluster_weights = model.means, model.weights

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float64"]
        return tags


def _labelled(scorer: Scorer[Centres], rows: Block, best: Integers) -> Integers:
    """A row of zeros is equally far from every direction, so rounding alone would choose its label."""
    if isinstance(scorer.model, Directions):
        best[are_zero(rows)] = 0
    return best


def _labels(scorer: Scorer[Centres], rows: Block) -> Integers:
    return _labelled(scorer, rows, scorer.best(rows))


def _labels_and_total(scorer: Scorer[Centres], rows: Block) -> tuple[Integers, float]:
    best, total = scorer.best_and_total(rows)
    return _labelled(scorer, rows, best), total


def _cosine_distances(scorer: Scorer[Centres], rows: Block) -> Floats:
    distances = distances_to_centres(scorer, rows) ** 2 / 2
    distances[are_zero(rows)] = 1
    return distances


def distances_to_centres(scorer: Scorer[Centres], rows: Block, dtype: type = np.float64) -> Floats:
    """They are computed in float64, whatever type holds them."""
    if sparse.issparse(rows.values):
        return np.sqrt(sparse_centres.squared_distances(scorer.model, rows)).astype(dtype, copy=False)
    centres = scorer.model.means
    packed = kernels.PackedCentres(np.ascontiguousarray(centres), scorer.model.quantiles(centres).median)
    result: Floats = np.empty((len(rows), len(centres)), dtype)
    for batch in rows.batches(scorer.batch_rows, as_either_float):
        try:
            packed.distances(batch.values, result[batch.first - rows.first :][: len(batch)], thread_count())
        except kernels.NonFiniteRow as fault:
            raise non_finite(batch.name_row(batch.first + fault.args[0])) from None
    return result
