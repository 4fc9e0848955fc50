"""The Gaussian mixture with diagonal covariances."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import mixture as sklearn_mixture
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from bagmix.data.source import Source
from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.centres import Centres
from bagmix.mixture.diagonal import DiagonalGaussians, MapPrior
from bagmix.mixture.family import checked_weights_and_means
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.seeding import Seeding
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.watched import Watched
from bagmix.utils import fields
from bagmix.utils.fitting import require_fitted, seeded, warn_unconverged
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed
from bagmix.utils.validation import check_amount, check_count

_CHEAP_PASS = 2**28  # rows times columns times components


class GaussianMixture(DensityMixin, MixtureEstimator[DiagonalGaussians]):
    """A mixture of Gaussians with diagonal covariances, fitted by EM.

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    max_iter : int, default=100
        The most passes over the rows, after seeding.
    tol : float, default=None
        Stop when a pass raises the mean log-likelihood of a row by less. By default, 0.0005 for each column; and
        where passes are cheap, EM then goes on until little gain is still to come.
    variance_floor : float, default=1e-6
        No variance falls below this fraction of its column's variance.
    exact : bool, default=False
        Compute every density in float32. Otherwise components are screened in integers first, and those that together
        hold under 0.001 of a row are dropped; and while fitting more than 1,024, a row is scored under only those that
        lie near it.
    n_init : int, default=1
        Seedings to try. The fit of highest likelihood is kept.
    weights_init : array-like of shape (n_components,), default=None
        Starting weights. They need `means_init`.
    means_init : array-like of shape (n_components, n_features), default=None
        A start, in place of seeding. With the means alone, the rest comes from the rows nearest to each.
    variances_init : array-like of shape (n_components, n_features), default=None
        Starting variances. They need `means_init`.
    warm_start : bool, default=False
        Start from the last fit, if there is one.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The components' weights, which sum to 1.
    means_ : ndarray of shape (n_components, n_features)
        Their means.
    variances_ : ndarray of shape (n_components, n_features)
        The diagonals of their covariances.
    n_iter_ : int
        The passes of EM that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    lower_bound_ : float
        The mean log-likelihood of the training rows in the last pass.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> X = np.array([[0.0, 1], [0, 2], [0, 3], [9, 1], [9, 2], [9, 3]])
    >>> mixture = bagmix.GaussianMixture(2, random_state=0).fit(X)
    >>> mixture.weights_.round(2).tolist()
    [0.5, 0.5]
    >>> mixture.means_[mixture.predict([[9, 0]])].round(1).tolist()
    [[9.0, 2.0]]
    """

    weights_, means_, variances_ = Watched(), Watched(), Watched()
    _tame_variances: ArrayLike = ()
    _fields: ClassVar = {
        "weights": fields.probabilities("components"),
        "means": fields.array("components", "features"),
        "variances": fields.array("components", "features", lowest=0),
        "tame_variances": fields.array("features", lowest=0).at("_tame_variances").optional(),
        "lower_bound": fields.number().optional(),
    }
    _family, _size_parameter = DiagonalGaussians, "n_components"

    def __init__(
        self,
        n_components: int = 1,
        max_iter: int = 100,
        tol: float | None = None,
        variance_floor: float = 1e-6,
        exact: bool = False,
        *,
        n_init: int = 1,
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        variances_init: ArrayLike | None = None,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.exact = exact
        self.n_init = n_init
        self.weights_init = weights_init
        self.means_init = means_init
        self.variances_init = variances_init
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_parameters(cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike, **options: Any) -> Self:
        """A fitted mixture with these parameters.

        Parameters
        ----------
        weights : array-like of shape (n_components,)
            The components' weights.
        means : array-like of shape (n_components, n_features)
            Their means.
        variances : array-like of shape (n_components, n_features)
            The diagonals of their covariances.
        **options : dict
            Further arguments of the constructor.

        Returns
        -------
        GaussianMixture
            Ready to use, with no `fit`.
        """
        model = DiagonalGaussians.checked(weights, means, variances)
        mixture = cls(**{**options, "n_components": len(model.weights)})
        mixture._set_mixture(model)
        mixture.n_features_in_, mixture.n_iter_, mixture.converged_ = model.means.shape[1], 0, True
        return mixture

    @classmethod
    def from_sklearn(cls, mixture: sklearn_mixture.GaussianMixture, **options: Any) -> Self:
        """A copy of a fitted `sklearn.mixture.GaussianMixture` with diagonal or spherical covariances.

        Parameters
        ----------
        mixture : sklearn.mixture.GaussianMixture
            The mixture to copy.
        **options : dict
            Further arguments of the constructor.

        Returns
        -------
        GaussianMixture
            Ready to use, with no `fit`.
        """
        check_is_fitted(mixture)
        if mixture.covariance_type not in ("diag", "spherical"):
            raise ValueError(f"covariance_type must be 'diag' or 'spherical', not {mixture.covariance_type!r}")
        variances = np.broadcast_to(mixture.covariances_.reshape(len(mixture.means_), -1), mixture.means_.shape)
        return cls.from_parameters(mixture.weights_, mixture.means_, variances, **options)

    def to_sklearn(self) -> sklearn_mixture.GaussianMixture:
        """A fitted `sklearn.mixture.GaussianMixture` with the same parameters.

        Returns
        -------
        sklearn.mixture.GaussianMixture
            With diagonal covariances.
        """
        check_is_fitted(self)
        mixture = sklearn_mixture.GaussianMixture(len(self.weights_), covariance_type="diag")
        mixture.weights_, mixture.means_ = self.weights_ / self.weights_.sum(), self.means_.copy()
        mixture.covariances_, mixture.precisions_ = self.variances_.copy(), 1 / self.variances_
        mixture.precisions_cholesky_ = np.sqrt(mixture.precisions_)
        mixture.n_features_in_ = self.n_features_in_
        mixture.n_iter_, mixture.converged_ = self.n_iter_, self.converged_
        mixture.lower_bound_ = getattr(self, "lower_bound_", -math.inf)
        return mixture

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Seeds the mixture on a sample of the rows, and runs EM over all of them.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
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
            is_cheap = len(rows) <= 2**15 and len(rows) * rows.n_columns * self._n_components <= _CHEAP_PASS
            tol_to_come = max(0.1 / len(rows), 1e-5) if is_cheap and self.tol is None else math.inf
            self.lower_bound_ = self._fit(rows, 5e-4 * rows.n_columns if self.tol is None else self.tol, tol_to_come)
        if not self.converged_:
            warn_unconverged(self)
        return self

    def partial_fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learns from one more batch of rows, by online EM. The first rows seed the mixture.

        Older rows count for less, so batches should come in random order.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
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
        return self

    def fit_predict(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Integers:
        """`fit`, then `predict` on the same rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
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
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict_proba(self, X: RowsLike) -> Floats:
        """Each component's responsibility for each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            Posterior probabilities. Each row sums to 1.
        """
        return self._per_row(Scorer.responsibilities, X)

    def score_samples(self, X: RowsLike) -> Floats:
        """Each row's log-likelihood.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        return self._per_row(Scorer.log_likelihoods, X)

    def score(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log-likelihood of the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        float
            In nats. Higher is better.
        """
        scorer, rows = self._scorer(), self._rows(X, sample_weight)
        if not len(rows):
            raise ValueError("there are no rows to take the mean log-likelihood of")
        return rows.sum(scorer.total_log_likelihood) / rows.total_weight()

    def bic(self, X: RowsLike) -> float:
        """The Bayesian information criterion. Lower is better.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        float
            The free parameters times log(n_rows), less twice the log-likelihood.
        """
        scores = self.score_samples(X)
        return float(self._free_parameters() * math.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: RowsLike) -> float:
        """Akaike's information criterion. Lower is better.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.

        Returns
        -------
        float
            Twice the free parameters, less twice the log-likelihood.
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._free_parameters())

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Floats, Integers]:
        """Random rows, and the component of each.

        Parameters
        ----------
        n_samples : int, default=1
            The rows to draw.
        random_state : int, Generator or RandomState, default=None
            The seed. By default, the estimator's.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows.
        components : ndarray of shape (n_samples,)
            The component that each was drawn from.
        """
        check_is_fitted(self)
        check_count("n_samples", n_samples)
        rng = seeded(self.random_state if random_state is None else random_state)
        components = rng.choice(len(self.weights_), n_samples, p=self.weights_ / self.weights_.sum())
        return rng.normal(self.means_[components], np.sqrt(self.variances_[components])), components

    def statistics(self, X: RowsLike, sample_weight: ArrayLike | None = None) -> MixtureStatistics:
        """The rows' sufficient statistics under this mixture.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, 1.

        Returns
        -------
        MixtureStatistics
            They add to others gathered under this mixture, and `adapt` takes them.
        """
        scorer = self._scorer()
        return self._rows(X, sample_weight).sum(scorer.statistics)

    def adapt(
        self,
        X: RowsLike | MixtureStatistics,
        relevance: float = 16,
        weight_prior: float = 1000,
        parameters: str = "wmv",
        *,
        n_steps: int = 1,
    ) -> Self:
        """A new mixture, MAP-adapted from this one (equations 25 to 30).

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), Bag or MixtureStatistics
            The rows to adapt to, or their statistics under this mixture.
        relevance : float, default=16
            r, the rows that a component's old mean and variance count for.
        weight_prior : float, default=1000
            P, the rows that the old weights count for.
        parameters : str, default="wmv"
            Which of the weights ("w"), means ("m") and variances ("v") to adapt.
        n_steps : int, default=1
            EM steps. Each later one assigns the rows under the adapted mixture, so it needs the rows.

        Returns
        -------
        GaussianMixture
            The adapted mixture. This one is not changed.
        """
        prior, scorer = MapPrior(relevance, weight_prior, parameters), self._scorer()
        check_count("n_steps", n_steps)
        background = scorer.model
        if isinstance(X, MixtureStatistics):
            if not X._model.same_as(background):
                raise ValueError("these statistics were gathered under another mixture")
            if n_steps > 1:
                raise ValueError("more than one step of adaptation needs the rows, not their statistics")
            return self._like_this(background.adapted(X, prior))
        rows = self._rows(X)
        for _ in range(n_steps):
            model = background.adapted(rows.sum(partial(scorer.statistics, about=background)), prior)
            scorer = Scorer(model, self.exact)
        return self._like_this(model)

    def _like_this(self, model: DiagonalGaussians) -> Self:
        options = {name: getattr(self, name) for name in ("max_iter", "tol", "variance_floor", "exact", "random_state")}
        mixture = self.from_parameters(model.weights, model.means, model.variances, **options)
        mixture._set_mixture(model)
        if hasattr(self, "feature_names_in_"):
            mixture.feature_names_in_ = self.feature_names_in_
        return mixture

    def _free_parameters(self) -> int:
        return 2 * self.means_.size + len(self.weights_) - 1

    def _given_start(self, rows: Source, rng: np.random.Generator) -> DiagonalGaussians | None:
        weights, means, variances = self.weights_init, self.means_init, self.variances_init
        if self.warm_start and hasattr(self, "means_"):
            weights, means, variances = self.weights_, self.means_, self.variances_
        if means is None:
            if weights is not None or variances is not None:
                raise ValueError("weights_init and variances_init need means_init")
            return None
        self._check_start(means, rows)
        centres = Centres.checked(means) if weights is None else Centres(*checked_weights_and_means(weights, means))
        seeding = Seeding.of(rows, self.n_components, rng, self.exact)
        floors = self._floor(), seeding.spread.variances
        if variances is not None:
            return DiagonalGaussians.checked(centres.weights, means, variances, *floors)
        filled = DiagonalGaussians.around(Scorer(centres, self.exact), seeding.sample, *floors)
        return replace(filled, weights=filled.weights if weights is None else centres.weights, means=centres.means)

    def _check_fields(self) -> None:
        DiagonalGaussians.checked(self.weights_, self.means_, self.variances_)

    def _floor(self) -> float:
        check_amount("variance_floor", self.variance_floor)
        return self.variance_floor

    def _seed(self, seeding: Seeding, attempt: int) -> DiagonalGaussians:
        return seeding.gaussians(self._floor(), attempt)

    def _scorer(self) -> Scorer[DiagonalGaussians]:
        require_fitted(self)
        self._floor()
        names = "weights_", "means_", "variances_", "variance_floor", "_tame_variances"
        return scorer_of(self, names, DiagonalGaussians.checked, self.exact)

    def _set_mixture(self, model: DiagonalGaussians) -> None:
        self.weights_, self.means_, self.variances_ = model.weights, model.means, model.variances
        if model.tame_variances is not None:
            self._tame_variances = model.tame_variances

    def __sklearn_is_fitted__(self) -> bool:
        return "means_" in vars(self)
