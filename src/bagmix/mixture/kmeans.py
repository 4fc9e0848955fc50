"""K-means, as the mixture whose rows each belong to one component."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.parameters import Parameters
from bagmix.rows import Rows
from bagmix.validation import warn_unconverged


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
    inertia_ : float
        The weighted sum of the squared distances from the training rows to their centres.
    variance_ : float
        The inertia for one row and column. Soft assignment uses it.
    n_iter_ : int
    converged_ : bool
    """

    _not_saved = ("labels_",)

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

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        check_is_fitted(self)
        parts = [cdist(batch.values, self.cluster_centers_) for batch in self._rows(X).finite_batches()]
        return np.concatenate([np.zeros((0, len(self.cluster_centers_))), *parts])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows."""
        scorer = self._scorer()
        return self._rows(X, sample_weight).total(scorer.total_log_likelihood)

    def _measure(self, rows: Rows) -> None:
        parts = rows.total(self._scorer().assignments)
        self.labels_ = np.concatenate([labels for labels, _ in parts])
        self.inertia_ = abs(sum(score for _, score in parts))
        mass = rows.n_rows if rows.weights is None else rows.weights.sum()
        self.variance_ = float(self.inertia_ / (mass * rows.n_features))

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
