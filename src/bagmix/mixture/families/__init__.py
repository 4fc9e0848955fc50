"""The families: their parameters, statistics, M steps and guard. Nothing here imports the rest of `mixture`."""

from bagmix.mixture.families.diagonal import DiagonalGaussians, SphericalGaussians
from bagmix.mixture.families.full import FullGaussians, TiedGaussians
from bagmix.mixture.families.registry import FAMILIES, family_named

__all__ = ["FAMILIES", "family_named"]

for family in DiagonalGaussians, SphericalGaussians, TiedGaussians, FullGaussians:
    FAMILIES[family.covariance_type] = family
