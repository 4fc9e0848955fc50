"""The families of Gaussians whose columns are correlated: with a covariance for each component, or one for all."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.family import Mixture
from bagmix.mixture.kernels import PackedFullMixture, exceed, is_narrow_full, whiteners
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.machine import one_blas_thread
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers

# Of a component's own variances. Along an axis any thinner, float32 would get distances wrong by over 1%.
_THINNEST = 1e-10
# In deviations. From an origin this near to every mean, rounding moves a score by under 0.001 nat.
_MOST_SHARED_REACH = 1024


@dataclass(eq=False)
class FullGaussians(Gaussians):
    """`covariances` is [components, columns, columns]."""

    covariance_type: ClassVar = "full"
    _fields: ClassVar = {"covariances": fields.array("components", "features", "features").at("covariances")}

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return count, n_features, n_features

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return covariances

    @classmethod
    def from_variances(cls, variances: Floats, weights: Floats) -> Floats:
        return variances[:, :, None] * np.eye(variances.shape[1])

    @classmethod
    def inverted(cls, shown: Floats) -> Floats:
        factors = _whiteners_of(shown)
        with one_blas_thread():
            return (factors.swapaxes(1, 2) @ factors).reshape(shown.shape)

    @classmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        with one_blas_thread():
            return cls.inverted(factors @ factors.swapaxes(-1, -2))

    @staticmethod
    def products(left: Floats, right: Floats) -> Floats:
        return left[:, :, None] * right[:, None, :]

    @cached_property
    def whiteners(self) -> Floats:
        """The inverse of each distinct covariance's lower Cholesky factor."""
        return _whiteners_of(self.covariances)

    @property
    def is_narrow(self) -> bool:
        return is_narrow_full(*self.means.shape)

    @property
    def moments_shape(self) -> tuple[int, ...]:
        return (self.means.shape[1],) * 2

    def packed(self, exact: bool) -> PackedFullMixture:
        return self.packed_narrow(self.means)

    def packed_narrow(self, anchors: Floats) -> PackedFullMixture:
        return PackedFullMixture(self.weights, self.means, self.whiteners, anchors)

    def check_covariances(self) -> None:
        super().check_covariances()
        deviations = np.sqrt(self.variances[: self.covariances.size // self.means.shape[1] ** 2])
        gaps = np.abs(self.covariances - self.covariances.swapaxes(-1, -2))
        if not (gaps <= 1e-4 * self.products(deviations, deviations)).all():
            raise ValueError("the covariances must be finite and symmetric")
        if np.abs(self.whiteners).max() > fields.FLOAT32_MAX:
            raise ValueError("a covariance is too thin for float32; rescale the rows")

    def n_covariance_parameters(self) -> int:
        return len(self.whiteners) * math.comb(self.means.shape[1] + 1, 2)

    def precision_factors(self) -> Floats:
        return self.whiteners.swapaxes(1, 2).reshape(self.covariances.shape).copy()

    @cached_property
    def log_determinants(self) -> Floats:
        return -2 * np.log(self.whiteners.diagonal(0, 1, 2)).sum(axis=1) + np.zeros(len(self.means))

    def total_square_distance(self, statistics: MixtureStatistics) -> float:
        if self.is_narrow:  # limiting BLAS's threads would take longer than the sum
            return float(
                np.einsum("...jd,...de,...je->...", self.whiteners, statistics.centred_squares, self.whiteners).sum()
            )
        with one_blas_thread():
            return float((self.whiteners @ statistics.centred_squares * self.whiteners).sum())

    def coloured(self, noise: Floats, components: Integers) -> Floats:
        with one_blas_thread():
            factors = np.broadcast_to(np.linalg.cholesky(self.covariances), FullGaussians.shape(*self.means.shape))
            rows = np.empty_like(noise)
            for k in np.unique(components):
                rows[components == k] = noise[components == k] @ factors[k].T
        return rows

    def constrained(self, covariances: Floats, weights: Floats, floors: Floats) -> Floats:
        """Measure each column in units of its floor's root. Eigenvalues under 1 are then raised to 1."""
        floors = np.maximum(floors, _THINNEST * self._diagonals_of(covariances))
        thin = np.flatnonzero(~exceed(covariances, floors))
        if len(thin):
            units = self.products(roots := np.sqrt(floors[thin]), roots)
            with one_blas_thread():
                values, axes = np.linalg.eigh(covariances[thin] / units)
                raises = axes * np.sqrt(np.maximum(1 - values, 0))[:, None, :]
                added = raises @ raises.swapaxes(1, 2)
            covariances[thin] += (added + added.swapaxes(1, 2)) / 2 * units
        return covariances

    @staticmethod
    def seeding_rows(n_features: int) -> int:
        return max(256, 64 * n_features)

    def stand_in(self) -> DiagonalGaussians:
        return DiagonalGaussians(self.weights, self.means, self.variances.copy())

    def following(self, stand_in: Mixture) -> Self:
        """A component that was merged or replaced loses its correlations, and the next pass finds them again."""
        assert isinstance(stand_in, Gaussians)
        is_new = (stand_in.variances != self.variances).any(axis=1)[:, None, None]
        covariances = np.where(is_new, self.from_variances(stand_in.variances, stand_in.weights), self.covariances)
        return replace(self, weights=stand_in.weights, means=stand_in.means, covariances=covariances)

    def _floors_under_own(self) -> Floats:
        floors = np.broadcast_to(self.floors, self.whiteners.shape[:2])
        is_above = exceed(self.covariances.reshape(self.whiteners.shape), 0.999 * floors)
        # A precision's trace bounds its largest eigenvalue.
        traces = np.einsum("kjd,kjd,kd->k", self.whiteners, self.whiteners, floors)
        return floors / np.where(is_above, 1, traces)[:, None]

    def _diagonals_of(self, covariances: Floats) -> Floats:
        return np.einsum("...dd->...d", covariances)

    def _check_fields(self) -> None:
        self.check_covariances()


@dataclass(eq=False)
class TiedGaussians(FullGaussians):
    """`covariances` is [columns, columns]."""

    covariance_type: ClassVar = "tied"
    _fields: ClassVar = {"covariances": fields.array("features", "features").at("covariances")}

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return n_features, n_features

    @classmethod
    def from_variances(cls, variances: Floats, weights: Floats) -> Floats:
        return np.diag(np.einsum("k,kd->d", weights, variances))

    def packed_narrow(self, anchors: Floats) -> PackedFullMixture:
        origin = self.quantiles(self.means).median
        reach = np.einsum("kd,jd->kj", np.abs(self.means - origin), np.abs(self.whiteners[0])).max()
        shared_from = origin if reach <= _MOST_SHARED_REACH else None
        return PackedFullMixture(self.weights, self.means, self.whiteners, anchors, shared_from)

    def constrained(self, covariances: Floats, weights: Floats, floors: Floats) -> Floats:
        return super().constrained(np.einsum("k,kab->ab", weights, covariances)[None], weights, floors)[0]

    def following(self, stand_in: Mixture) -> Self:
        return replace(self, weights=stand_in.weights, means=stand_in.means)


def _whiteners_of(covariances: Floats) -> Floats:
    found, is_definite = whiteners(covariances.reshape(-1, *covariances.shape[-2:]))
    if not is_definite.all():
        raise ValueError(
            f"the matrices must be symmetric, positive-definite and finite, but number {is_definite.argmin()} is not; "
            "a small amount added to the diagonal mends one that is only singular"
        )
    return found
