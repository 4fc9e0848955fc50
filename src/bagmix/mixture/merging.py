"""Merging many centres down to fewer, where pricing every pair would be too slow."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bagmix.mixture.centres import Centres
from bagmix.mixture.truncation import Cells
from bagmix.runtime.pairwise import inner_products
from bagmix.runtime.parallel import on_threads
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats, Integers


def merged_down(model: Centres, count: int) -> Centres:
    """Merges the pairs of neighbours that add least to the inertia (Ward), until `count` centres are left."""
    unused = np.flatnonzero(model.weights == 0)[: len(model.means) - count]
    weights, means = np.delete(model.weights, unused), np.delete(model.means, unused, axis=0)
    cells = replace(Cells.around(model), reach=2)
    memberships = cells.candidates(Centres(weights, means))
    while excess := len(means) - count:
        partners, costs = _cheapest_merges(weights, (means - cells.origin) / cells.units, memberships)
        # A merge changes its neighbours' prices, so a round makes only half of those that are left to make.
        is_free, wanted = np.ones(len(means), bool), -(-excess // 2) if excess > count // 12 else excess
        for one in np.argsort(costs, kind="stable")[: 2 * wanted].tolist():
            if wanted and costs[one] < np.inf and is_free[one] and is_free[other := partners[one]]:
                is_free[one] = is_free[other] = False
                weights[one], wanted = weights[one] + weights[other], wanted - 1
                means[one] += (means[other] - means[one]) * (weights[other] / (weights[one] or 1))
                weights[other] = -1
                memberships[:, one] |= memberships[:, other]
        left = weights >= 0
        weights, means, memberships = weights[left], means[left], memberships[:, left]
    return Centres(weights, means)


def _cheapest_merges(weights: Floats, means: Floats, memberships: NDArray[np.bool_]) -> tuple[Integers, Floats]:
    """Each centre's best partner among those that share a cell with it, and the cost."""

    def within(near: Integers) -> tuple[Integers, Floats]:
        offsets, inverse = means[near] - means[near[0]], 1 / as_float32(weights[near] + 1e-30)
        prices = inner_products(offsets, -2 * offsets)
        squares = prices.diagonal() / -2
        prices += squares + squares[:, None]
        prices /= inverse + inverse[:, None]
        np.fill_diagonal(prices, np.inf)
        return near[best := prices.argmin(axis=1)], prices[np.arange(len(near)), best]

    partners, costs = np.zeros(len(means), int), np.full(len(means), np.inf)
    cells = [np.flatnonzero(each) for each in memberships if each.sum() > 1]
    for near, (found, least) in zip(cells, on_threads(within, cells), strict=True):
        is_better = least < costs[near]
        partners[near[is_better]], costs[near[is_better]] = found[is_better], least[is_better]
    return partners, costs
