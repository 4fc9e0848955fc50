"""The families of Gaussians, by the name that `covariance_type` gives."""

from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.diagonal import DiagonalGaussians, SphericalGaussians
from bagmix.mixture.full import FullGaussians, TiedGaussians
from bagmix.utils.validation import check_choice

_ALL: tuple[type[Gaussians], ...] = DiagonalGaussians, SphericalGaussians, TiedGaussians, FullGaussians
FAMILIES = {family.covariance_type: family for family in _ALL}


def family_named(covariance_type: str) -> type[Gaussians]:
    check_choice("covariance_type", covariance_type, FAMILIES)
    return FAMILIES[covariance_type]
