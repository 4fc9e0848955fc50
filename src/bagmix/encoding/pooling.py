"""Histograms of responsibilities over a pyramid (equations 13 to 17)."""

import numpy as np

from bagmix.data.bags import Bag
from bagmix.data.blocks import Rows
from bagmix.data.pyramid import all_levels, cells_at
from bagmix.mixture.scorer import Scorer

POOLINGS = ("count", "average", "max")


def pooled(scorer: Scorer, bag: Bag, pooling: str, levels: int, cutoff: float | None = None) -> np.ndarray:
    """[cells, components]. A cutoff of 0 is hard assignment."""
    cells, finest_count = cells_at(bag, levels - 1), 4 ** (levels - 1)
    combine = np.maximum if pooling == "max" else np.add
    finest = np.zeros(finest_count * scorer.n_components)
    for batch, live in scorer.posteriors(Rows(bag.descriptors), cutoff):
        first_keys = cells[batch.first : batch.first + len(batch.values)].astype(np.intp) * scorer.n_components
        combine.at(finest, np.repeat(first_keys, np.diff(live.start)) + live.component, live.share.astype(np.float64))
    histograms = all_levels(finest.reshape(finest_count, -1), combine)
    if pooling == "average":
        histograms /= np.maximum(all_levels(np.bincount(cells, minlength=finest_count)), 1)[:, None]
    return histograms
