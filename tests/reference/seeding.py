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


def merged_down(target, weights, means, variances=None):
    """By Ward's cost or, with variances, by Runnalls'."""
    parts = list(zip(weights, means, 0 * means if variances is None else variances, strict=True))

    def joined(*pair):
        weight = sum(w for w, _, _ in pair)
        mean = sum(w * m for w, m, _ in pair) / weight
        return weight, mean, sum(w * (v + (m - mean) ** 2) for w, m, v in pair) / weight

    def loss(part):
        return part[0] * (part[2] if variances is None else np.log(part[2])).sum()

    def cost(places):
        pair = [parts[place] for place in places]
        return loss(joined(*pair)) - sum(map(loss, pair))

    while len(parts) > target:
        kept, gone = min(combinations(range(len(parts)), 2), key=cost)
        parts[kept] = joined(parts[kept], parts.pop(gone))
    return [np.array(each) for each in zip(*parts, strict=True)]


def hartigan_step(rows, weights, centres):
    """The means after Lloyd's step and then one in which every row compares its leaving with its joining another."""
    labels = cdist(centres, rows, "sqeuclidean").argmin(axis=0)
    sizes, is_own = np.bincount(labels)[:, None], labels == np.arange(len(centres))[:, None]
    factors = np.where(is_own, sizes / np.maximum(sizes - 1, 1), sizes / (sizes + 1))
    costs = factors * cdist(lloyd_step(rows, weights, centres)[2], rows, "sqeuclidean")
    members = (costs == costs.min(axis=0)) * weights
    return members @ rows / members.sum(axis=1, keepdims=True)
