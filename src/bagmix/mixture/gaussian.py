"""The Gaussian mixture, fitted by maximum likelihood."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn import mixture as sklearn_mixture
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import each_bag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.inputs import as_bags, names_in, set_names_in
from bagmix.data.source import Source
from bagmix.mixture.density import LikelihoodEstimator
from bagmix.mixture.families import family_named
from bagmix.mixture.families.base import checked_weights_and_means
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.gaussians import Gaussians, MapPrior
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import MixtureFit
from bagmix.mixture.fit.gappy_seeding import GappySample, GappySeeding, has_gaps
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.gaps import GapScorer
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import is_mostly_noise, leaving_noise, level_for_bags, with_noise
from bagmix.mixture.start.candidates import statistics_of
from bagmix.mixture.start.sample import sample_size
from bagmix.runtime.parallel import map_groups
from bagmix.utils.fitting import warn_unconverged
from bagmix.utils.typing import BagsLike, Floats, RowsLike, Seed
from bagmix.utils.validation import NONE, NUMBERS, check_count

Estimator = TypeVar("Estimator", bound=BaseEstimator)


class GaussianMixture(LikelihoodEstimator):
    """A mixture of Gaussians, fitted by EM. Its covariances are diagonal by default.

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    max_iter : int, default=100
        The most passes over the rows, after seeding.
    tol : float, default=None
        Stop when a pass raises the mean log-likelihood of a row by less. By default it follows the cost of a pass, from
        0.000001 for each column in a small fit to about 0.00025 in a large one.
    variance_floor : float, default=1e-6
        No variance falls below this fraction of its column's variance, leaving aside the gaps between clusters that lie
        far apart. For full and tied covariances, it is the least eigenvalue in columns that are scaled so.
    exact : bool, default=False
        Fit by the paper's equations, with no prior, no component of noise and no momentum; and compute every density
        in float32. Otherwise components are screened in integers first, and those that together
        hold under 0.001 of a row are dropped; and while fitting more than 1,024, a row is scored under only those that
        lie near it.
    covariance_type : str, default="diag"
        With "diag" each component has a variance for each column, and with "spherical" one variance. With "tied" all
        share a covariance matrix, and with "full" each has its own. Or one of mclust's fourteen names, such as "VEV".
    allow_missing : bool, default=False
        Take NaN for a missing value, in fitting and in scoring. A row then counts by the values that it has.
    n_init : int, default=1
        Seedings to try. The fit of highest likelihood is kept.
    weights_init : array-like of shape (n_components,), default=None
        Starting weights. They need `means_init`.
    means_init : array-like of shape (n_components, n_features), default=None
        A start, in place of seeding. With the means alone, the rest comes from the rows nearest to each.
    variances_init : array-like of the shape of `covariances_`, default=None
        Starting covariances. They need `means_init`.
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
    covariances_ : ndarray
        Of shape (n_components, n_features) for "diag", (n_components,) for "spherical", (n_features, n_features) for
        "tied", and (n_components, n_features, n_features) for "full". mclust's families have the shape of the first of
        "spherical", "diag", "tied" and "full" that holds them.
    variances_ : ndarray of shape (n_components, n_features)
        The diagonals of the covariances.
    noise_weight_ : float
        The share of the training rows that no component explains, such as those with -9999 for "missing". They were
        fitted by a broad component of noise, which then also bounds `score_samples` from below.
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

    _parameters: ClassVar = {
        "weights_init": NONE | NUMBERS,
        "means_init": NONE | NUMBERS,
        "variances_init": NONE | NUMBERS,
    }

    def __init__(
        self,
        n_components: int = 1,
        max_iter: int = 100,
        tol: float | None = None,
        variance_floor: float = 1e-6,
        exact: bool = False,
        *,
        covariance_type: str = "diag",
        allow_missing: bool = False,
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
        self.covariance_type = covariance_type
        self.allow_missing = allow_missing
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
            The diagonals of their covariances. With the option `covariance_type`, they have the shape of
            `covariances_` instead.
        **options : dict
            Further arguments of the constructor.

        Returns
        -------
        GaussianMixture
            Ready to use, with no `fit`.
        """
        model = family_named(options.get("covariance_type", "diag")).checked(weights, means, variances)
        mixture = cls(**{**options, "n_components": len(model.weights)})
        mixture._set_mixture(model)
        mixture.n_features_in_, mixture.n_iter_, mixture.converged_ = model.means.shape[1], 0, True
        return mixture

    @classmethod
    def from_sklearn(cls, mixture: sklearn_mixture.GaussianMixture, **options: Any) -> Self:
        """A copy of a fitted `sklearn.mixture.GaussianMixture`, with its type of covariance.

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
        if hasattr(mixture, "weight_concentration_"):
            raise ValueError("a Bayesian mixture scores by its posterior; for its plain mixture, use from_parameters")
        check_is_fitted(mixture)
        options["covariance_type"] = mixture.covariance_type
        ours = cls.from_parameters(mixture.weights_, mixture.means_, mixture.covariances_, **options)
        return _with_columns_of(mixture, ours)

    def to_sklearn(self) -> sklearn_mixture.GaussianMixture:
        """A fitted `sklearn.mixture.GaussianMixture` with the same parameters.

        Returns
        -------
        sklearn.mixture.GaussianMixture
            With the same type of covariance.
        """
        model = self._scorer().model
        mixture = sklearn_mixture.GaussianMixture(len(model.weights), covariance_type=model.plain_type)
        mixture.weights_, mixture.means_ = model.weights / model.weights.sum(), model.means.copy()
        mixture.covariances_, mixture.precisions_ = model.shown.copy(), model.inverted(model.shown)
        mixture.precisions_cholesky_ = model.precision_factors()
        mixture.n_features_in_ = self.n_features_in_
        mixture.n_iter_, mixture.converged_ = self.n_iter_, self.converged_
        mixture.lower_bound_ = getattr(self, "lower_bound_", -math.inf)
        return _with_columns_of(self, mixture)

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
            self.lower_bound_ = self._fit(rows, self.tol).score
        if not self.converged_:
            warn_unconverged(self)
        return self

    def partial_fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learns from one more batch of rows, by online EM. The first rows seed the mixture.

        No row is kept. Batches are best in random order.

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
            if self.__sklearn_is_fitted__():
                self._check_same_family("partial_fit")
            if not self._has_gaps(rows):
                self.lower_bound_ = self._fit_batch(rows)
            elif self.__sklearn_is_fitted__():
                self._young_rows = None  # rows with gaps cannot join a summary, so the start is not found again
                self.lower_bound_ = self._fit_batch(rows)
            else:
                self.lower_bound_ = self._fit(rows, self.tol).score
        return self

    def impute(self, X: RowsLike) -> Floats:
        """The rows, with each NaN replaced by its mean given the row's other values.

        To predict a column from the others, which is regression by a mixture, make it NaN.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. They may have gaps whatever `allow_missing` is.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            A copy, in float64.
        """
        return self._rows(X).map(partial(_filled_values, GapScorer(self._scorer().model, self.exact)))

    def score_bags(self, bags: BagsLike) -> Floats:
        """Each bag's mean log-likelihood a row. A bag unlike the training rows scores low.

        Unless `exact` is set, a few rows that no component explains score about as noise does, and no lower.

        Parameters
        ----------
        bags : sequence of Bag, or of array-like of shape (n_rows, n_features)
            Each has its own number of rows.

        Returns
        -------
        ndarray of shape (n_bags,)
            In nats. An empty bag has no mean, and gets NaN.
        """
        scorer = self._scorer()
        work = each_bag(partial(_mean_log_likelihood, scorer))
        checked = as_bags(bags, scorer.n_features, names_in(self))
        return np.fromiter(map_groups(work, checked, "Scoring", most=64), np.float64)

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

        Unless `exact` is set, a few rows that no component explains move nothing. Statistics count every row.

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
        rows, level = self._rows(X), level_for_bags(scorer)
        for _ in range(n_steps):
            statistics = rows.sum(partial(leaving_noise(scorer, level).statistics, about=background))
            if is_mostly_noise(statistics._noise_weight, len(rows)):
                statistics, level = rows.sum(partial(scorer.statistics, about=background)), -math.inf
            model = background.adapted(statistics, prior)
            scorer = Scorer(model, self.exact)
        return self._like_this(model)

    def _like_this(self, model: Gaussians) -> Self:
        options = {
            name: getattr(self, name)
            for name in ("max_iter", "tol", "variance_floor", "exact", "allow_missing", "random_state")
        }
        mixture = type(self)(len(model.means), covariance_type=model.covariance_type, **options)
        mixture._set_mixture(model)
        mixture.n_features_in_, mixture.n_iter_, mixture.converged_ = self.n_features_in_, 0, True
        return _with_columns_of(self, mixture)

    @property
    def _scorer_type(self) -> type[Scorer]:  # type: ignore[override]
        return GapScorer if self.allow_missing else Scorer

    def _has_gaps(self, rows: Source) -> bool:
        return bool(self.allow_missing) and has_gaps(rows, names_in(self))

    def _seeding(self, rows: Source, rng: np.random.Generator) -> Seeding[Gaussians]:
        if not self._has_gaps(rows):
            return super()._seeding(rows, rng)
        family, count = self._family, self._n_components
        sample = GappySample.drawn(rows, family, sample_size(family, count, rows.n_columns), self._floor(), rng)
        return GappySeeding(family, count, rows, sample, sample.guard(family, self._floor()), True, rng)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.allow_missing)
        return tags

    def _given_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians] | None:
        if self._is_warm():
            return self._warm_start(seeding)
        if self.means_init is None:
            if self.weights_init is not None or self.variances_init is not None:
                raise ValueError("weights_init and variances_init need means_init")
            return None
        self._check_start(self.means_init, seeding.rows)
        start = completed(seeding, seeding.guard, self.weights_init, self.means_init, self.variances_init)
        return self._begun_at(start, seeding)


