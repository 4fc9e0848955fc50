"""Hard or soft assignment of rows to a codebook of either kind."""

from typing import Any

import numpy as np

from bagmix.mixture.kmeans import KMeans
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer, scorer_of

ASSIGNMENTS = ("hard", "soft")


def assigner(encoder: Any, codebook: Any) -> tuple[Scorer, float | None]:
    """The scorer and its cutoff. For soft assignment k-means is a mixture with equal weights and one variance."""
    if encoder.assignment == "hard":
        return codebook._scorer(), 0.0
    if not isinstance(codebook, KMeans) or codebook.variance_ < 1e-70:  # with no spread, soft is hard
        return codebook._scorer(), None
    centres = codebook._parameters()
    variances = np.broadcast_to(codebook.variance_, centres.means.shape)
    return scorer_of(encoder, Parameters(centres.weights, centres.means, variances), codebook.exact), None
