"""Hard or soft assignment of rows to a codebook of either kind."""

import math

import numpy as np
from sklearn.base import BaseEstimator

from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.centres import Centres
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kernels import Scorer, scorer_of
from bagmix.mixture.kmeans import KMeans
from bagmix.mixture.noise import leaving_noise, level_for_bags, squared_reach
from bagmix.runtime.derived import derived
from bagmix.utils.typing import Floats

ASSIGNMENTS = ("hard", "soft")


def assigner(encoder: BaseEstimator, codebook: KMeans | GaussianMixture) -> tuple[Scorer[Mixture], float | None]:
    """The scorer, which leaves out noise, and its cutoff."""
    cutoff = 0.0 if encoder.assignment == "hard" else None
    if isinstance(codebook, GaussianMixture):
        return leaving_noise(codebook._scorer(), level_for_bags(codebook._scorer())), cutoff
    return _of_centres(encoder, codebook), cutoff


def _of_centres(encoder: BaseEstimator, codebook: KMeans) -> Scorer[Mixture]:
    """For soft assignment, k-means is a mixture with equal weights and one variance."""
    if codebook.metric == "cosine":
        raise ValueError(
            "a codebook cannot have `metric='cosine'`; scale the rows to unit length, and use `metric='euclidean'`"
        )
    scorer, variance = codebook._scorer(), getattr(codebook, "variance_", None)
    if encoder.assignment == "soft" and variance is None:
        raise ValueError(
            "soft assignment needs the variance of rows about their centres, which given centres lack; "
            "set the codebook's variance_, or use assignment='hard'"
        )
    reach = math.inf if codebook.exact else _kept_reach(scorer.model, variance or 0.0)
    if encoder.assignment == "hard" or variance is None or variance < 1e-70:  # with no spread, soft is hard
        return leaving_noise(scorer, -reach)
    soft = scorer_of(codebook, ("cluster_centers_", "variance_"), _spherical, codebook.exact, encoder)
    at_centre = -math.log(soft.n_components) - soft.n_features / 2 * math.log(2 * math.pi * variance)
    return leaving_noise(soft, at_centre - reach / (2 * variance))


def _kept_reach(centres: Centres, variance: float) -> float:
    """Under thousands of centres, working it out takes as long as encoding a bag."""
    return derived(centres, lambda: (variance, squared_reach(centres, variance)), lambda kept: kept[0] == variance)[1]


def _spherical(means: Floats, variance: float) -> DiagonalGaussians:
    return DiagonalGaussians.checked(Centres.checked(means).weights, means, np.full(np.shape(means), variance))
