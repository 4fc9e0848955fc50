"""What Gaussians have in common, whatever their covariances. Equation numbers are the adapted-models paper's."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from bagmix.mixture import tuning
from bagmix.mixture.families.base import LARGEST_VALUE, Mixture, checked_weights_and_means
from bagmix.mixture.families.guard import share_floors
from bagmix.mixture.families.moments import Moments, by_component, diagonals_of, products
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.utils.typing import Floats, Integers
from bagmix.utils.validation import check_amount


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
    floor: float = 0.0  # the share of its column's variance under which adaptation takes no variance

    description: ClassVar = "the mixture"
    covariance_type: ClassVar[str]
    code: ClassVar[str]  # mclust's name
    plain_type: ClassVar[str]  # that of scikit-learn's family which holds this one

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
    def constrained(cls, covariances: Floats, weights: Floats, floors: Floats | float) -> Floats:
        """The family's most likely covariances above the floors, given each component's own about its new mean."""

    @classmethod
    @abstractmethod
    def inverted(cls, shown: Floats) -> Floats:
        """Covariances from precisions, or the other way."""

    @classmethod
    @abstractmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        """The covariances, as shown, that have these `precision_factors`."""

    @abstractmethod
    def own_whiteners(self) -> Floats:
        """For each component, what turns a row's offset into standard normal noise, in the shape of second moments."""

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
    def _floors_under_own(self) -> Floats:
        """The floors, lowered for any component that already lies under them."""

    @classmethod
    def checked(cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, floor: float = 0.0) -> Self:
        weights, means = checked_weights_and_means(weights, means)
        covariances = np.array(covariances, np.float64, order="C")
        if covariances.shape != (shape := cls.shape(*means.shape)):
            raise ValueError(
                f"the variances have shape {covariances.shape}, but means of shape {means.shape} with "
                f"covariance_type={cls.covariance_type!r} need {shape}"
            )
        model = cls(weights, means, cls.from_shown(covariances, *means.shape), floor)
        model.check_covariances()
        return model

    @classmethod
    def from_moments(cls, moments: Moments, floors: Floats | float) -> Self:
        weights = moments.weights
        return cls(weights, moments.means, cls.constrained(moments.covariances, weights, floors))

    @classmethod
    def at(cls, means: Floats, variances: Floats) -> Self:
        count, n_columns = means.shape
        if cls.is_correlated:
            covariances = np.broadcast_to(np.diag(variances), cls.shape(count, n_columns))
        else:
            covariances = cls.constrained(np.tile(variances, (count, 1)), np.ones(count), 0.0)
        return cls(np.full(count, 1 / count), means, covariances)

    @property
    def shown(self) -> Floats:
        return self.covariances

    def own_covariances(self) -> Floats:
        return self.covariances

    @property
    def variances(self) -> Floats:
        """[components, columns]."""
        return diagonals_of(self.own_covariances())

    @cached_property
    def floors(self) -> Floats:
        """For a mixture whose rows are not to hand. A variance that is tiny beside its column's value is rounding."""
        within = self.scales() ** 2
        centre = np.einsum("k,kd->d", self.weights, self.means)
        total = np.einsum("k,kd->d", self.weights, (self.means - centre) ** 2 + self.variances)
        return share_floors(self.floor, total * (total > 1e-26 * centre**2), within, centre)

    def check_covariances(self) -> None:
        if not ((self.variances >= LARGEST_VALUE**-2) & (self.variances <= LARGEST_VALUE**2)).all():
            raise ValueError("the variances must be positive and finite")

    def diagonals(self) -> Floats:
        return self.variances

    @classmethod
    def count_covariance_parameters(cls, count: int, n_columns: int) -> int:
        copies = [{"I": 0, "E": 1, "V": count}[letter] for letter in cls.code]
        return copies[0] + copies[1] * (n_columns - 1) + copies[2] * math.comb(n_columns, 2)

    def n_parameters(self) -> int:
        return self.means.size + len(self.weights) - 1 + self.count_covariance_parameters(*self.means.shape)

    def log_peaks(self) -> Floats:
        """Of each component's weight times its density at its mean."""
        log_weights = np.log(np.maximum(self.weights, 1e-300))
        return log_weights - (self.log_determinants + self.means.shape[1] * math.log(2 * math.pi)) / 2

    def cutoff(self, exact: bool) -> float:
        neglected = 1e-9 if exact else 1e-3  # the responsibility that all the dropped components may hold together
        return math.log(len(self.means) / neglected)

    def scales(self) -> Floats:
        return np.sqrt(self.quantiles(self.variances).median)

    def in_units(self, units: Floats) -> tuple[Self, float, float]:
        covariances = self.covariances / products(units[None], units[None], self.own_covariances())[0]
        return replace(self, means=self.means / units, covariances=covariances), 1.0, -float(np.log(units).sum())

    def nats(self, gain: float, score: float) -> float:
        return gain

    def lowest_typical_score(self) -> float:
        """Of a usual row of the widest component."""
        widest = float(self.log_determinants[self.weights > 0].max())
        return -(widest + self.means.shape[1] * math.log(2 * math.pi * math.e)) / 2

    def score_beyond(self, typical: float, distance: float) -> float:
        return typical - (4 * self.means.shape[1] + distance) / 2

    def merging_bounds(self, one: Moments, other: Moments) -> Floats:
        """Runnalls' (2007): half the rise in the rows' log determinants, were each row wholly in one component."""
        counts, share = _joint_counts(one, other)
        gaps, like = (one.means - other.means) * np.sqrt(share * (1 - share))[:, None], one.covariances
        joint = by_component(share, like) * like + by_component(1 - share, like) * other.covariances
        joint += products(gaps, gaps, like)
        of_joint, of_one, of_other = self.volumes(np.concatenate([joint, like, other.covariances])).reshape(3, -1)
        return counts * (of_joint - share * of_one - (1 - share) * of_other) / 2

    def merging_costs(self, one: Moments, other: Moments) -> Floats:
        """The bound, less the entropy of the choice between the two.

        That is exact for groups that lie apart, and too low for those that overlap. So among the merges that it finds
        free, a trace of the bound keeps the order.
        """
        bounds = self.merging_bounds(one, other)
        counts, share = _joint_counts(one, other)
        return np.maximum(bounds - counts * (entr(share) + entr(1 - share)), tuning.LEAST_MERGING_LOSS * bounds)

    @classmethod
    def volumes(cls, covariances: Floats) -> Floats:
        """The logarithms of their determinants."""
        return np.log(diagonals_of(covariances)).sum(axis=1)

    def splitting_gains(self, moments: Moments, floors: Floats | float) -> Floats:
        """A true Gaussian gains nothing by a split. So these pay only for a component that would otherwise be idle."""
        excess = np.maximum(moments.variances - 2 * floors, 0)
        return tuning.IDLE_GAIN * moments.counts[:, None] * excess / self.scales() ** 2

    def adapted(self, statistics: MixtureStatistics, prior: MapPrior) -> Self:
        """Equations 25 to 30, from statistics about this mixture's means."""
        moments = self.blended(statistics, prior.relevance)
        new, total = replace(self), statistics.counts.sum()
        if "w" in prior.parameters and total > 0:
            new.weights = (statistics.counts + prior.weight_prior * self.weights) / (total + prior.weight_prior)
        if "m" in prior.parameters:
            new.means = moments.means
        else:
            shifts = moments.means - self.means
            moments.covariances += products(shifts, shifts, moments.covariances)  # about the mean that stays
        if "v" in prior.parameters:
            counts = statistics.counts + (prior.relevance if total > 0 else 1)
            new.covariances = self.constrained(moments.covariances, counts / counts.sum(), self._floors_under_own())
        return new

    def entropy_of(self, statistics: MixtureStatistics) -> float:
        """Of the responsibilities: -sum r log r, where log r is a row's log joint density less its log-likelihood."""
        log_joint = (
            float(np.einsum("k,k->", statistics.counts, self.log_peaks())) - self.total_square_distance(statistics) / 2
        )
        return statistics.log_likelihood - log_joint


def _joint_counts(one: Moments, other: Moments) -> tuple[Floats, Floats]:
    """Of each pair; and the first one's share."""
    counts = one.counts + other.counts
    return counts, one.counts / np.maximum(counts, 1e-300)