def completed(
    seeding: Seeding[Gaussians],
    guard: Guard,
    weights: ArrayLike | None,
    means: ArrayLike,
    covariances: ArrayLike | None,
) -> Gaussians:
    """A start from the parts that the user gave. The rest comes from the rows that are nearest to each mean."""
    centres = Centres.checked(means) if weights is None else Centres(*checked_weights_and_means(weights, means))
    if covariances is not None:
        return seeding.family.checked(centres.weights, means, covariances)
    rows, labels = seeding.sample.rows, Scorer(centres, seeding.exact).best(seeding.sample.rows)
    statistics = statistics_of(seeding.family, rows, labels, seeding.count, seeding.sample.spread)
    filled = cast(Gaussians, statistics._model).maximised(statistics, guard)
    # A mean that is nearest to no row still needs a weight, or it could never get one.
    shares = (statistics.counts + guard.row_weight) / (statistics.counts + guard.row_weight).sum()
    return replace(filled, weights=shares if weights is None else centres.weights, means=centres.means)


def _filled_values(scorer: GapScorer, rows: Block) -> Floats:
    rows.require_no_infinity(range(rows.first, rows.first + len(rows)))
    return np.array(scorer.filled(rows).values, np.float64)


def _with_columns_of(source: BaseEstimator, estimator: Estimator) -> Estimator:
    set_names_in(estimator, names_in(source))
    return estimator


def _mean_log_likelihood(scorer: Scorer[Gaussians], bag: Bag) -> float:
    if not len(bag):
        return math.nan
    scores, level = scorer.log_likelihoods(Block(bag.descriptors)), level_for_bags(scorer)
    n_noise = int((scores < level).sum())
    if n_noise and not is_mostly_noise(n_noise, len(bag)):
        scores = with_noise(scores, level)
    return float(scores.mean())
