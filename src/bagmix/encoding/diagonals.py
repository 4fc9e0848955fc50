"""For the encoders whose equations hold only if a component's columns are independent."""

from typing import cast

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import leaving_noise, level_for_bags


def check_diagonal(encoder: BaseEstimator) -> None:
    mixture = encoder.mixture
    _require(encoder, mixture.estimator._fitted_family if isinstance(mixture, FrozenEstimator) else mixture._family)


def diagonal_scorer(encoder: BaseEstimator, mixture: GaussianMixture) -> Scorer[DiagonalGaussians]:
    """It leaves out noise."""
    scorer = mixture._scorer()
    _require(encoder, type(scorer.model))
    return cast(Scorer[DiagonalGaussians], leaving_noise(scorer, level_for_bags(scorer)))


def _require(encoder: BaseEstimator, family: type[Gaussians]) -> None:
    if not issubclass(family, DiagonalGaussians):
        raise ValueError(
            f"{type(encoder).__name__} needs diagonal covariances, but the mixture's are {family.covariance_type!r}. "
            "Give it covariance_type='diag', after DescriptorPCA to decorrelate the columns; or use BagOfWords or VLAD"
        )
