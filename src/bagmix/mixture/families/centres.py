"""The family of k-means: each row belongs wholly to its nearest centre, and scores minus its squared distance."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.forms import at_unit_length
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture, checked_weights_and_means
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.machine import kernels, thread_count
from bagmix.utils.typing import Floats

_MOST_LOPSIDED = 1e6
_LEAST_COSINE = 0.01
_ROUNDING = 1e-12  # the squared distance within which float32 cannot tell unit rows apart


@dataclass(eq=False)
class Centres(Mixture):
    """The weights are the clusters' shares of the rows. Online updates use them, and scores do not."""

    description: ClassVar = "k-means"
    has_covariances: ClassVar = False

    @classmethod
    def checked(cls, centres: ArrayLike, weights: ArrayLike = ()) -> Self:
        """The weights are equal, unless there is one for each centre."""
        count = len(np.atleast_1d(centres))
        if np.size(weights) != count:
            weights = np.full(count, 1 / max(count, 1))
        return cls(*checked_weights_and_means(weights, centres))

    @classmethod
    def from_moments(cls, moments: Moments, floors: Floats | float) -> Self:
        return cls(moments.weights, moments.means)

    @classmethod
    def at(cls, means: Floats, variances: Floats) -> Self:
        return cls.checked(means)

    def maximised(self, statistics: MixtureStatistics, guard: Guard, prior_counts: Floats | float = 0.0) -> Self:
        """Centres have no covariances to blend or to guard."""
        statistics._check_finite()
        counts = statistics.counts + prior_counts
        shifts = statistics.centred_sums / np.maximum(counts, 1e-300)[:, None]
        return type(self)(counts / counts.sum(), self.means + shifts)

    def gain_since(self, before: Self) -> float:
        shifts = self.means - before.means
        return float(np.vecdot(shifts, shifts) @ self.weights)

    def own_covariances(self) -> Floats:
        return np.zeros(self.means.shape)

    def diagonals(self) -> None:
        return None

    def packed(self, exact: bool) -> kernels.PackedMixture:
        origin, screen = self.quantiles(self.means).median, None
        if self.is_worth_screening(exact):
            ones = np.ones(len(origin))
            origin, screen = self.centre_and_scatter()[0], (ones, ones, ones / 2)
        return kernels.PackedMixture(np.zeros(len(self.means)), self.means, None, origin, screen, thread_count())

    def cutoff(self, exact: bool) -> float:
        return 0.0

    def scales(self) -> Floats:
        """Distances need one scale for all the columns. A lone centre has only its own size to give one."""
        low, median, high, _ = self.quantiles(self.means)
        sides = [side for side in ((high - median).max(), (median - low).max()) if side]
        # One side may reach to a fill value such as 1e37, in whose units the real rows would all be one.
        width = min((high - low).max(), _MOST_LOPSIDED * min(sides, default=0))
        return np.full(len(median), width or np.abs(median).max() or 1.0)

    def in_units(self, units: Floats) -> tuple["Centres", float, float]:
        return Centres(self.weights, self.means / units), float(units[0] ** 2), 0.0

    def nats(self, gain: float, score: float) -> float:
        """K-means is the mixture whose components share one variance, which is the inertia for a row and column."""
        return self.means.shape[1] / 2 * gain / max(-score, 1e-300)

    def score_beyond(self, typical: float, distance: float) -> float:
        return typical * (5 + distance / self.means.shape[1])

    def merging_bounds(self, one: Moments, other: Moments) -> Floats:
        """Ward's rise in inertia."""
        gaps = one.means - other.means
        return one.counts * other.counts / (one.counts + other.counts + 1e-300) * np.vecdot(gaps, gaps)

    def splitting_gains(self, moments: Moments, floors: Floats | float) -> Floats:
        return tuning.SPLIT_GAIN * moments.counts[:, None] * moments.variances


@dataclass(eq=False)
class Directions(Centres):
    """Spherical k-means (Dhillon and Modha, 2001). Rows and centres have unit length, so |x - c|^2 = 2 (1 - cos)."""

    description: ClassVar = "spherical k-means"

    def __post_init__(self) -> None:
        self.means = at_unit_length(self.means)

    def maximised(self, statistics: MixtureStatistics, guard: Guard, prior_counts: Floats | float = 0.0) -> Self:
        """The direction of the rows' sum. Each old row adds to that not a whole centre, but about the mean cosine."""
        cosine = 1 + statistics.log_likelihood / max(2 * statistics.counts.sum(), 1e-300)
        model = super().maximised(statistics, guard, prior_counts * max(cosine, _LEAST_COSINE))
        counts = statistics.counts + prior_counts
        model.weights = counts / counts.sum()
        has_cancelled = ~model.means.any(axis=1)
        model.means[has_cancelled] = self.means[has_cancelled]
        return model

    def merging_bounds(self, one: Moments, other: Moments) -> Floats:
        """Means that differ only in length have the same centre."""
        one, other = (replace(each, means=at_unit_length(each.means)) for each in (one, other))
        bounds = super().merging_bounds(one, other)
        return bounds * (bounds > _ROUNDING * np.minimum(one.counts, other.counts))

    def splitting_gains(self, moments: Moments, floors: Floats | float) -> Floats:
        return super().splitting_gains(moments, floors) * (moments.variances > _ROUNDING)

    def nats(self, gain: float, score: float) -> float:
        """Where every row lies on a centre, the score is rounding, and so is any gain in it."""
        return super().nats(gain, score if -score > _ROUNDING else -1.0)
