"""The families: their parameters, statistics, M steps and guard. Nothing here imports the rest of `mixture`."""

from bagmix.mixture.families.constrained import EEI, EEV, EII, EVE, EVI, EVV, VEE, VEI, VEV, VVE
from bagmix.mixture.families.diagonal import DiagonalGaussians, SphericalGaussians
from bagmix.mixture.families.full import FullGaussians, TiedGaussians
from bagmix.mixture.families.registry import FAMILIES, family_named

__all__ = ["CODES", "FAMILIES", "PLAIN_TYPES", "family_named"]

_PLAIN = DiagonalGaussians, SphericalGaussians, TiedGaussians, FullGaussians
_INDEPENDENT = EII, SphericalGaussians, EEI, VEI, EVI, DiagonalGaussians
_CORRELATED = TiedGaussians, VEE, EVE, VVE, EEV, VEV, EVV, FullGaussians

PLAIN_TYPES = tuple(family.covariance_type for family in _PLAIN)  # those that scikit-learn has
CODES = tuple(family.code for family in (*_INDEPENDENT, *_CORRELATED))
FAMILIES.update(zip(PLAIN_TYPES + CODES, _PLAIN + _INDEPENDENT + _CORRELATED, strict=True))
