"""Which components are the cheapest to merge, by their own family's measure."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.moments import Moments
from bagmix.utils.typing import Floats, Integers


def cheap_merges(
    moments: Moments, among: Integers, scales: Floats, price: Callable[[Moments, Moments], Floats]
) -> Iterator[tuple[float, int, int]]:
    """The cost, the component that stays and the one `among` these that joins it, in order of rising cost.

    Only the nearest few partners by Ward's measure are priced. None is in two merges, but with empty ones.
    """
    counts, points = moments.counts, moments.means / scales
    own = counts[among, None]
    rises = cdist(points[among], points, "sqeuclidean") * (own * counts / (own + counts + 1e-300))
    rises[np.arange(len(among)), among] = rises[:, counts == 0] = np.inf
    n_partners = min(tuning.PRICED_PARTNERS, len(counts) - 1)
    kept = np.argpartition(rises, n_partners - 1)[:, :n_partners].ravel()
    gone = among.repeat(n_partners)
    costs = np.where(np.isfinite(rises[np.arange(len(among)).repeat(n_partners), kept]), 0, np.inf)
    costs += price(moments[kept], moments[gone])
    taken: set[int] = set()
    for place in np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()].tolist():
        pair = int(kept[place]), int(gone[place])
        changed = set(pair if counts[pair[1]] else pair[1:])
        if not changed & taken:
            taken |= changed
            yield float(costs[place]), *pair


def labels_after(merges: list[tuple[float, int, int]], count: int) -> Integers:
    labels = np.arange(count)
    for _, kept, gone in merges:
        labels[labels == gone] = labels[kept]
    return labels


def merged_down(model: Mixture, count: int) -> Moments:
    """A merge changes its neighbours' prices, so each round makes only two thirds of those that are left to make."""
    moments = Moments(model.weights, model.means, model.own_covariances().copy())
    scales = model.scales()
    while (surplus := len(moments.counts) - count) > 0:
        merges = list(
            cheap_merges(moments, np.argsort(moments.counts)[: 4 * surplus + 64], scales, model.merging_bounds)
        )
        moments = moments.pooled(labels_after(merges[: max(surplus * 2 // 3, 1)], len(moments.counts)))
    return moments
