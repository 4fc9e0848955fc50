"""What every family of mixtures has. A family is a class that holds the parameters, and owns its mathematics."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import Moments, by_component
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.machine import kernels
from bagmix.utils import fields
from bagmix.utils.typing import Floats

LARGEST_VALUE = 1e150  # float64 must hold its square
_PICKS = (np.arange(15) + 0.5) / 15


class Quantiles(NamedTuple):
    low: Floats  # the 10% point
    median: Floats
    high: Floats  # the 90% point
    range: Floats


@dataclass(eq=False)
class Mixture(ABC):
    """Parameters are float64, and are never changed: an update gives a new mixture."""

    weights: Floats
    means: Floats

    description: ClassVar[str]
    has_covariances: ClassVar[bool] = True
    is_correlated: ClassVar[bool] = False  # whether second moments hold all the products of columns, or the squares
    listed_cost: ClassVar[int] = 12  # of scoring a component from a shortlist, beside its share of scoring them all
    # The metrics in which a start is sought, each as the power of the correlations that it divides out. None stands
    # for the columns' own units. A family need not try one that it has no means to express.
    metrics: ClassVar[tuple[float | None, ...]] = (None,)
    _fields: ClassVar = {
        "weights": fields.probabilities("components").at("weights"),
        "means": fields.array("components", "features").at("means"),
    }

    @classmethod
    @abstractmethod
    def from_moments(cls, moments: Moments, floors: Floats | float) -> Self:
        """The M step: the family's most likely mixture for groups of rows with these moments."""

    @abstractmethod
    def own_covariances(self) -> Floats:
        """Each component's, in the shape of second moments."""

    @abstractmethod
    def diagonals(self) -> Floats | None:
        """The components' variances in each column, or None where a score is minus a squared distance."""

    @abstractmethod
    def packed(self, exact: bool) -> kernels.PackedMixture | kernels.PackedFullMixture:
        """The form that the kernels read."""

    @abstractmethod
    def cutoff(self, exact: bool) -> float:
        """The E step keeps the components that score within this many nats of a row's best."""

    @abstractmethod
    def scales(self) -> Floats:
        """The size of a usual row's offset from its component, in each column."""

    @abstractmethod
    def in_units(self, units: Floats) -> tuple[Self, float, float]:
        """The same mixture for rows divided by `units`; and the factor and the offset that turn its scores back."""

    @abstractmethod
    def nats(self, gain: float, score: float) -> float:
        """A gain in the score, as a gain in log-likelihood, where a usual row has this `score`."""

    @abstractmethod
    def score_beyond(self, typical: float, distance: float) -> float:
        """Of a row whose squared distance in deviations is five times a usual row's, and `distance` more."""

    @abstractmethod
    def merging_bounds(self, one: Moments, other: Moments) -> Floats:
        """The most that the total score can lose when each pair of groups must share a component."""

    def merging_costs(self, one: Moments, other: Moments) -> Floats:
        """An estimate of what it does lose."""
        return self.merging_bounds(one, other)

    @abstractmethod
    def splitting_gains(self, moments: Moments, floors: Floats | float) -> Floats:
        """[components, columns]: the total score that is sure to be gained by splitting a group along a column."""

    @classmethod
    @abstractmethod
    def at(cls, means: Floats, variances: Floats) -> Self:
        """With equal weights, and these variances in every component. Statistics can be gathered about it."""

    @classmethod
    def simpler(cls) -> type["Mixture"]:
        """The family in which a candidate for this one makes its first steps. It has the same second moments."""
        return cls

    @classmethod
    def terms(cls, n_columns: int) -> int:
        """The work of scoring a row under a component, which is also about the component's number of parameters."""
        return 8 + n_columns * (n_columns + 3) // 2 if cls.is_correlated else 8 + n_columns

    @property
    def moments_shape(self) -> tuple[int, ...]:
        """Of one component's second moments."""
        return self.means.shape[1:] * (1 + self.is_correlated)

    @property
    def is_narrow(self) -> bool:
        """Whether the columns are so few that statistics are best gathered with rows across the lanes."""
        count, n_columns = self.means.shape
        return n_columns <= kernels.MOST_NARROW_COLUMNS and count * max(n_columns, 4) <= 1024

    @property
    def can_pool_products(self) -> bool:
        """Whether an M step needs only the sum of the components' second moments, and that can be gathered at once."""
        return False

    def packed_narrow(self, anchors: Floats) -> kernels.PackedForTiles:
        """The form in which one kernel scores rows and gathers their statistics about `anchors`, if `is_narrow`."""
        return kernels.PackedNarrowMixture(self.weights, self.means, self.diagonals(), anchors)

    def blended(self, statistics: MixtureStatistics, prior_counts: Floats | float = 0.0) -> Moments:
        """The moments of the rows, together with `prior_counts` more from each of this mixture's components.

        The M step, its online form and MAP adaptation all start so. A component with no rows stays as it is.
        """
        moments, prior_shares = statistics._moments(prior_counts)
        if prior_shares.any():
            moments.covariances += self.own_covariances() * by_component(prior_shares, moments.covariances)
        return moments

    def maximised(self, statistics: MixtureStatistics, guard: Guard, prior_counts: Floats | float = 0.0) -> Self:
        """Equations 9 to 11, in which each old component counts as `prior_counts` rows."""
        moments = self.blended(statistics, prior_counts)
        fresh_share = statistics.counts.sum() / moments.counts.sum()
        return self._updated(guard.regularised(moments, fresh_share), guard.floors)

    def _updated(self, moments: Moments, floors: Floats | float) -> Self:
        """`from_moments`, for which an M step that iterates may start from this mixture."""
        return self.from_moments(moments, floors)

    def gain_since(self, before: Self) -> float:
        """What the M step that led here gained for each row, if the parameters alone can say."""
        return np.inf

    def extrapolated(self, before: Self, momentum: float) -> Self:
        """Further along the way that led here from `before`."""
        weights = self.weights * growth(before.weights, self.weights) ** momentum
        means = self.means + momentum * (self.means - before.means)
        return replace(self, weights=weights / weights.sum(), means=means)

    def zero_statistics(self, n_groups: int = 1) -> MixtureStatistics:
        """With several groups, such as a pyramid's cells, each has its own run of components."""
        shape = (n_groups * len(self.means), self.means.shape[1])
        return MixtureStatistics(self, np.zeros(shape[0]), np.zeros(shape), np.zeros((shape[0], *self.moments_shape)))

    def quantiles(self, values: Floats) -> Quantiles:
        """By column, of a row of `values` for each component. They come from fifteen components picked by weight."""
        ordered = values[self.weights.cumsum().searchsorted(_PICKS)]
        ordered.sort(axis=0)
        return Quantiles(ordered[1], ordered[7], ordered[13], ordered[-1] - ordered[0])

    def centre_and_scatter(self, deviations: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """Each column's mean, and the variance of the means about it, once far components have been drawn in.

        `deviations` are those of a typical component.
        """
        low, median, high, _ = self.quantiles(self.means)
        reach = 8 * (high - low + deviations)
        offsets = np.clip(self.means - median, -reach, reach)
        shift = np.einsum("k,kd->d", self.weights, offsets)
        return median + shift, np.maximum(np.einsum("k,kd,kd->d", self.weights, offsets, offsets) - shift * shift, 0)

    def is_worth_screening(self, exact: bool) -> bool:
        """Below these sizes, turning a row into integers costs more than the screen saves."""
        return not exact and len(self.means) >= 48 and self.means.shape[1] >= 12

    def same_as(self, other: "Mixture") -> bool:
        if self is other or type(self) is not type(other):
            return self is other
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in fields.declared(type(self)))


def growth(before: Floats, after: Floats) -> Floats:
    """Their ratio, within the limits in which it is safe to repeat."""
    return np.minimum(np.maximum(after, before / 2), 2 * before) / np.maximum(before, 1e-300)


def checked_weights_and_means(weights: ArrayLike, means: ArrayLike) -> tuple[Floats, Floats]:
    """Copies of arrays that come from the user, who may also have edited a fitted model's."""
    weights, means = np.array(weights, np.float64), np.array(means, np.float64, order="C")
    if means.ndim != 2 or not means.size:
        raise ValueError(f"the means must have the shape (n_components, n_features), not {means.shape}")
    if not (np.abs(means) <= LARGEST_VALUE).all():
        raise ValueError("the means hold NaN, infinity or a value too large to square")
    if weights.shape != means.shape[:1]:
        raise ValueError(f"the weights have shape {weights.shape}, but there are {len(means)} means")
    if not (weights >= 0).all() or not abs(weights.sum() - 1) < 1e-3:
        raise ValueError(
            f"the weights must be at least 0 and sum to 1, but they sum to {weights.sum():g} from {weights.min():g}"
        )
    return weights, means
