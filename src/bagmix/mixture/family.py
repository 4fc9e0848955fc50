"""What every family of mixtures has. A family is a class that holds the parameters, and owns its mathematics."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.mixture.kernels import PackedForTiles, PackedFullMixture, PackedMixture, PackedNarrowMixture, is_narrow
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers

_EMPTY = 1e-12  # the weight under which a component counts as having no rows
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
    _fields: ClassVar = {
        "weights": fields.probabilities("components").at("weights"),
        "means": fields.floats("components", "features").at("means"),
    }

    @abstractmethod
    def packed(self, exact: bool) -> PackedMixture | PackedFullMixture:
        """The form that the kernels read."""

    @abstractmethod
    def packed_narrow(self, anchors: Floats) -> PackedForTiles:
        """The form in which one kernel scores rows and gathers their statistics about `anchors`, if `is_narrow`."""

    @property
    @abstractmethod
    def is_narrow(self) -> bool:
        """Whether the columns are so few that statistics are best gathered with rows across the lanes."""

    @property
    @abstractmethod
    def moments_shape(self) -> tuple[int, ...]:
        """Of one component's second moments."""

    @staticmethod
    @abstractmethod
    def products(left: Floats, right: Floats) -> Floats:
        """Of two vectors for each component: the products of their entries that second moments hold."""

    @abstractmethod
    def cutoff(self, exact: bool) -> float:
        """The E step keeps the components that score within this many nats of a row's best."""

    @abstractmethod
    def maximised(
        self, statistics: MixtureStatistics, prior_counts: Floats | float = 0.0, least_weights: Floats | float = 0.0
    ) -> Self:
        """The M step, in which each old component counts as `prior_counts` rows.

        A component that is empty, or lighter than `least_weights`, is moved to take half of the most scattered one.
        """

    @abstractmethod
    def least_useful_weights(self, statistics: MixtureStatistics, n_rows: int) -> Floats | float:
        """While seeding on this many rows, the weights under which a component would do more good elsewhere."""

    @abstractmethod
    def has_converged(self, gain: float, score: float, tol: float) -> bool:
        """Whether EM should stop after a pass that raised the mean `score` of a row by this much."""

    @abstractmethod
    def far_score(self, typical: float) -> float:
        """The score under which a row is too far to belong to any component, where most rows score `typical`."""

    @abstractmethod
    def stand_in(self) -> "Uncorrelated":
        """What takes this mixture's place while components are merged."""

    @abstractmethod
    def following(self, stand_in: "Mixture") -> Self:
        """This mixture, with the changes that were made to its stand-in."""

    @abstractmethod
    def diagonals(self) -> Floats | None:
        """The components' variances in each column, or None where a score is minus a squared distance."""

    @staticmethod
    def seeding_rows(n_features: int) -> int:
        """The rows that seeding samples for each component."""
        return 256

    def rebalanced(self, statistics: MixtureStatistics) -> Self:
        """A better start, with components moved to where the statistics show too few; or else this very mixture."""
        return self

    def zero_statistics(self, n_groups: int = 1) -> MixtureStatistics:
        """With several groups, such as a pyramid's cells, each has its own run of components."""
        shape = (n_groups * len(self.means), self.means.shape[1])
        return MixtureStatistics(self, np.zeros(shape[0]), np.zeros(shape), np.zeros((shape[0], *self.moments_shape)))

    def quantiles(self, values: Floats) -> Quantiles:
        """By column, of a row of `values` for each component. They come from fifteen components picked by weight."""
        ordered = np.sort(values[np.searchsorted(np.cumsum(self.weights), _PICKS)], axis=0)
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

    def same_as(self, other: "Mixture") -> bool:
        if self is other or type(self) is not type(other):
            return self is other
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in fields.declared(type(self)))


class Uncorrelated(Mixture):
    """A family whose score is a sum over the columns, so that the squares are all the second moments that it needs."""

    @abstractmethod
    def packed(self, exact: bool) -> PackedMixture: ...

    @abstractmethod
    def for_groups(self, weights: Floats, means: Floats, variances: Floats) -> Self:
        """A mixture like this one, with a component for each small group of rows."""

    def packed_narrow(self, anchors: Floats) -> PackedForTiles:
        return PackedNarrowMixture(self.weights, self.means, self.diagonals(), anchors)

    @property
    def is_narrow(self) -> bool:
        return is_narrow(*self.means.shape)

    @property
    def moments_shape(self) -> tuple[int, ...]:
        return self.means.shape[1:]

    @staticmethod
    def products(left: Floats, right: Floats) -> Floats:
        return left * right

    def stand_in(self) -> Self:
        return self


def checked_weights_and_means(weights: ArrayLike, means: ArrayLike) -> tuple[Floats, Floats]:
    """Copies of arrays that come from the user, who may also have edited a fitted model's."""
    weights, means = np.array(weights, np.float64), np.array(means, np.float64, order="C")
    if means.ndim != 2 or not means.size:
        raise ValueError(f"the means must have the shape (n_components, n_features), not {means.shape}")
    if not (np.abs(means) <= np.finfo(np.float32).max).all():
        raise ValueError("the means hold NaN, infinity or a value too large for float32")
    if weights.shape != means.shape[:1]:
        raise ValueError(f"the weights have shape {weights.shape}, but there are {len(means)} means")
    if not (weights >= 0).all() or not abs(weights.sum() - 1) < 1e-3:
        raise ValueError(
            f"the weights must be at least 0 and sum to 1, but they sum to {weights.sum():g} from {weights.min():g}"
        )
    return weights, means


def split_into_light(
    weights: Floats, means: Floats, variances: Floats, excess: Floats, least: Floats | float
) -> tuple[Integers, Integers]:
    """In place, gives each component lighter than `least` half of one of the most scattered. Returns both kinds.

    `excess` is each component's variance in each column, beyond what no split could remove. A component is split
    along the column where that is largest.
    """
    light = np.flatnonzero(weights < np.maximum(least, _EMPTY))
    if not len(light):
        return light, light
    excess = np.maximum(excess, 0)
    scatter = weights * excess.sum(axis=1)
    scatter[light] = 0
    donors = np.argsort(-scatter, kind="stable")[: min(len(light), np.count_nonzero(scatter))]
    light, columns = light[: len(donors)], excess[donors].argmax(axis=1)
    offsets = 0.5 * np.sqrt(variances[donors, columns])
    weights[light] = weights[donors] = (weights[donors] + weights[light]) / 2
    means[light] = means[donors]
    means[light, columns] += offsets
    means[donors, columns] -= offsets
    return light, donors
