"""The families of Gaussians whose columns are independent: with a variance for each column, or one for them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bagmix.mixture.families.base import growth
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.machine import kernels, thread_count
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers


@dataclass(eq=False)
class DiagonalGaussians(Gaussians):
    """`covariances` is [components, columns]."""

    covariance_type = plain_type = "diag"
    code = "VVI"
    metrics: ClassVar[tuple[float | None, ...]] = (None, 0)
    _fields: ClassVar = {"variances": fields.array("components", "features", lowest=1e-300).at("covariances")}

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return count, n_features

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return covariances

    @classmethod
    def constrained(cls, covariances: Floats, weights: Floats, floors: Floats | float) -> Floats:
        return np.maximum(covariances, floors)

    @classmethod
    def inverted(cls, shown: Floats) -> Floats:
        return 1 / shown

    @classmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        return factors**-2

    @cached_property
    def inverse_deviations(self) -> Floats:
        return 1 / np.sqrt(self.variances)

    def packed(self, exact: bool) -> kernels.PackedMixture:
        origin, screen = self.quantiles(self.means).median, None
        if self.is_worth_screening(exact):
            # Rounding to integers loses least if a row's features and a typical component's weights are of like size.
            capped = np.minimum(self.variances, 64 * self.quantiles(self.variances).high)
            within = np.einsum("k,kd->d", self.weights, capped)
            origin, between = self.centre_and_scatter(np.sqrt(within))
            square_mean = 0.5 * (1 + between / within)
            screen = np.sqrt(0.5 / within), square_mean, 0.5 / np.sqrt(square_mean)
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights)
        return kernels.PackedMixture(log_weights, self.means, self.variances, origin, screen, thread_count())

    def own_whiteners(self) -> Floats:
        return self.inverse_deviations

    def precision_factors(self) -> Floats:
        return 1 / np.sqrt(self.shown)

    @cached_property
    def log_determinants(self) -> Floats:
        return np.log(self.variances).sum(axis=1)

    def total_square_distance(self, statistics: MixtureStatistics) -> float:
        return float((statistics.centred_squares / self.variances).sum())

    def coloured(self, noise: Floats, components: Integers) -> Floats:
        return noise * np.sqrt(self.variances[components])

    def extrapolated(self, before: Self, momentum: float) -> Self:
        covariances = self.covariances * growth(before.covariances, self.covariances) ** momentum
        return replace(super().extrapolated(before, momentum), covariances=covariances)

    def _floors_under_own(self) -> Floats:
        return np.minimum(self.floors, self.variances)


@dataclass(eq=False)
class SphericalGaussians(DiagonalGaussians):
    """A component's one variance is held in every column, so all that reads diagonal Gaussians reads these."""

    covariance_type = plain_type = "spherical"
    code = "VII"
    metrics: ClassVar = (None,)

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return (count,)

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return np.repeat(covariances[:, None], n_features, axis=1)

    @classmethod
    def constrained(cls, covariances: Floats, weights: Floats, floors: Floats | float) -> Floats:
        least = np.atleast_1d(floors).mean(axis=-1)
        return cls.from_shown(np.maximum(covariances.mean(axis=1), least), *covariances.shape)

    @property
    def shown(self) -> Floats:
        return self.covariances[:, 0].copy()
