"""Centres for small, far clusters, which k-means++ on a few rows passes over and Lloyd's steps never reach."""

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.data.blocks import Block
from bagmix.mixture.centres import Centres
from bagmix.mixture.kernels import Scorer
from bagmix.utils.typing import Floats, Integers

_FAR = 8  # times the mean squared distance
_MOST_ROWS = 128
_MOST_TERMS = 2**24


def with_far_clusters(centres: Centres, sample: Block, exact: bool) -> Centres:
    """Merges two centres and puts the spare one on a far row, for as long as that lowers the inertia."""
    distances = -Scorer(centres, exact).log_likelihoods(sample)
    row_weights = sample.weights_or_ones()
    row_weights = row_weights / row_weights.sum()
    far = np.flatnonzero(distances > _FAR * (row_weights * distances).sum())
    if not len(far) or len(centres.means) < 2:
        return centres
    far = far[np.argsort(-distances[far], kind="stable")[:_MOST_ROWS]]
    points, distances, row_weights = sample.values[far], distances[far], row_weights[far]
    between = cdist(points, points, "sqeuclidean")

    weights, means = np.maximum(centres.weights, 1e-12), centres.means.copy()
    light = np.argsort(weights, kind="stable")[: max(1, _MOST_TERMS // means.size)]
    costs = _merging_costs(means, weights, light, np.arange(len(means)))
    while True:
        gains = (np.maximum(distances - between, 0) * row_weights).sum(axis=1)
        place, kept = divmod(int(costs.argmin()), len(means))
        if not gains.max() > costs[place, kept]:
            return Centres(weights / weights.sum(), means)
        spare, row = light[place], gains.argmax()
        pair = np.array([spare, kept])
        means[kept], weights[kept] = np.average(means[pair], axis=0, weights=weights[pair]), weights[pair].sum()
        means[spare], weights[spare] = points[row], row_weights[between[row] < distances].sum()
        distances = np.minimum(distances, between[row])
        moved = np.isin(light, pair)
        costs[:, pair] = _merging_costs(means, weights, light, pair)
        costs[moved] = _merging_costs(means, weights, light[moved], np.arange(len(means)))


def _merging_costs(means: Floats, weights: Floats, some: Integers, others: Integers) -> Floats:
    """Ward's rise in inertia, for each of `some` centres with each of the `others`."""
    costs = cdist(means[some], means[others], "sqeuclidean") / (1 / weights[some, None] + 1 / weights[others])
    return np.where(some[:, None] == others, np.inf, costs)
