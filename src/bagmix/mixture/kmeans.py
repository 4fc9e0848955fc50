"""K-means, as the mixture whose rows each belong to one component."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.centres import Centres
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.seeding import seed_centres
from bagmix.utils import fields
from bagmix.utils.fitting import warn_unconverged
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MixtureEstimator[Centres]):
    """K-means clustering.

    Parameters
    ----------
    n_clusters : int
    max_iter : int
        The most passes over the rows, after seeding.
    tol : float
        Stop when a pass lowers the inertia by less than this share.
    exact : bool
        Compute every distance in float32. Otherwise centres are screened in integers, and the nearest few measured.
    init : "k-means++" or array of shape (n_clusters, n_features)
    n_init : int
        Seedings to try. The fit of least inertia is kept.
    random_state : int, optional

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : array of shape (n_rows,)
        None after a fit to blocks or a Dask array, and in a model file.
    inertia_ : float
        The weighted sum of the squared distances from the training rows to their centres.
    variance_ : float
        The inertia for one row and column. Soft assignment uses it.
    n_iter_ : int
    converged_ : bool
    """

    labels_: Integers | None
    _fields: ClassVar = {
        "cluster_centers": fields.array(
            "components", "features", lowest=-fields.FLOAT32_MAX, highest=fields.FLOAT32_MAX
        ),
        "inertia": fields.number(0).optional(),
        "variance": fields.number(0).optional(),
        "labels": fields.omitted(),
    }
    _family, _size_parameter = Centres, "n_clusters"

    def __init__(
        self,
        n_clusters: int = 8,
        max_iter: int = 300,
        tol: float = 5e-4,
        exact: bool = False,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.exact = exact
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(cls, centres: ArrayLike, **options: Any) -> Self:
        """A fitted model with these centres, such as a codebook made elsewhere. `options` go to the constructor."""
        model = Centres.checked(centres)
        kmeans = cls(**{**options, "n_clusters": len(model.means)})
        kmeans._set_mixture(model)
        kmeans.n_features_in_, kmeans.n_iter_, kmeans.converged_ = model.means.shape[1], 0, True
        return kmeans

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Seeds the centres on a sample of the rows, and refines them over all of them."""
        with self._fitting(X, sample_weight) as rows:
            self._fit(rows, self.tol)
            self._measure(rows)
        if not self.converged_:
            warn_unconverged(self)
        return self

    def partial_fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learns from one more batch of rows, by online EM. The first rows seed the centres.

        Older rows count for less, so batches should come in random order. `labels_` and `inertia_` are the batch's.
        """
        with self._fitting(X, sample_weight, reset=not self.__sklearn_is_fitted__()) as rows:
            self._fit_batch(rows)
            self._measure(rows)
        return self

    def transform(self, X: RowsLike) -> Floats:
        """The distance from each row to each centre."""
        return self._per_row(_distances, X)

    def fit_predict(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Integers:
        """`fit`, then each row's nearest centre."""
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X) if self.labels_ is None else self.labels_

    def score(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of the rows."""
        scorer = self._scorer()
        return self._rows(X, sample_weight).sum(scorer.total_log_likelihood)

    def _measure(self, rows: Source) -> None:
        scorer = self._scorer()
        if rows.in_memory:
            self.labels_, score = rows.sum(scorer.best_and_total)
        else:
            self.labels_, score = None, rows.sum(scorer.total_log_likelihood)
        self.inertia_ = abs(score)
        self.variance_ = float(self.inertia_ / (rows.total_weight() * rows.n_columns))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _given_start(self, rows: Source, rng: np.random.Generator) -> Centres | None:
        if not isinstance(self.init, str):
            self._check_start(self.init, rows)
            return Centres.checked(self.init)
        if self.init != "k-means++":
            raise ValueError(f"init must be 'k-means++' or an array of centres, not {self.init!r}")
        return None

    def _seed(self, sample: Block, rng: np.random.Generator) -> Centres:
        return seed_centres(sample, self.n_clusters, rng, self.exact)

    def _scorer(self) -> Scorer[Centres]:
        check_is_fitted(self)
        return scorer_of(self, [self.cluster_centers_], Centres.checked, self.exact)

    def _set_mixture(self, model: Centres) -> None:
        self.cluster_centers_ = model.means

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _distances(scorer: Scorer[Centres], rows: Block) -> Floats:
    parts = [cdist(batch.values, scorer.model.means) for batch in rows.finite_batches()]
    return np.concatenate([np.zeros((0, scorer.n_components)), *parts])
