"""The families of Gaussians whose columns are independent: with a variance for each column, or one for them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.family import Mixture, Uncorrelated
from bagmix.mixture.kernels import PackedMixture, pack_diagonal
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers


@dataclass(eq=False)
class DiagonalGaussians(Gaussians, Uncorrelated):
    """`covariances` is [components, columns]."""

    covariance_type: ClassVar = "diag"
    _fields: ClassVar = {
        "variances": fields.array("components", "features", lowest=1e-75, highest=1e75).at("covariances")
    }

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return count, n_features

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return covariances

    @classmethod
    def from_variances(cls, variances: Floats, weights: Floats) -> Floats:
        return variances

    @classmethod
    def inverted(cls, shown: Floats) -> Floats:
        return 1 / shown

    @classmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        return factors**-2

    @cached_property
    def inverse_deviations(self) -> Floats:
        return 1 / np.sqrt(self.variances)

    def packed(self, exact: bool) -> PackedMixture:
        return pack_diagonal(self, exact)

    def n_covariance_parameters(self) -> int:
        return self.shown.size

    def precision_factors(self) -> Floats:
        return 1 / np.sqrt(self.shown)

    @cached_property
    def log_determinants(self) -> Floats:
        return np.log(self.variances).sum(axis=1)

    def total_square_distance(self, statistics: MixtureStatistics) -> float:
        return float((statistics.centred_squares / self.variances).sum())

    def coloured(self, noise: Floats, components: Integers) -> Floats:
        return noise * np.sqrt(self.variances[components])

    def constrained(self, covariances: Floats, weights: Floats, floors: Floats) -> Floats:
        return np.maximum(covariances, floors)

    def _with(self, weights: Floats, means: Floats, variances: Floats) -> Self:
        return replace(self, weights=weights, means=means, covariances=self.from_variances(variances, weights))

    def for_groups(self, weights: Floats, means: Floats, variances: Floats) -> Self:
        return self._with(weights, means, variances + self.quantiles(self.variances).median)

    def following(self, stand_in: Mixture) -> Self:
        assert isinstance(stand_in, Gaussians)
        return self._with(stand_in.weights, stand_in.means, stand_in.variances)

    def _floors_under_own(self) -> Floats:
        return np.minimum(self.floors, self.variances)

    def _diagonals_of(self, covariances: Floats) -> Floats:
        return covariances


@dataclass(eq=False)
class SphericalGaussians(DiagonalGaussians):
    """A component's one variance is held in every column, so all that reads diagonal Gaussians reads these."""

    covariance_type: ClassVar = "spherical"

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return (count,)

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return np.repeat(covariances[:, None], n_features, axis=1)

    @classmethod
    def from_variances(cls, variances: Floats, weights: Floats) -> Floats:
        return cls.from_shown(variances.mean(axis=1), *variances.shape)

    @property
    def shown(self) -> Floats:
        return self.covariances[:, 0].copy()

    def constrained(self, covariances: Floats, weights: Floats, floors: Floats) -> Floats:
        return self.from_shown(np.maximum(covariances.mean(axis=1), floors.mean(axis=-1)), *covariances.shape)
