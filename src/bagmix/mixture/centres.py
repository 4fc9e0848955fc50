"""The family of k-means: each row belongs wholly to its nearest centre, and scores minus its squared distance."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from bagmix.mixture.family import Mixture, Uncorrelated, checked_weights_and_means, split_into_light
from bagmix.mixture.kernels import PackedMixture, pack_centres
from bagmix.mixture.rebalancing import rebalance
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils.typing import Floats

_LITTLE_USED = 0.15  # of the mean weight


@dataclass(eq=False)
class Centres(Uncorrelated):
    """The weights are the clusters' shares of the rows. Online updates use them, and scores do not."""

    description: ClassVar = "k-means"

    @classmethod
    def checked(cls, centres: ArrayLike, weights: ArrayLike = ()) -> Self:
        """The weights are equal, unless there is one for each centre."""
        count = len(np.atleast_1d(centres))
        return cls(
            *checked_weights_and_means(
                weights if np.size(weights) == count else np.full(count, 1 / max(count, 1)), centres
            )
        )

    def packed(self, exact: bool) -> PackedMixture:
        return pack_centres(self, exact)

    def diagonals(self) -> None:
        return None

    def cutoff(self, exact: bool) -> float:
        return 0.0

    def maximised(
        self, statistics: MixtureStatistics, prior_counts: Floats | float = 0.0, least_weights: Floats | float = 0.0
    ) -> Self:
        shifts, variances, _ = statistics._moments(prior_counts)
        counts = statistics.counts + prior_counts
        weights, means = counts / counts.sum(), self.means + shifts
        # A variance that is tiny beside the squared shift is rounding error.
        split_into_light(weights, means, variances, variances - 1e-6 * shifts * shifts, least_weights)
        return type(self)(weights, means)

    def rebalanced(self, statistics: MixtureStatistics) -> Self:
        shifts, variances, _ = statistics._moments(0)
        weights, means = statistics.counts / statistics.counts.sum(), self.means + shifts
        return type(self)(weights, means) if rebalance(weights, means, variances - 1e-6 * shifts * shifts) else self

    def least_useful_weights(self, statistics: MixtureStatistics, n_rows: int) -> Floats:
        """A little-used centre can go if a neighbour would serve its rows, but not if it holds far outliers."""
        limits, limit = np.zeros(len(self.means)), _LITTLE_USED / len(self.means)
        small = np.flatnonzero(self.weights < limit)[:32]
        if len(small):
            gaps = np.partition(cdist(self.means[small], self.means, "sqeuclidean"), 1, axis=1)[:, 1]
            limits[small[gaps < -3 * statistics.log_likelihood / statistics.counts.sum()]] = limit
        return limits

    def has_converged(self, gain: float, score: float, tol: float) -> bool:
        return gain <= tol * abs(score)  # a loss is rounding error, at a fixed point

    def far_score(self, typical: float) -> float:
        return 8 * typical

    def for_groups(self, weights: Floats, means: Floats, variances: Floats) -> Self:
        return type(self)(weights, means)

    def following(self, stand_in: Mixture) -> Self:
        return type(self)(stand_in.weights, stand_in.means)
