"""Hard or soft assignment of rows to a codebook of either kind."""

import numpy as np
from sklearn.base import BaseEstimator

from bagmix.mixture.centres import Centres
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.family import Mixture
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.kmeans import KMeans
from bagmix.utils.typing import Floats

ASSIGNMENTS = ("hard", "soft")


def assigner(encoder: BaseEstimator, codebook: KMeans | GaussianMixture) -> tuple[Scorer[Mixture], float | None]:
    """The scorer and its cutoff. For soft assignment, k-means is a mixture with equal weights and one variance."""
    if encoder.assignment == "hard":
        return codebook._scorer(), 0.0
    if isinstance(codebook, GaussianMixture):
        return codebook._scorer(), None
    if (variance := getattr(codebook, "variance_", None)) is None:
        raise ValueError(
            "soft assignment needs the variance of rows about their centres, which given centres lack; "
            "set the codebook's variance_, or use assignment='hard'"
        )
    if variance < 1e-70:  # with no spread, soft is hard
        return codebook._scorer(), None
    return scorer_of(codebook, ("cluster_centers_", "variance_"), _spherical, codebook.exact, encoder), None


def _spherical(means: Floats, variance: float) -> DiagonalGaussians:
    return DiagonalGaussians.checked(Centres.checked(means).weights, means, np.full(np.shape(means), variance))
