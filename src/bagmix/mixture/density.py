"""What the estimators of Gaussian mixtures share: their fitted attributes, and all that follows from a density."""

import math
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin

from bagmix.mixture.base import MixtureEstimator
from bagmix.mixture.families import FAMILIES, family_named
from bagmix.mixture.families.full import FullGaussians
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.fit.em import MixtureFit
from bagmix.mixture.fit.seeding import Seeding
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.noise import noise_level, scores_with_noise, total_with_noise
from bagmix.runtime.memory import require_memory
from bagmix.runtime.watched import Watched
from bagmix.utils import fields
from bagmix.utils.fitting import require_fitted, seeded
from bagmix.utils.typing import Floats, Integers, RowsLike, Seed
from bagmix.utils.validation import AMOUNT, check_count, check_parameters, choice

_BYTES_PER_PRODUCT = 80  # two models, their factors and packed forms, statistics and temporaries


class DensityEstimator(DensityMixin, MixtureEstimator[Gaussians]):
    covariance_type: str
    variance_floor: float
    warm_start: bool
    weights_, means_, _covariances = Watched(), Watched(), Watched()
    _fitted_type: str | None = None  # the parameter `covariance_type` may be set anew after a fit
    _parameters: ClassVar = {"covariance_type": choice(*FAMILIES), "variance_floor": AMOUNT}
    _fields: ClassVar = {
        "weights": fields.probabilities("components"),
        "means": fields.array("components", "features"),
        "variances": fields.either(
            fields.array("components"),
            fields.array("components or features", "features"),
            fields.array("components", "features", "features"),
        ).at("_covariances"),
        "form": fields.choice(*FAMILIES).at("_fitted_type").optional(),
        "robust_variances": fields.omitted().at("_robust_variances"),  # floors once followed these
        "lower_bound": fields.number().optional(),
    }
    _size_parameter = "n_components"

    @property
    def covariances_(self) -> Floats:
        """In the shape that `covariance_type` gives them."""
        if "_covariances" not in vars(self):
            raise AttributeError(f"this {type(self).__name__} has no covariances, since it is not fitted")
        return self._covariances

    @covariances_.setter
    def covariances_(self, covariances: Floats) -> None:
        self._covariances = covariances

    @property
    def variances_(self) -> Floats:
        """The covariances' diagonals. Unless those are all that there is, they cannot be edited."""
        covariances, family = self.covariances_, self._fitted_family
        if family.plain_type == "diag":
            return covariances
        held = family.from_shown(np.asarray(covariances), *np.shape(self.means_))
        return np.broadcast_to(family(self.weights_, np.asarray(self.means_), held).variances, np.shape(self.means_))

    @variances_.setter
    def variances_(self, variances: Floats) -> None:
        if (name := self._fitted_family.plain_type) != "diag":
            raise AttributeError(f"with covariance_type={name!r}, variances_ follows from covariances_; set that")
        self._covariances = variances

    @property
    def noise_weight_(self) -> float:
        """The share of the training rows that lay so far from every component that they were fitted as noise."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError(f"this {type(self).__name__} has no noise_weight_, since it is not fitted")
        return self._noise_share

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
        return self._per_row(self._scorer_type.responsibilities, X)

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
        scorer = self._scorer()
        level = noise_level(scorer.model) if self._noise_share else -math.inf
        scores = self._rows(X).map(partial(scores_with_noise, scorer, level))
        offset = self._score_offset()
        return scores + offset if offset else scores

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
        level = noise_level(scorer.model) if self._noise_share else -math.inf
        return rows.sum(partial(total_with_noise, scorer, level)) / rows.total_weight() + self._score_offset()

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
        model = self._sampled_model()
        check_count("n_samples", n_samples)
        rng = seeded(self.random_state if random_state is None else random_state)
        components = rng.choice(len(self.weights_), n_samples, p=self.weights_ / self.weights_.sum(dtype=np.float64))
        noise = rng.standard_normal((n_samples, model.means.shape[1]))
        return model.means[components] + model.coloured(noise, components), components

    @property
    def _family(self) -> type[Gaussians]:
        return family_named(self.covariance_type)

    @property
    def _has_noise(self) -> bool:  # type: ignore[override]
        return not self.exact and self._n_components > 1  # one Gaussian has the mean and variance of all the rows

    @property
    def _fitted_family(self) -> type[Gaussians]:
        return family_named(self._fitted_type or self.covariance_type)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        if issubclass(self._family, FullGaussians):
            count = self._n_components
            what = f"{count:,} components with covariance_type={self.covariance_type!r} on {n_features:,} columns"
            remedy = "Use covariance_type='diag', or fewer components or columns"
            require_memory(_BYTES_PER_PRODUCT * count * n_features**2, what, remedy)
        return super()._plan(n_features, n_classes)

    def _is_warm(self) -> bool:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return False
        self._check_same_family("warm_start")
        return True

    def _warm_start(self, seeding: Seeding[Gaussians]) -> MixtureFit[Gaussians]:
        self._check_start(self.means_, seeding.rows)
        return self._begun_at(self._scorer().model, seeding, self._noise_share)

    def _begun_at(
        self, model: Gaussians, seeding: Seeding[Gaussians], noise_share: float = 0.0
    ) -> MixtureFit[Gaussians]:
        """A given start gets no repair, so it has noise only if that takes no more ordinary rows than it has before."""
        start, level = super()._begun_at(model, seeding), noise_level(model)
        if self._has_noise:
            is_noise = Scorer(model, self.exact).log_likelihoods(seeding.sample.rows) < level
            start.noise_level = level if is_noise.mean() <= 2 * noise_share else -np.inf
        return start

    def _check_same_family(self, what: str) -> None:
        if self._family is not self._fitted_family:
            raise ValueError(
                f"{what} goes on from {self._fitted_type!r} covariances, but covariance_type is now "
                f"{self.covariance_type!r}"
            )

    def _sampled_model(self) -> Gaussians:
        return self._scorer().model

    def _floor(self) -> float:
        check_parameters(self, "variance_floor")
        return self.variance_floor

    def _scorer(self) -> Scorer[Gaussians]:
        require_fitted(self)
        self._floor()
        names = "_fitted_type", "weights_", "means_", "_covariances", "variance_floor"
        return scorer_of(
            self, names, lambda _, *parts: self._fitted_family.checked(*parts), self.exact, kind=self._scorer_type
        )

    def _score_offset(self) -> float:
        """What a row's score has beyond its log-likelihood under the scorer's mixture."""
        return 0.0

    def _set_mixture(self, model: Gaussians) -> None:
        self.weights_, self.means_, self._covariances = model.weights, model.means, model.shown
        self._fitted_type = model.covariance_type

    def _check_fields(self) -> None:
        super()._check_fields()
        self._fitted_type = self._fitted_type or "diag"
        self._fitted_family.checked(self.weights_, self.means_, self._covariances)

    def __sklearn_is_fitted__(self) -> bool:
        return "means_" in vars(self)


class LikelihoodEstimator(DensityEstimator):
    """One that maximises the likelihood, so that criteria which penalise its parameters apply."""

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
        return float(self._scorer().model.n_parameters() * math.log(len(scores)) - 2 * scores.sum(dtype=np.float64))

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
        return float(-2 * self.score_samples(X).sum(dtype=np.float64) + 2 * self._scorer().model.n_parameters())
