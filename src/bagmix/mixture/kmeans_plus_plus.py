"""Greedy k-means++, many centres at a time."""

import heapq

import numpy as np

from bagmix.data.blocks import Block
from bagmix.runtime.pairwise import add_pairwise
from bagmix.utils.typing import Floats, Integers

_CANDIDATES_PER_CENTRE = 4
_MOST_DISTANCES = 2**22


def spread_centres(sample: Block, count: int, rng: np.random.Generator) -> Floats:
    """`count` of the sample's rows, chosen to leave a small sum of squared distances.

    Each round draws candidates in proportion to their squared distance from the centres so far, as k-means++
    does, but measures them all in one matrix product and keeps the best few.
    """
    weights = sample.weights_or_ones() / sample.weights_or_ones().max()
    points = sample.values - sample.values.mean(axis=0, dtype=np.float64)
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    lengths = np.einsum("nd,nd->n", points, points)

    def distances_from(chosen: Integers) -> Floats:
        return add_pairwise(lengths[chosen, None] + lengths, -2 * points[chosen], points)

    centres = [int(rng.choice(len(points), p=weights / weights.sum()))]
    nearest = distances_from(np.array(centres))[0]
    while len(centres) < count:
        np.maximum(nearest, 0, out=nearest)
        nearest[centres] = 0
        # Rounds are small at first, when each centre changes the distances most, and at last, when few gaps remain.
        wanted = max(1, min(len(centres) // 2, (count - len(centres)) // 4, _MOST_DISTANCES // (4 * len(points))))
        mass = weights * nearest if nearest.any() else weights
        candidates = rng.choice(len(points), _CANDIDATES_PER_CENTRE * wanted + 8, p=mass / mass.sum())
        centres += candidates[_most_useful(distances_from(candidates), nearest, weights, wanted)].tolist()
    return sample.values[centres].astype(np.float64)


def _most_useful(distances: Floats, nearest: Floats, weights: Floats, wanted: int) -> list[int]:
    """Lazy greedy selection, which also lowers `nearest`.

    A candidate's gain can only fall as others are picked, so one that still leads when computed anew is the best.
    """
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
