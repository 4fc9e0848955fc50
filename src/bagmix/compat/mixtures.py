"""scikit-learn's two Gaussian mixtures."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning

from bagmix.compat.arrays import result_type
from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture import bayesian
from bagmix.mixture.density import DensityEstimator, LikelihoodEstimator
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.em import EM, MixtureFit
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.gaussian import completed
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.runtime.watched import Watched
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, require_fitted
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed
from bagmix.utils.validation import check_amount, check_choice, check_count

_FLOAT32_NATS = 80  # a responsibility any further below the largest is lost to underflow
_STARTS = "kmeans", "k-means++", "random", "random_from_data"


class _AsInSklearn(DensityEstimator):
    reg_covar: float
    init_params: str
    verbose_interval: int
    precisions_cholesky_ = Watched()
    variance_floor, _fewest_passes = 0.0, 0  # so only `reg_covar` is done to a covariance that float32 can use
    _has_noise = False

    @property
    def exact(self) -> bool:  # type: ignore[override]
        """From a given start, no shortcut is taken, so that the iterations are scikit-learn's own."""
        return getattr(self, "means_init", None) is not None

    def predict(self, X: RowsLike) -> Integers:
        """Each row's most probable component."""
        return super().predict(X).astype(np.intp)

    def predict_proba(self, X: RowsLike) -> Floats:
        """Each component's responsibility for each row."""
        return self._per_row(partial(Scorer.responsibilities, cutoff=_FLOAT32_NATS, dtype=self._result_type(X)), X)

    def fit_predict(self, X: RowsLike, y: object = None) -> Integers:  # type: ignore[override]
        """`fit`, then `predict` on the same rows."""
        return self.fit(X).predict(X)

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:  # type: ignore[override]
        """Random rows, in the order of their components, and the component of each."""
        rows, components = super().sample(n_samples)
        order = np.argsort(components, kind="stable")
        return rows[order], components[order]

    def _result_type(self, X: RowsLike) -> type:
        return np.float64

    def _check_arguments(self, rows: Source) -> None:
        check_amount("reg_covar", self.reg_covar)
        check_choice("init_params", self.init_params, _STARTS)
        check_count("verbose_interval", self.verbose_interval)
        if len(rows) < 2:
            raise ValueError("a mixture needs two rows or more, but there is 1 sample")

    def _guard(self, seeding: Seeding[Gaussians]) -> Guard:
        return Guard(seeding.sample.floors(0.0), ridge=self.reg_covar)

    def _plain_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        """For every `init_params` but "kmeans"."""
        rows, count, guard = seeding.sample.rows, seeding.count, self._guard(seeding)
        means = rows.values[:count]
        if self.init_params == "k-means++":
            means = kmeans_plusplus(rows.values, count, random_state=draw_seed(seeding.rng))[0]
        blank = self._family.at(means.astype(np.float64), seeding.sample.floors(1.0))
        statistics = blank.zero_statistics()
        statistics.counts += 1  # each component has the one row at its mean
        if self.init_params == "random":
            statistics = _at_random(blank, rows, seeding.rng)
        return MixtureFit(blank.maximised(statistics, guard), guard)

    def _first_pass(self, seeding: Seeding[Gaussians], em: EM[Gaussians]) -> MixtureFit[Gaussians]:
        """scikit-learn's other starts are asked for by name, so they are not repaired."""
        return super()._first_pass(seeding, em) if self.init_params == "kmeans" else self._found_start(seeding)

    def _set_mixture(self, model: Gaussians) -> None:
        super()._set_mixture(model)
        self.precisions_, self.precisions_cholesky_ = model.inverted(model.shown), model.precision_factors()

    def _warn_if_unconverged(self) -> None:
        if self.max_iter and not self.converged_:
            message = f"The best start did not converge in {self.max_iter} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _at_random(model: Gaussians, sample: Block, rng: np.random.Generator) -> MixtureStatistics:
    """The statistics of random responsibilities."""
    shares, total = rng.random((len(model.means), len(sample))), model.zero_statistics()
    for k, weights in enumerate(shares / shares.sum(axis=0)):
        one = model.at(model.means[k : k + 1], model.variances[k])
        own = Scorer(one, exact=True).statistics(Block(sample.values, weights))
        total.counts[k], total.centred_sums[k] = own.counts[0], own.centred_sums[0]
        total.centred_squares[k] = own.centred_squares[0]
    return total


