"""The Gaussian mixture fitted by variational Bayes."""

import math
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.density import DensityEstimator
from bagmix.mixture.families import PLAIN_TYPES
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.fit.em import MixtureFit
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.fit.variational import Posterior, Prior
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.noise import noise_level
from bagmix.mixture.start.sample import Sample
from bagmix.utils import fields
from bagmix.utils.fitting import require_fitted, warn_unconverged
from bagmix.utils.typing import Floats, RowsLike, Seed
from bagmix.utils.validation import AMOUNT, NONE, NUMBERS, POSITIVE, choice

_THINNEST_POSTERIOR, _THINNEST_PRIOR = 1e-8, 1e-4  # as shares of the columns' variances
_EACH = fields.array("components", lowest=1e-300)
_STICKS = fields.array("two", "components", lowest=1e-300)


class BayesianGaussianMixture(DensityEstimator):
    """A mixture of Gaussians with priors, fitted by variational Bayes. Components that are not needed fade away.

    The priors, their defaults and the lower bound are scikit-learn's. A row's score is the log of the sum, over the
    components, of the exponential of its expected log joint density. That is a little under a true log-likelihood.

    Parameters
    ----------
    n_components : int, default=1
        The most Gaussians that the fit may use.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        As for `GaussianMixture`.
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}, default="dirichlet_process"
        The prior on the weights: stick-breaking, or a symmetric Dirichlet.
    weight_concentration_prior : float, default=None
        Its concentration. A lower one leaves fewer components in use. By default, 1 / n_components.
    mean_precision_prior : float, default=None
        The rows that `mean_prior` counts for in each mean. By default, 1.
    mean_prior : array-like of shape (n_features,), default=None
        Where the means are expected. By default, the mean of the rows.
    degrees_of_freedom_prior : float, default=None
        Of the Wishart prior on the precisions. It must exceed n_features - 1, and by default is n_features.
    covariance_prior : float or array-like, default=None
        The scatter that each component has before it sees a row, in the shape of one component's covariance. By
        default, the covariance of the rows.
    max_iter : int, default=100
        The most passes over the rows, after seeding.
    tol : float, default=0.001
        Stop when a pass changes the whole lower bound by less, or by under 1e-7 for each row and column, which is as
        fine as float32 resolves it.
    variance_floor : float, default=1e-12
        As for `GaussianMixture`. It matters only where the prior's covariance is singular.
    exact : bool, default=False
        As for `GaussianMixture`.
    n_init : int, default=1
        Seedings to try. The fit of highest lower bound is kept.
    warm_start : bool, default=False
        Start from the last fit, if there is one.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The expected weights, which sum to 1.
    means_ : ndarray of shape (n_components, n_features)
        The expected means.
    covariances_ : ndarray
        The inverses of the expected precisions, in the shapes that `GaussianMixture` has.
    variances_ : ndarray of shape (n_components, n_features)
        Their diagonals.
    weight_concentration_ : ndarray of shape (n_components,), or a pair of them
        The parameters of the weights' Dirichlet posterior, or of each stick's Beta posterior.
    mean_precision_ : ndarray of shape (n_components,)
        The rows that each mean rests on, with the prior's.
    degrees_of_freedom_ : ndarray of shape (n_components,), or float if tied
        Of each precision's Wishart posterior.
    weight_concentration_prior_, mean_precision_prior_, mean_prior_, degrees_of_freedom_prior_, covariance_prior_
        The priors that were used.
    noise_weight_ : float
        As for `GaussianMixture`.
    lower_bound_ : float
        The evidence lower bound of all the training rows, less constants.
    lower_bounds_ : list of float
        The same after each pass.
    n_iter_ : int
        The passes that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) + 12 * (np.arange(400) % 2)[:, None]
    >>> mixture = bagmix.BayesianGaussianMixture(6, random_state=0).fit(X)
    >>> int((mixture.weights_ > 0.05).sum())
    2
    """

    _parameters: ClassVar = {
        "covariance_type": choice(*PLAIN_TYPES),
        "weight_concentration_prior_type": choice("dirichlet_process", "dirichlet_distribution"),
        "weight_concentration_prior": POSITIVE | NONE,
        "mean_precision_prior": POSITIVE | NONE,
        "degrees_of_freedom_prior": POSITIVE | NONE,
        "mean_prior": NONE | NUMBERS,
        "covariance_prior": NONE | NUMBERS,
        "tol": AMOUNT,
    }
    _fields: ClassVar = {
        "weight_concentration": fields.either(
            _EACH, fields.Field(lambda value, sizes: tuple(_STICKS.load(value, sizes | {"two": 2})))
        ),
        "mean_precision": _EACH,
        "degrees_of_freedom": fields.either(fields.number(above=0), _EACH),
        "weight_concentration_prior": fields.number(above=0),
        "mean_precision_prior": fields.number(above=0),
        "mean_prior": fields.array("features"),
        "degrees_of_freedom_prior": fields.number(above=0),
        "covariance_prior": fields.either(
            fields.number(0), fields.array("features"), fields.array("features", "features")
        ),
        "lower_bounds": fields.Field(
            lambda value, sizes: fields.array("passes", empty=True).load(value, sizes).tolist()
        ),
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        max_iter: int = 100,
        tol: float = 1e-3,
        variance_floor: float = 1e-12,
        exact: bool = False,
        n_init: int = 1,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.exact = exact
        self.n_init = n_init
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: RowsLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Seeds the mixture on a sample of the rows, and updates the posterior over all of them.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The rows. Bags, a memory map, a re-readable sequence of blocks or a Dask array will also do.
        y : None, default=None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How many rows each row counts as, beside the prior. By default, 1.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, sample_weight) as rows:
            self._fit_posterior(rows)
        if not self.converged_:
            warn_unconverged(self)
        return self

    def _fit_posterior(self, rows: Source) -> None:
        self._check_size(rows)
        prior = self._prior_for(rows)
        fit, total = self._fit(rows, self.tol, update=prior), rows.total_weight()
        posterior = prior.posterior(total * fit.model.weights if fit.counts is None else fit.counts)
        self.weights_, self.mean_precision_ = posterior.weights(), posterior.mean_precision
        self.weight_concentration_ = tuple(posterior.concentration) if prior.is_process else posterior.concentration
        freedom = posterior.degrees_of_freedom
        self.degrees_of_freedom_ = float(freedom[0]) if self.covariance_type == "tied" else freedom
        self.lower_bound_, self.lower_bounds_ = total * fit.score, [total * score for score in fit.history]

    def _prior_for(self, rows: Source) -> Prior:
        """It also sets the attributes that show the prior."""
        defaults = {
            "weight_concentration_prior": 1 / self.n_components,
            "mean_precision_prior": 1.0,
            "degrees_of_freedom_prior": rows.n_columns,
        }
        amounts = [default if (given := getattr(self, name)) is None else given for name, default in defaults.items()]
        for name, amount in zip(defaults, amounts, strict=True):
            setattr(self, name + "_", amount)
        if amounts[2] <= rows.n_columns - 1:
            raise ValueError(f"degrees_of_freedom_prior must exceed the columns less one, {rows.n_columns - 1}")
        centre = self._prior_centre(rows)
        self.mean_prior_ = centre.means[0]
        self.covariance_prior_ = centre.shown if self.covariance_type == "tied" else centre.shown[0]
        is_process = self.weight_concentration_prior_type == "dirichlet_process"
        # Rows that the default prior left out say nothing of it, nor it of them.
        is_default = self._has_noise and self.mean_prior is None and self.covariance_prior is None
        reach = 5 * rows.n_columns + tuning.NOISE_DISTANCE if is_default else math.inf
        return Prior(is_process, amounts[0], amounts[1], amounts[2], centre, reach)

    def _prior_centre(self, rows: Source) -> Gaussians:
        """By default it has the rows' mean, and their unbiased covariance.

        Every component gets that covariance as scatter. So rows that would widen them all, because they lie very far
        from the rest, are left out of it where the mixture has noise.
        """
        sample = Sample.of(rows, self._family, 1, np.random.default_rng(0))
        centre = self._family.at(sample.spread.medians[None], sample.floors(1.0))
        scorer = Scorer(centre, exact=True)
        if self._has_noise and np.quantile(scorer.log_likelihoods(sample.rows), 0.75) > noise_level(centre):
            scorer = scorer.with_noise(noise_level(centre))
        statistics = rows.sum(scorer.statistics)
        n_rows = max(float(statistics.counts.sum()), 2)
        centre = centre.maximised(statistics, Guard(sample.floors(self._least_prior_share(n_rows))))
        centre.covariances *= n_rows / (n_rows - 1)
        if self.mean_prior is not None:
            centre.means = Centres.checked(_of_shape("mean_prior", self.mean_prior, (rows.n_columns,))[None]).means
        if self.covariance_prior is not None:
            shape = centre.shown.shape
            given = _of_shape("covariance_prior", self.covariance_prior, shape[self.covariance_type != "tied" :])
            with fields.naming("in covariance_prior,"):
                centre.covariances = centre.checked([1], centre.means, given.reshape(shape)).covariances
        return centre

    def _least_prior_share(self, n_rows: float) -> float:
        """With dependent columns, a posterior is as thin as the prior over the rows. float32 must resolve that."""
        return max(self._floor(), min(_THINNEST_POSTERIOR * n_rows, _THINNEST_PRIOR))

    def _guard(self, seeding: Seeding[Gaussians]) -> Guard:
        """The prior is the guard."""
        return Guard(seeding.sample.floors(self._floor()))

    def _given_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians] | None:
        """A warm start measures its first gain from the last fit."""
        if not self._is_warm():
            return None
        return replace(self._warm_start(seeding), score=self.lower_bound_ / seeding.rows.total_weight())

    def _found_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        fit = seeding.winner()
        start = fit.model
        order = np.argsort(-start.weights, kind="stable")  # a stick-breaking prior expects the largest first
        covariances = start.covariances if self.covariance_type == "tied" else start.covariances[order]
        return replace(fit, model=type(start)(start.weights[order], start.means[order], covariances))

    def _posterior(self) -> Posterior:
        freedom = self.degrees_of_freedom_ + np.zeros(len(self.mean_precision_))
        return Posterior(np.asarray(self.weight_concentration_), self.mean_precision_, freedom, self.n_features_in_)

    def _scorer(self) -> Scorer[Gaussians]:
        def build(means: Floats, covariances: Floats, *_: object) -> Gaussians:
            return self._fitted_family.checked(self._posterior().for_scoring()[0], means, covariances)

        require_fitted(self)
        names = "means_", "_covariances", "weight_concentration_", "mean_precision_", "degrees_of_freedom_"
        return scorer_of(self, names, build, self.exact)

    def _score_offset(self) -> float:
        return self._posterior().for_scoring()[1]

    def _check_fields(self) -> None:
        super()._check_fields()
        is_proper = np.min(self.degrees_of_freedom_) > self.n_features_in_ - 1
        fields.require(is_proper, "the field degrees_of_freedom must exceed the columns less one")
        self._scorer()


def _of_shape(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    if np.shape(value) != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {np.shape(value)}")
    return np.array(value, np.float64)
