"""The families of Gaussians, by the name that `covariance_type` gives. The package lists them here on import."""

from typing import TYPE_CHECKING

from bagmix.utils.validation import check_choice

if TYPE_CHECKING:
    from bagmix.mixture.families.gaussians import Gaussians

FAMILIES: dict[str, type["Gaussians"]] = {}


def family_named(covariance_type: str) -> type["Gaussians"]:
    check_choice("covariance_type", covariance_type, FAMILIES)
    return FAMILIES[covariance_type]
