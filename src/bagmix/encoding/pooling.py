"""Histograms of responsibilities over a pyramid (equations 13 to 17)."""

import numpy as np

from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.pyramid import all_levels, cells_at
from bagmix.mixture.family import Mixture
from bagmix.mixture.kernels import Scorer
from bagmix.utils.typing import Floats

POOLINGS = ("count", "average", "max")


def pooled(scorer: Scorer[Mixture], bag: Bag, pooling: str, levels: int, cutoff: float | None = None) -> Floats:
    """[cells, components]. A cutoff of 0 is hard assignment."""
    cells, n_finest = cells_at(bag, levels - 1), 4 ** (levels - 1)
    combine = np.maximum if pooling == "max" else np.add
    histograms = all_levels(scorer.pooled(Block(bag.descriptors), cells, n_finest, combine, cutoff), combine)
    if pooling == "average":
        histograms /= np.maximum(all_levels(np.bincount(cells, minlength=n_finest)), 1)[:, None]
    return histograms
