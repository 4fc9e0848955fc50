"""Centres for small, far clusters, which k-means++ on a few rows passes over and Lloyd's steps never reach."""

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.data.blocks import Rows
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer

_FAR = 8  # times the mean squared distance
_MOST_ROWS = 128
_MOST_TERMS = 2**24


def with_far_clusters(centres: Parameters, sample: Rows, exact: bool) -> Parameters:
    """Merges two centres and puts the spare one on a far row, for as long as that lowers the inertia."""
    distances = -Scorer(centres, exact).log_likelihoods(sample)
    shares = np.ones(sample.n_rows) if sample.weights is None else sample.weights
    shares = shares / shares.sum()
    far = np.flatnonzero(distances > _FAR * (shares * distances).sum())
    if not len(far) or len(centres.means) < 2:
        return centres
    far = far[np.argsort(-distances[far], kind="stable")[:_MOST_ROWS]]
    points, distances, shares = sample.matrix[far], distances[far], shares[far]
    between = cdist(points, points, "sqeuclidean")

    weights, means = np.maximum(centres.weights, 1e-12), centres.means.copy()
    light = np.argsort(weights, kind="stable")[: max(1, _MOST_TERMS // means.size)]
    costs = _merging_costs(means, weights, light, np.arange(len(means)))
    while True:
        gains = (np.maximum(distances - between, 0) * shares).sum(axis=1)
        place, kept = divmod(int(costs.argmin()), len(means))
        if not gains.max() > costs[place, kept]:
            return Parameters(weights / weights.sum(), means, None)
        spare, row = light[place], gains.argmax()
        pair = np.array([spare, kept])
        means[kept], weights[kept] = np.average(means[pair], axis=0, weights=weights[pair]), weights[pair].sum()
        means[spare], weights[spare] = points[row], shares[between[row] < distances].sum()
        distances = np.minimum(distances, between[row])
        moved = np.isin(light, pair)
        costs[:, pair] = _merging_costs(means, weights, light, pair)
        costs[moved] = _merging_costs(means, weights, light[moved], np.arange(len(means)))


def _merging_costs(means: np.ndarray, weights: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ward's rise in inertia, for each of `some` centres with each of the `others`."""
    costs = cdist(means[some], means[others], "sqeuclidean") / (1 / weights[some, None] + 1 / weights[others])
    return np.where(some[:, None] == others, np.inf, costs)
