"""scikit-learn's k-means."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state

from bagmix.compat.arrays import result_type
from bagmix.data.blocks import Matrix
from bagmix.data.source import Source
from bagmix.mixture import kmeans
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import MixtureFit, Update
from bagmix.mixture.fit.seeding import Seeding
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Floats, RowsLike, Seed
from bagmix.utils.validation import check_amount, check_choice, check_count

_ROUNDING = 1e-14  # of the columns' variance: the squared shift of one coordinate of a centre whose rows stay the same
_RANDOM_TRIES = 10


@dataclass
class _UntilStill(Update[Centres]):
    """`tol` bounds the sum of the centres' squared shifts, as a fraction of the columns' mean variance."""

    variance: float | None = None

    def step(self, model: Centres, statistics: MixtureStatistics, guard: Guard) -> tuple[Centres, float]:
        if self.variance is None:  # any pass's statistics give it, so it needs no pass of its own
            whole = statistics._moments()[0].pooled(np.zeros(len(model.means), np.intp))
            self.variance = max(float(whole.variances.mean()), 0)
        return super().step(model, statistics, guard)

    def has_converged(self, before: MixtureFit[Centres], after: MixtureFit[Centres], tol: float) -> bool:
        shifts = after.model.means - before.model.means
        return bool((shifts * shifts).sum() <= (self.variance or 0) * max(tol, _ROUNDING * shifts.size))


class KMeans(kmeans.KMeans):
    """K-means on dense or sparse rows, with the arguments and attributes of `sklearn.cluster.KMeans`.

    Examples
    --------
    >>> from scipy import sparse
    >>> from bagmix.compat import KMeans
    >>> X = sparse.csr_array([[1.0, 0, 0], [2, 0, 0], [0, 0, 8], [0, 0, 9]])
    >>> round(KMeans(2, n_init="auto", random_state=0).fit(X).inertia_, 2)
    1.0
    """

    exact = False
    metric = "euclidean"
    tol: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init  # type: ignore[assignment]
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Runs Lloyd's algorithm from each of `n_init` starts, and keeps the fit of least inertia."""
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))  # Elkan's is a way to the same result
        check_count("max_iter", self.max_iter)
        check_amount("tol", self.tol)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means++", "random"))
        with self._fitting(X, sample_weight) as rows:
            self._fit(rows, self.tol, update=_UntilStill())
            self._label(rows)
        self.cluster_centers_ = self.cluster_centers_.astype(result_type(X), copy=False)
        if self.labels_ is not None and (found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            message = f"Only {found} of the {self.n_clusters} clusters have rows; perhaps too few rows are distinct"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @property
    def partial_fit(self) -> None:  # type: ignore[override]
        """scikit-learn's has none, and its tools look for one."""
        raise AttributeError("bagmix.compat.KMeans has no partial_fit, but bagmix.KMeans has")

    def transform(self, X: RowsLike) -> Floats:
        """The distance from each row to each centre."""
        return self._per_row(partial(kmeans.distances_to_centres, dtype=result_type(X)), X)

    def _n_tries(self) -> int:
        is_given = not (isinstance(self.init, str) or callable(self.init))
        if self.n_init == "auto":
            return 1 if is_given or self.init == "k-means++" else _RANDOM_TRIES
        if (count := super()._n_tries()) > 1 and is_given:
            warnings.warn(f"init gives the centres, so one try is made, and not {count}", RuntimeWarning, stacklevel=4)
        return 1 if is_given else count

    def _given_start(self, seeding: Seeding[Centres]) -> MixtureFit[Centres] | None:
        return None if isinstance(self.init, str) or callable(self.init) else super()._given_start(seeding)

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
