"""The rest of mclust's families. The letters say whether volumes, shapes and axes are Equal, Variable or the Identity.

cext/kernels/precise/constrain.hpp derives their M steps.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.diagonal import DiagonalGaussians, SphericalGaussians
from bagmix.mixture.families.full import FullGaussians
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.moments import Moments
from bagmix.runtime.machine import kernels
from bagmix.utils.typing import Floats


@dataclass(eq=False)
class _Constrained(Gaussians):
    @classmethod
    def constrained(
        cls, covariances: Floats, weights: Floats, floors: Floats | float, like: Floats | None = None
    ) -> Floats:
        """The components share one row of floors, the lowest."""
        floors = np.broadcast_to(floors, covariances.shape[:2]).min(axis=0).astype(np.float64)
        return kernels.constrained(cls.code, covariances, weights / weights.sum(), floors, like)

    def extrapolated(self, before: Self, momentum: float) -> Self:
        """The covariances stay, since a step beyond them would leave the family."""
        return Mixture.extrapolated(self, before, momentum)


@dataclass(eq=False)
class _SharedAxes(_Constrained, FullGaussians):
    def _updated(self, moments: Moments, floors: Floats | float) -> Self:
        """The new axes are sought from the old ones."""
        like = np.ascontiguousarray(self.covariances[0])
        covariances = self.constrained(moments.covariances, moments.weights, floors, like)
        return replace(self, weights=moments.weights, means=moments.means, covariances=covariances)


class EII(_Constrained, SphericalGaussians):
    covariance_type = code = "EII"


class EEI(_Constrained, DiagonalGaussians):
    covariance_type = code = "EEI"


class VEI(_Constrained, DiagonalGaussians):
    covariance_type = code = "VEI"


class EVI(_Constrained, DiagonalGaussians):
    covariance_type = code = "EVI"


class VEE(_Constrained, FullGaussians):
    covariance_type = code = "VEE"


class EVE(_SharedAxes):
    covariance_type = code = "EVE"


class VVE(_SharedAxes):
    covariance_type = code = "VVE"


class EEV(_Constrained, FullGaussians):
    covariance_type = code = "EEV"


class VEV(_Constrained, FullGaussians):
    covariance_type = code = "VEV"


class EVV(_Constrained, FullGaussians):
    covariance_type = code = "EVV"
