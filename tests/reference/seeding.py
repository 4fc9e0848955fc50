"""K-means++, Lloyd's algorithm and the merging of components, in plain float64. Row weights sum to 1."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist


def k_means_plus_plus(rows, weights, uniforms):
    centres, nearest = [], np.full(len(rows), np.inf)
    for draws in uniforms:
        mass = np.cumsum(weights * nearest if centres else weights)
        candidates = rows[np.searchsorted(mass, mass[-1] * (draws if centres else draws[:1]))]
        after = np.minimum(cdist(candidates, rows, "sqeuclidean"), nearest)
        best = (after @ weights).argmin()
        centres, nearest = [*centres, candidates[best]], after[best]
    return np.array(centres)


def lloyd_step(rows, weights, centres):
    """The inertia, and the new weights, means and variances."""
    distances = cdist(centres, rows, "sqeuclidean")
    members = (distances == distances.min(axis=0)) * weights
    totals = members.sum(axis=1, keepdims=True)
    means = members @ rows / totals
    return distances.min(axis=0) @ weights, totals[:, 0], means, members @ rows**2 / totals - means**2


def ward(weights, means):
    """Each merge as the lowest numbers in its two clusters, and its rise in inertia."""
    clusters, pairs, rises = {k: [k] for k in range(len(means))}, [], []

    def inertia(members):
        centre = np.average(means[members], axis=0, weights=weights[members])
        return weights[members] @ ((means[members] - centre) ** 2).sum(axis=1)

    def rise(pair):
        one, other = (clusters[k] for k in pair)
        return inertia(one + other) - inertia(one) - inertia(other)

    while len(clusters) > 1:
        kept, gone = min(combinations(clusters, 2), key=rise)
        pairs.append([kept, gone])
        rises.append(rise((kept, gone)))
        clusters[kept] += clusters.pop(gone)
    return pairs, rises


def hartigan_step(rows, weights, centres):
    """The means after Lloyd's step and then one in which every row compares its leaving with its joining another."""
    labels = cdist(centres, rows, "sqeuclidean").argmin(axis=0)
    sizes, is_own = np.bincount(labels)[:, None], labels == np.arange(len(centres))[:, None]
    factors = np.where(is_own, sizes / np.maximum(sizes - 1, 1), sizes / (sizes + 1))
    costs = factors * cdist(lloyd_step(rows, weights, centres)[2], rows, "sqeuclidean")
    members = (costs == costs.min(axis=0)) * weights
    return members @ rows / members.sum(axis=1, keepdims=True)
