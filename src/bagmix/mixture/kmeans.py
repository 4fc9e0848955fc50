"""K-means, as the mixture whose rows each belong to one component."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from bagmix.data.blocks import Rows
from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.utils import fields
from bagmix.utils.fitting import warn_unconverged


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MixtureEstimator):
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

    labels_: np.ndarray | None
    _fields: ClassVar = {
        "cluster_centers": fields.array(
            "components", "features", lowest=-fields.FLOAT32_MAX, highest=fields.FLOAT32_MAX
        ),
        "inertia": fields.number(0).optional(),
        "variance": fields.number(0).optional(),
        "labels": fields.omitted(),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        max_iter: int = 300,
        tol: float = 5e-4,
        exact: bool = False,
        *,
        init: Any = "k-means++",
        n_init: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_iter = max_iter
        self.tol = tol
        self.exact = exact
        self.init = init
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Seeds the centres on a sample of the rows, and refines them over all of them."""
        with self._training_rows(X, sample_weight) as rows:
            self._fit(rows)
            self._measure(rows)
        if not self.converged_:
            warn_unconverged(self)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns from one more batch of rows, by online EM. The first rows seed the centres.

        Older rows count for less, so batches should come in random order. `labels_` and `inertia_` are the batch's.
        """
        with self._batch_rows(X, sample_weight) as rows:
            self._fit_batch(rows)
            self._measure(rows)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        return self._per_row(_distances, X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """`fit`, then each row's nearest centre."""
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X) if self.labels_ is None else self.labels_

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows."""
        scorer = self._scorer()
        return self._rows(X, sample_weight).total(scorer.total_log_likelihood)

    def _measure(self, rows: Rows) -> None:
        if type(rows) is Rows:
            parts = self._scorer().assignments(rows)
            self.labels_ = np.concatenate([labels for labels, _ in parts])
            self.inertia_ = abs(sum(score for _, score in parts))
        else:
            self.labels_, self.inertia_ = None, abs(rows.total(self._scorer().total_log_likelihood))
        self.variance_ = float(self.inertia_ / (rows.mass() * rows.n_features))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _size(self) -> tuple[str, int]:
        return "n_clusters", self.n_clusters

    def _floor(self) -> None:
        return None

    def _tolerance(self, rows: Rows) -> float:
        return self.tol

    def _given_start(self) -> tuple[Any, Any, Any]:
        if isinstance(self.init, str) and self.init != "k-means++":
            raise ValueError(f"init must be 'k-means++' or an array of centres, not {self.init!r}")
        return None, None if isinstance(self.init, str) else self.init, None

    def _parameters(self) -> Parameters:
        count = len(self.cluster_centers_)
        return Parameters(np.full(count, 1 / max(count, 1)), self.cluster_centers_, None)

    def _adopt(self, model: Parameters) -> None:
        self.cluster_centers_ = model.means

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _distances(scorer: Scorer, rows: Rows) -> np.ndarray:
    parts = [cdist(batch.values, scorer.model.means) for batch in rows.finite_batches()]
    return np.concatenate([np.zeros((0, scorer.n_components)), *parts])