class GaussianMixture(_AsInSklearn, LikelihoodEstimator):
    """A mixture of Gaussians, with the arguments and attributes of `sklearn.mixture.GaussianMixture`.

    Examples
    --------
    >>> from bagmix.compat import GaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) + 9 * (np.arange(200) % 2)[:, None]
    >>> GaussianMixture(2, reg_covar=1e-4, random_state=0).fit(X).covariances_.shape
    (2, 2, 2)
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: RowsLike, y: object = None) -> Self:
        """Runs EM from each of `n_init` starts, and keeps the fit of highest likelihood."""
        with self._fitting(X, None) as rows:
            self._check_arguments(rows)
            check_amount("tol", self.tol)
            fit = self._fit(rows, self.tol)
            self.lower_bound_, self.lower_bounds_ = fit.score, fit.history
            for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_":
                setattr(self, name, getattr(self, name).astype(result_type(X), copy=False))
        self._warn_if_unconverged()
        return self

    def score_samples(self, X: RowsLike) -> Floats:
        """Each row's log-likelihood."""
        return super().score_samples(X).astype(self._result_type(X), copy=False)

    def _n_parameters(self) -> int:
        """Programs that work out a criterion of their own call this, although it is private in scikit-learn."""
        return self._scorer().model.n_parameters()

    def _sampled_model(self) -> Gaussians:
        require_fitted(self)
        try:
            return self._fitted_family.checked(self.weights_, self.means_, self.covariances_)
        except ValueError:  # rounding to float32 can make a thin covariance singular, but not its factor
            return self._scorer().model

    def _result_type(self, X: RowsLike) -> type:
        require_fitted(self)
        return np.result_type(result_type(X), result_type(self.weights_)).type

    def _given_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians] | None:
        count, rows = self.n_components, seeding.rows
        shapes = {"weights_init": (count,), "means_init": (count, rows.n_columns)}
        for name, shape in (shapes | {"precisions_init": self._family.shape(count, rows.n_columns)}).items():
            if (given := getattr(self, name)) is not None and np.shape(given) != shape:
                raise ValueError(f"{name} must have the shape {shape}, not {np.shape(given)}")
        if self._is_warm():  # it measures its first gain from the last fit
            return replace(self._warm_start(seeding), score=getattr(self, "lower_bound_", -np.inf))
        if self.means_init is None:
            return None
        start = completed(seeding, replace(seeding.guard, ridge=self.reg_covar), None, self.means_init, None)
        return self._begun_at(self._with_given(start), seeding)

    def _found_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        fit = seeding.winner() if self.init_params == "kmeans" else self._plain_start(seeding)
        return replace(fit, model=self._with_given(fit.model))

    def _with_given(self, start: Gaussians) -> Gaussians:
        if self.weights_init is not None:
            with fields.naming("in weights_init,"):
                start = replace(start, weights=start.checked(self.weights_init, start.means, start.shown).weights)
        if self.precisions_init is not None:
            with fields.naming("in precisions_init,"):
                given = start.checked(start.weights, start.means, self.precisions_init)
            start = replace(start, covariances=start.from_shown(start.inverted(given.shown), *start.means.shape))
        return start

    def _scorer(self) -> Scorer[Gaussians]:
        """As in scikit-learn, scores follow what `precisions_cholesky_` says. Programs set that by hand."""
        require_fitted(self)
        family = self._fitted_family
        if "precisions_cholesky_" not in vars(self):
            return Scorer(family.checked(self.weights_, self.means_, self.covariances_), exact=True)

        def build(weights: Floats, means: Floats, factors: Floats) -> Gaussians:
            return family.checked(weights, means, family.from_precision_factors(np.asarray(factors, np.float64)))

        return scorer_of(self, ("weights_", "means_", "precisions_cholesky_"), build, exact=True)


class BayesianGaussianMixture(_AsInSklearn, bayesian.BayesianGaussianMixture):
    """A variational mixture, with the arguments and attributes of `sklearn.mixture.BayesianGaussianMixture`.

    Examples
    --------
    >>> from bagmix.compat import BayesianGaussianMixture
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) + 30 * (np.arange(400) % 2)[:, None]
    >>> int((BayesianGaussianMixture(n_components=5, random_state=0).fit(X).weights_ > 0.05).sum())
    2
    """

    exact = True  # `tol` is for the whole bound, and is finer than what dropped components would add to that

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: RowsLike, y: object = None) -> Self:  # type: ignore[override]
        """Updates the posterior from each of `n_init` starts, and keeps the fit of highest lower bound."""
        with self._fitting(X, None) as rows:
            self._check_arguments(rows)
            self._fit_posterior(rows)
        self._warn_if_unconverged()
        return self

    def _least_prior_share(self, n_rows: float) -> float:
        return 0.0 if self.reg_covar else super()._least_prior_share(n_rows)

    def _found_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        return super()._found_start(seeding) if self.init_params == "kmeans" else self._plain_start(seeding)
