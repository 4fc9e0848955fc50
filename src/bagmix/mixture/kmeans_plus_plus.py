"""Greedy k-means++, many centres at a time."""

import heapq

import numpy as np

from bagmix.data.blocks import Rows
from bagmix.runtime.pairwise import add_pairwise

_CANDIDATES_PER_CENTRE = 4
_MOST_DISTANCES = 2**22


def spread_centres(sample: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of the sample's rows, chosen to leave a small sum of squared distances.

    Each round draws candidates in proportion to their squared distance from the centres so far, as k-means++
    does, but measures them all in one matrix product and keeps the best few.
    """
    weights = np.ones(sample.n_rows) if sample.weights is None else sample.weights / sample.weights.max()
    points = sample.matrix - sample.matrix.mean(axis=0, dtype=np.float64)
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    lengths = np.einsum("nd,nd->n", points, points)

    def distances_from(chosen: np.ndarray) -> np.ndarray:
        return add_pairwise(lengths[chosen, None] + lengths, -2 * points[chosen], points)

    centres = [int(rng.choice(len(points), p=weights / weights.sum()))]
    nearest = distances_from(np.array(centres))[0]
    while len(centres) < count:
        np.maximum(nearest, 0, out=nearest)
        nearest[centres] = 0
        # Small rounds at both ends: at first any draw is far from all, and at last few gaps are left to hit.
        wanted = max(1, min(len(centres) // 2, (count - len(centres)) // 4, _MOST_DISTANCES // (4 * len(points))))
        mass = weights * nearest if nearest.any() else weights
        candidates = rng.choice(len(points), _CANDIDATES_PER_CENTRE * wanted + 8, p=mass / mass.sum())
        centres += candidates[_most_useful(distances_from(candidates), nearest, weights, wanted)].tolist()
    return sample.matrix[centres].astype(np.float64)


def _most_useful(distances: np.ndarray, nearest: np.ndarray, weights: np.ndarray, wanted: int) -> list[int]:
    """Picks greedily, and lowers `nearest`. Gains only fall, so one that still leads when refreshed is the best."""
    weights = weights.astype(np.float32)
    gains = np.einsum("cn,n->c", np.maximum(nearest - distances, 0), weights)
    queue = sorted((-float(gain), candidate) for candidate, gain in enumerate(gains))
    picked: list[int] = []
    while len(picked) < wanted:
        candidate = heapq.heappop(queue)[1]
        gain = float(np.einsum("n,n->", np.maximum(nearest - distances[candidate], 0), weights))
        if gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, candidate))
        else:
            picked.append(candidate)
            np.minimum(nearest, distances[candidate], out=nearest)
    return picked
