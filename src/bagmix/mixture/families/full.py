"""The families of Gaussians whose columns are correlated: with a covariance for each component, or one for all."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.moments import diagonals_of, products
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.runtime.machine import kernels, one_blas_thread, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers

# Of a component's own variances. Along an axis any thinner, float32 would get distances wrong by over 1%.
_THINNEST = 1e-10
# In deviations. From an origin this near to every mean, rounding moves a score by under 0.001 nat.
_MOST_SHARED_REACH = 1024
_FEWEST_POOLED_COLUMNS = 32  # with fewer, the products are no dearer than the sums that would replace them
_MOST_UNTHREADED_COLUMNS = 16
_MOST_CUBED_COLUMNS = 2**30  # in one call of a factorisation, so that Ctrl-C is soon seen


@dataclass(eq=False)
class FullGaussians(Gaussians):
    """`covariances` is [components, columns, columns]."""

    covariance_type = plain_type = "full"
    code = "VVV"
    is_correlated: ClassVar = True
    listed_cost: ClassVar[int] = 2
    metrics: ClassVar = (None, 0, 1, 0.5)
    _fields: ClassVar = {"covariances": fields.array("components", "features", "features").at("covariances")}

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return count, n_features, n_features

    @classmethod
    def from_shown(cls, covariances: Floats, count: int, n_features: int) -> Floats:
        return covariances

    @classmethod
    def constrained(cls, covariances: Floats, weights: Floats, floors: Floats | float) -> Floats:
        """Measure each column in units of its floor's root. Eigenvalues under 1 are then raised to 1."""
        floors = np.maximum(floors, _THINNEST * diagonals_of(covariances))
        for span in _brief_spans(covariances):
            thin = span.start + np.flatnonzero(~_exceed(covariances[span], floors[span]))
            if len(thin):
                covariances[thin] += _raises(covariances[thin], floors[thin])
        return covariances

    @classmethod
    def inverted(cls, shown: Floats) -> Floats:
        factors = _whiteners_of(shown)
        with one_blas_thread():
            return (factors.swapaxes(1, 2) @ factors).reshape(shown.shape)

    @classmethod
    def from_precision_factors(cls, factors: Floats) -> Floats:
        with one_blas_thread():
            return cls.inverted(factors @ factors.swapaxes(-1, -2))

    @classmethod
    def simpler(cls) -> type["FullGaussians"]:
        return TiedGaussians

    @classmethod
    def volumes(cls, covariances: Floats) -> Floats:
        """Where only the diagonals are given, or rounding has left a matrix singular, the diagonals serve."""
        volumes = super().volumes(covariances)
        if covariances.ndim == 3:
            whiteners, is_definite = _factorised(covariances)
            volumes[is_definite] = -2 * super().volumes(whiteners[is_definite])
        return volumes

    @cached_property
    def whiteners(self) -> Floats:
        """The inverse of each distinct covariance's lower Cholesky factor."""
        return _whiteners_of(self.covariances)

    @property
    def is_narrow(self) -> bool:
        return self.means.shape[1] <= kernels.MOST_NARROW_FULL_COLUMNS and self.means.size <= 256

    def packed(self, exact: bool) -> kernels.PackedFullMixture:
        return self.packed_narrow(self.means)

    def packed_narrow(self, anchors: Floats) -> kernels.PackedFullMixture:
        return kernels.PackedFullMixture(self.weights, self.means, self.whiteners, anchors)

    def check_covariances(self) -> None:
        super().check_covariances()
        deviations = np.sqrt(self.variances[: self.covariances.size // self.means.shape[1] ** 2])
        gaps = np.abs(self.covariances - self.covariances.swapaxes(-1, -2))
        if not (gaps <= 1e-4 * products(deviations, deviations, self.own_covariances())).all():
            raise ValueError("the covariances must be finite and symmetric")
        if np.abs(self.whiteners * self.scales()).max() > fields.FLOAT32_MAX:
            raise ValueError("a covariance is too thin for float32, beside the others")

    def own_whiteners(self) -> Floats:
        return np.broadcast_to(self.whiteners, FullGaussians.shape(*self.means.shape))

    def precision_factors(self) -> Floats:
        return self.whiteners.swapaxes(1, 2).reshape(self.covariances.shape).copy()

    @cached_property
    def log_determinants(self) -> Floats:
        return -2 * np.log(self.whiteners.diagonal(0, 1, 2)).sum(axis=1) + np.zeros(len(self.means))

    def total_square_distance(self, statistics: MixtureStatistics) -> float:
        with _one_thread_for(self.covariances):
            return float((self.whiteners @ statistics.centred_squares * self.whiteners).sum())

    def coloured(self, noise: Floats, components: Integers) -> Floats:
        with one_blas_thread():
            factors = np.broadcast_to(np.linalg.cholesky(self.covariances), FullGaussians.shape(*self.means.shape))
            rows = np.empty_like(noise)
            for k in np.unique(components):
                rows[components == k] = noise[components == k] @ factors[k].T
        return rows

    def extrapolated(self, before: Self, momentum: float) -> Self:
        """The covariances stay as they are if one of them would not be positive definite."""
        moved = super().extrapolated(before, momentum)
        covariances = self.covariances + momentum * (self.covariances - before.covariances)
        whiteners, is_definite = _factorised(covariances)
        if is_definite.all():
            moved.covariances, moved.whiteners = covariances, whiteners
        return moved

    def _floors_under_own(self) -> Floats:
        floors = np.broadcast_to(self.floors, self.whiteners.shape[:2])
        is_above = _exceed(self.covariances.reshape(self.whiteners.shape), 0.999 * floors)
        # A precision's trace bounds its largest eigenvalue.
        traces = np.einsum("kjd,kjd,kd->k", self.whiteners, self.whiteners, floors)
        return floors / np.where(is_above, 1, traces)[:, None]

    def _check_fields(self) -> None:
        self.check_covariances()


@dataclass(eq=False)
class TiedGaussians(FullGaussians):
    """`covariances` is [columns, columns]."""

    covariance_type = plain_type = "tied"
    code = "EEE"
    listed_cost: ClassVar = 6
    _fields: ClassVar = {"covariances": fields.array("features", "features").at("covariances")}

    @staticmethod
    def shape(count: int, n_features: int) -> tuple[int, ...]:
        return n_features, n_features

    @classmethod
    def constrained(cls, covariances: Floats, weights: Floats, floors: Floats | float) -> Floats:
        return super().constrained(np.einsum("k,kab->ab", weights, covariances)[None], weights, floors)[0]

    def own_covariances(self) -> Floats:
        return np.broadcast_to(self.covariances, (len(self.means), *self.covariances.shape))

    def packed_narrow(self, anchors: Floats) -> kernels.PackedFullMixture:
        return kernels.PackedFullMixture(self.weights, self.means, self.whiteners, anchors, self._shared_origin)

    @property
    def can_pool_products(self) -> bool:
        return self.means.shape[1] >= _FEWEST_POOLED_COLUMNS and self._shared_origin is not None

    @cached_property
    def _shared_origin(self) -> Floats | None:
        origin = self.quantiles(self.means).median
        reach = np.einsum("kd,jd->kj", np.abs(self.means - origin), np.abs(self.whiteners[0])).max()
        return origin if reach <= _MOST_SHARED_REACH else None


def _one_thread_for(matrices: Floats) -> AbstractContextManager[None]:
    """BLAS starts no threads for a small matrix, and limiting them would take longer than the work."""
    return one_blas_thread() if matrices.shape[-1] > _MOST_UNTHREADED_COLUMNS else nullcontext()


def _brief_spans(matrices: Floats) -> Iterator[slice]:
    size = max(thread_count(), _MOST_CUBED_COLUMNS // matrices.shape[-1] ** 3)
    for first in range(0, len(matrices), size):
        stop_if_abandoned()
        yield slice(first, first + size)


def _factorised(covariances: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The inverses of the lower Cholesky factors, and which of the covariances are positive definite."""
    matrices = np.ascontiguousarray(covariances).reshape(-1, *covariances.shape[-2:])
    parts = [kernels.whiteners(matrices[span], thread_count()) for span in _brief_spans(matrices)]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([whiteners for whiteners, _ in parts]), np.concatenate([are for _, are in parts])


def _whiteners_of(covariances: Floats) -> Floats:
    whiteners, is_definite = _factorised(covariances)
    if not is_definite.all():
        raise ValueError(
            f"the matrices must be symmetric, positive-definite and finite, but number {is_definite.argmin()} is not; "
            "a small amount added to the diagonal mends one that is only singular"
        )
    return whiteners


def _exceed(covariances: Floats, floors: Floats) -> NDArray[np.bool_]:
    """Which covariances are above the diagonal matrix of their floors, in every direction."""
    return kernels.exceed(np.ascontiguousarray(covariances), np.ascontiguousarray(floors), thread_count())


def _raises(covariances: Floats, floors: Floats) -> Floats:
    roots = np.sqrt(floors)
    units = products(roots, roots, covariances)
    with _one_thread_for(covariances):
        values, axes = np.linalg.eigh(covariances / units)
        scaled_axes = axes * np.sqrt(np.maximum(1 - values, 0))[:, None, :]
        added = scaled_axes @ scaled_axes.swapaxes(1, 2)
    return (added + added.swapaxes(1, 2)) / 2 * units
