"""Moving centres from where they do little to where they would do much.

Seeding sees a sample, without its extreme rows. If the rows have a heavy tail, as prices and durations do, that leaves
the tail far too few centres, and Lloyd's algorithm cannot bring more: each centre moves only among its neighbours.
"""

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.utils.typing import Floats

_SPLIT_GAIN = 0.6  # of the variance in the column that is split; for a normal column it is 2 / pi
_WORTHWHILE = 0.005  # of the inertia
_MOST_MERGES = 512


def rebalance(weights: Floats, means: Floats, variances: Floats) -> bool:
    """In place, merges the cheapest pairs of clusters and splits the most scattered. Returns whether that paid."""
    inertias, gains = weights * variances.sum(axis=1), _SPLIT_GAIN * weights * variances.max(axis=1)
    least_gain, usual = _WORTHWHILE * inertias.sum(), np.median(inertias)
    if len(weights) < 3 or np.maximum(gains - usual, 0).sum() <= least_gain:
        return False
    donors = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > usual)]
    tight = np.argsort(inertias, kind="stable")[: min(4 * len(donors) + 16, _MOST_MERGES)]
    pairs = weights[tight, None] * weights / (weights[tight, None] + weights + 1e-300)
    costs = pairs * cdist(means[tight], means, "sqeuclidean")  # the rise in inertia (Ward)
    costs[np.arange(len(tight)), tight] = costs[:, donors] = costs[np.isin(tight, donors)] = np.inf
    partners, cheapest = costs.argmin(axis=1), costs.min(axis=1)

    swaps: list[tuple[int, int, int]] = []
    taken: set[int] = set()
    total = 0.0
    for place in np.argsort(cheapest, kind="stable"):
        if len(swaps) == len(donors) or cheapest[place] >= gains[donor := donors[len(swaps)]]:
            break
        if not taken & (pair := {tight[place], partners[place]}):
            swaps.append((tight[place], partners[place], donor))
            taken, total = taken | pair, total + gains[donor] - cheapest[place]
    if total <= least_gain:
        return False
    for freed, kept, donor in swaps:
        weights[kept] += weights[freed]
        means[kept] += (means[freed] - means[kept]) * (weights[freed] / (weights[kept] or 1))
        column = variances[donor].argmax()
        weights[freed] = weights[donor] = weights[donor] / 2
        means[freed] = means[donor]
        means[[freed, donor], column] += np.sqrt(variances[donor, column]) * np.array([0.5, -0.5])
    return True
