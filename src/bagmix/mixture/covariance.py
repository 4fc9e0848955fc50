"""What Gaussians have in common, whatever their covariances. Equation numbers are the adapted-models paper's."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.blocks import Block
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture.family import Mixture, checked_weights_and_means, split_into_light
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.statistics import MixtureStatistics, by_component
from bagmix.utils.typing import Floats, Integers
from bagmix.utils.validation import check_amount

_LOWEST_FLOOR = 1e-12  # float32 rows resolve nothing finer


@dataclass(frozen=True)
class MapPrior:
    """How MAP adaptation weighs the background. `GaussianMixture.adapt` describes the three settings."""

    relevance: float
    weight_prior: float
    parameters: str

    def __post_init__(self) -> None:
        check_amount("relevance", self.relevance)
        check_amount("weight_prior", self.weight_prior)
        if not isinstance(self.parameters, str) or not set(self.parameters) <= set("wmv"):
            raise ValueError(f"parameters must be made of the letters w, m and v, not {self.parameters!r}")


@dataclass(eq=False)
class Gaussians(Mixture):
    covariances: Floats  # in the form that the family's mathematics uses; `shown` has the one that users see
    floor: Floats | float = 0.0  # each column's least variance, or that as a fraction of the column's own variance
    robust_variances: Floats | None = None  # the columns' variances in the training rows, extreme values apart
    ridge: float = 0.0  # added to every variance in the M step

    description: ClassVar = "the mixture"
    covariance_type: ClassVar[str]

    @staticmethod
    @abstractmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        """Of the covariances, as users give and see them."""

    @classmethod
    @abstractmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        """Covariances of that shape, in the form that the family holds."""

    @classmethod
    @abstractmethod
    def from_variances(cls, variances: Floats, weights: Floats) -> Floats:
        """The family's nearest covariances to these diagonal ones."""

    @classmethod
    @abstractmethod
    def inverted(cls, shown: Floats) -> Floats:
        """Covariances from precisions, or the other way."""

    @classmethod
    @abstractmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        """The covariances, as shown, that have these `precision_factors`."""

    @abstractmethod
    def n_covariance_parameters(self) -> int: ...

    @abstractmethod
    def precision_factors(self) -> Floats:
        """Upper triangles U, in the shape of `shown`, such that U U' is the inverse of a covariance."""

    @cached_property
    @abstractmethod
    def log_determinants(self) -> Floats:
        """Of each component's covariance."""

    @abstractmethod
    def total_square_distance(self, statistics: MixtureStatistics) -> float:
        """The sum over the rows and the components of responsibility times squared Mahalanobis distance."""

    @abstractmethod
    def coloured(self, noise: Floats, components: Integers) -> Floats:
        """Rows of standard normal noise, each given the covariance of its component."""

    @abstractmethod
    def constrained(self, covariances: Floats, weights: Floats, floors: Floats) -> Floats:
        """The family's most likely covariances above the floors, given each component's own about its new mean."""

    @abstractmethod
    def _floors_under_own(self) -> Floats:
        """The floors, lowered for any component that already lies under them."""

    @abstractmethod
    def _diagonals_of(self, covariances: Floats) -> Floats:
        """A view."""

    @classmethod
    def checked(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        floor: float = 0.0,
        robust_variances: ArrayLike = (),
    ) -> Self:
        weights, means = checked_weights_and_means(weights, means)
        covariances = np.array(covariances, np.float64, order="C")
        if covariances.shape != (shape := cls.shape(*means.shape)):
            raise ValueError(
                f"the variances have shape {covariances.shape}, but means of shape {means.shape} with "
                f"covariance_type={cls.covariance_type!r} need {shape}"
            )
        robust = np.array(robust_variances) if np.shape(robust_variances) == means.shape[1:] else None
        model = cls(weights, means, cls.from_shown(covariances, *means.shape), floor, robust)
        model.check_covariances()
        return model

    @classmethod
    def around(
        cls, scorer: Scorer[Mixture], sample: Block, floor: float, robust_variances: Floats, ridge: float = 0.0
    ) -> Self:
        """Each cluster's own covariance, plus one row's worth of the pooled one, so that none starts as a spike."""
        blank = cls.at(scorer.model, floor, robust_variances)
        statistics = scorer.statistics(sample, about=blank)
        total = statistics.counts.sum()
        pooled = np.broadcast_to(statistics.centred_squares.sum(axis=0) / total, statistics.centred_squares.shape)
        return replace(blank, covariances=pooled, ridge=ridge).maximised(statistics, total / len(sample))

    @classmethod
    def at(cls, other: Mixture, floor: Floats | float = 0.0, robust_variances: Floats | None = None) -> Self:
        """With the weights and means of another mixture, and unit covariances. Statistics can be gathered about it."""
        covariances = cls.from_variances(np.ones(other.means.shape), other.weights)
        return cls(other.weights, other.means, covariances, floor, robust_variances)

    @property
    def shown(self) -> Floats:
        return self.covariances

    @property
    def variances(self) -> Floats:
        """[components, columns]."""
        variances = self._diagonals_of(self.covariances)
        return variances if variances.ndim == 2 else np.broadcast_to(variances, self.means.shape)

    @cached_property
    def floors(self) -> Floats:
        return self._floors_after(0.0)

    def check_covariances(self) -> None:
        if not ((self.variances > 1e-75) & (self.variances < 1e75)).all():
            raise ValueError("the variances must be positive and finite, with square roots that float32 can hold")

    def diagonals(self) -> Floats:
        return self.variances

    def n_parameters(self) -> int:
        return self.means.size + len(self.weights) - 1 + self.n_covariance_parameters()

    def cutoff(self, exact: bool) -> float:
        neglected = 1e-9 if exact else 1e-3  # the responsibility that all the dropped components may hold together
        return math.log(len(self.means) / neglected)

    def maximised(
        self, statistics: MixtureStatistics, prior_counts: Floats | float = 0.0, least_weights: Floats | float = 0.0
    ) -> Self:
        """Equations 9 to 11."""
        shifts, covariances, prior_fractions = self._blended(statistics, prior_counts)
        self.add_to_diagonals(covariances, self.ridge * (1 - prior_fractions))
        counts = statistics.counts + prior_counts
        new = replace(
            self,
            weights=counts / counts.sum(),
            means=self.means + shifts,
            covariances=covariances,
            robust_variances=self.column_variances,
        )
        floors, variances = new._floors_after(np.einsum("k,kd,kd->d", new.weights, shifts, shifts)), new.variances
        light, donors = split_into_light(new.weights, new.means, variances, variances / floors - 1, least_weights)
        covariances[light] = covariances[donors]
        new.covariances = self.constrained(covariances, new.weights, floors)
        return new

    def adapted(self, statistics: MixtureStatistics, prior: MapPrior) -> Self:
        """Equations 25 to 30, from statistics about this mixture's means."""
        shifts, covariances, _ = self._blended(statistics, prior.relevance)
        new, total = replace(self), statistics.counts.sum()
        if "w" in prior.parameters and total > 0:
            new.weights = (statistics.counts + prior.weight_prior * self.weights) / (total + prior.weight_prior)
        if "m" in prior.parameters:
            new.means = self.means + shifts
        else:
            covariances += self.products(shifts, shifts)  # the spread about the mean that stays
        if "v" in prior.parameters:
            counts = statistics.counts + (prior.relevance if total > 0 else 1)
            new.covariances = self.constrained(covariances, counts / counts.sum(), self._floors_under_own())
        return new

    def add_to_diagonals(self, covariances: Floats, amounts: Floats) -> None:
        """In place, an amount for each component."""
        if amounts.any():
            self._diagonals_of(covariances)[:] += amounts[:, None]

    def entropy_of(self, statistics: MixtureStatistics) -> float:
        """Of the responsibilities: -sum r log r, where log r is a row's log joint density less its log-likelihood."""
        log_weights = np.log(np.maximum(self.weights, 1e-300))
        constants = log_weights - (self.log_determinants + self.means.shape[1] * math.log(2 * math.pi)) / 2
        log_joint = float(np.einsum("k,k->", statistics.counts, constants)) - self.total_square_distance(statistics) / 2
        return statistics.log_likelihood - log_joint

    def least_useful_weights(self, statistics: MixtureStatistics, n_rows: int) -> float:
        return 2 / n_rows  # a Gaussian on a couple of rows is a spike that helps no other row

    def has_converged(self, gain: float, score: float, tol: float) -> bool:
        return abs(gain) < tol

    def far_score(self, typical: float) -> float:
        # This is five times the usual squared distance, and seven deviations more.
        return typical - 2 * self.means.shape[1] - 24

    def _blended(self, statistics: MixtureStatistics, prior_counts: Floats | float) -> tuple[Floats, Floats, Floats]:
        """The M step, its online form and MAP adaptation are all this: the old component counts as some rows."""
        shifts, covariances, prior_fractions = statistics._moments(prior_counts)
        covariances += self.covariances * by_component(prior_fractions, covariances)
        return shifts, covariances, prior_fractions

    def _floors_after(self, moved: Floats | float) -> Floats:
        """A column's variance is the mixture's own, or the robust one where extreme values have inflated that.

        A variance is rounding error if it is tiny beside the column's value, or beside how far the means `moved`.
        """
        if isinstance(self.floor, np.ndarray):
            return self.floor
        centre = np.einsum("k,kd->d", self.weights, self.means)
        total = np.einsum("k,kd->d", self.weights, (self.means - centre) ** 2 + self.variances)
        robust = self.column_variances
        total = np.where(
            (total > 8 * robust) & (robust > 0), robust, total * (total > np.maximum(1e-26 * centre**2, 1e-6 * moved))
        )
        return floors_for(total, self.floor, centre)

    @cached_property
    def column_variances(self) -> Floats:
        """Extreme values apart. A mixture that was given, and not fitted, has no training rows, so some are drawn."""
        if self.robust_variances is not None:
            return self.robust_variances
        picks = np.searchsorted(np.cumsum(self.weights), np.linspace(0, self.weights.sum(), 258)[1:-1])
        return ColumnSpread.of(
            np.random.default_rng(0).normal(self.means[picks], np.sqrt(self.variances[picks]))
        ).variances


def floors_for(variances: Floats, fraction: float, centre: Floats) -> Floats:
    """The least variance in columns of these variances. If all are constant, only their values give a scale."""
    return np.maximum(max(fraction, _LOWEST_FLOOR) * or_usual(variances, (centre**2).mean() or 1.0), 1e-74)
