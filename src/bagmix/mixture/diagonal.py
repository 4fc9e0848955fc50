"""The family of Gaussians with diagonal covariances. Equation numbers are the adapted-models paper's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.blocks import Block
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture.centres import Centres
from bagmix.mixture.family import Mixture, checked_weights_and_means, split_into_light
from bagmix.mixture.kernels import PackedMixture, Scorer, pack_diagonal
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils import fields
from bagmix.utils.typing import Floats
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
class DiagonalGaussians(Mixture):
    variances: Floats
    floor: Floats | float = 0.0  # each column's least variance, or that as a fraction of the column's own variance
    tame_variances: Floats | None = None  # the columns' variances in the training rows, wild cells apart

    description: ClassVar = "the mixture"
    _fields: ClassVar = {
        "variances": fields.array("components", "features", lowest=1e-75, highest=1e75).at("variances")
    }

    @classmethod
    def checked(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike,
        floor: float = 0.0,
        tame_variances: ArrayLike = (),
    ) -> Self:
        weights, means = checked_weights_and_means(weights, means)
        variances = np.array(variances, np.float64, order="C")
        if variances.shape != means.shape:
            raise ValueError(f"the variances have shape {variances.shape}, but the means {means.shape}")
        if not ((variances > 1e-75) & (variances < 1e75)).all():
            raise ValueError("the variances must be positive and finite, with square roots that float32 can hold")
        return cls(
            weights,
            means,
            variances,
            floor,
            np.array(tame_variances) if np.shape(tame_variances) == means.shape[1:] else None,
        )

    @classmethod
    def around(cls, scorer: Scorer[Centres], sample: Block, floor: float, tame_variances: Floats) -> Self:
        """Each cluster's own variances, plus one row's worth of the pooled ones, so that none starts as a spike."""
        centres, statistics = scorer.model, scorer.statistics(sample)
        total = statistics.counts.sum()
        pooled = np.broadcast_to(statistics.centred_squares.sum(axis=0) / total, centres.means.shape)
        return cls(centres.weights, centres.means, pooled, floor, tame_variances).maximised(
            statistics, total / len(sample)
        )

    @cached_property
    def inverse_deviations(self) -> Floats:
        return 1 / np.sqrt(self.variances)

    @cached_property
    def floors(self) -> Floats:
        return self._floors_after(0.0)

    def packed(self, exact: bool) -> PackedMixture:
        return pack_diagonal(self, exact)

    def diagonals(self) -> Floats:
        return self.variances

    def cutoff(self, exact: bool) -> float:
        neglected = 1e-9 if exact else 1e-3  # the responsibility that all the dropped components may hold together
        return math.log(len(self.means) / neglected)

    def maximised(
        self, statistics: MixtureStatistics, prior_counts: Floats | float = 0.0, least_weights: Floats | float = 0.0
    ) -> Self:
        """Equations 9 to 11."""
        shifts, variances = self._blended(statistics, prior_counts)
        counts = statistics.counts + prior_counts
        new = replace(
            self,
            weights=counts / counts.sum(),
            means=self.means + shifts,
            variances=variances,
            tame_variances=self.column_variances,
        )
        floors = new._floors_after(np.einsum("k,kd,kd->d", new.weights, shifts, shifts))
        split_into_light(new.weights, new.means, variances, (variances - floors) / floors, least_weights)
        np.maximum(variances, floors, out=variances)
        return new

    def adapted(self, statistics: MixtureStatistics, prior: MapPrior) -> Self:
        """Equations 25 to 30, from statistics about this mixture's means."""
        shifts, variances = self._blended(statistics, prior.relevance)
        new, total = replace(self), statistics.counts.sum()
        if "w" in prior.parameters and total > 0:
            new.weights = (statistics.counts + prior.weight_prior * self.weights) / (total + prior.weight_prior)
        if "m" in prior.parameters:
            new.means = self.means + shifts
        else:
            variances += shifts * shifts  # the spread about the mean that stays
        if "v" in prior.parameters:
            new.variances = np.maximum(variances, np.minimum(self.floors, self.variances))
        return new

    def least_useful_weights(self, statistics: MixtureStatistics, n_rows: int) -> float:
        return 2 / n_rows  # a Gaussian on a couple of rows is a spike that helps no other row

    def has_converged(self, gain: float, score: float, tol: float) -> bool:
        return abs(gain) < tol

    def far_score(self, typical: float) -> float:
        # This is five times the usual squared distance, and seven deviations more.
        return typical - 2 * self.means.shape[1] - 24

    def for_groups(self, weights: Floats, means: Floats, variances: Floats) -> Self:
        return replace(self, weights=weights, means=means, variances=variances + self.typical(self.variances)[7])

    def _blended(self, statistics: MixtureStatistics, prior_counts: Floats | float) -> tuple[Floats, Floats]:
        """The M step, its online form and MAP adaptation are all this: the old component counts as some rows."""
        shifts, variances, prior_fractions = statistics._moments(prior_counts)
        variances += self.variances * prior_fractions[:, None]
        return shifts, variances

    def _floors_after(self, moved: Floats | float) -> Floats:
        """A column's variance is the mixture's own, or the tame one where wild cells have inflated that.

        A variance is rounding error if it is tiny beside the column's value, or beside how far the means `moved`.
        """
        if isinstance(self.floor, np.ndarray):
            return self.floor
        centre = np.einsum("k,kd->d", self.weights, self.means)
        total = np.einsum("k,kd->d", self.weights, (self.means - centre) ** 2 + self.variances)
        tame = self.column_variances
        total = np.where(
            (total > 8 * tame) & (tame > 0), tame, total * (total > np.maximum(1e-26 * centre**2, 1e-6 * moved))
        )
        return floors_for(total, self.floor, centre)

    @cached_property
    def column_variances(self) -> Floats:
        """Wild cells apart. A mixture that was given, and not fitted, has no training rows, so some are drawn."""
        if self.tame_variances is not None:
            return self.tame_variances
        picks = np.searchsorted(np.cumsum(self.weights), np.linspace(0, self.weights.sum(), 258)[1:-1])
        return ColumnSpread.of(
            np.random.default_rng(0).normal(self.means[picks], np.sqrt(self.variances[picks]))
        ).variances


def floors_for(variances: Floats, fraction: float, centre: Floats) -> Floats:
    """The least variance in columns of these variances. If all are constant, only their values give a scale."""
    return np.maximum(max(fraction, _LOWEST_FLOOR) * or_usual(variances, (centre**2).mean() or 1.0), 1e-74)
