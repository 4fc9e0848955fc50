"""Histograms of responsibilities over a pyramid (equations 13 to 17)."""

import math

import numpy as np

from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.pyramid import all_levels, cells_at
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import is_mostly_noise
from bagmix.utils.typing import Floats

POOLINGS = ("count", "average", "max")


def pooled(
    scorer: Scorer[Mixture], bag: Bag, pooling: str, levels: int, noise_level: float, cutoff: float | None = None
) -> tuple[Floats, int]:
    """[cells, components], and the number of rows that were left to noise. A cutoff of 0 is hard assignment."""
    cells, n_finest = cells_at(bag, levels - 1), 4 ** (levels - 1)
    combine = np.maximum if pooling == "max" else np.add
    finest, n_noise = scorer.pooled(Block(bag.descriptors), cells, n_finest, combine, cutoff, noise_level)
    histograms = all_levels(finest, combine)
    if pooling == "average":
        histograms /= np.maximum(all_levels(np.bincount(cells, minlength=n_finest) - n_noise), 1)[:, None]
    return histograms, int(n_noise.sum())


def histograms_of(scorer: Scorer[Mixture], bag: Bag, pooling: str, levels: int, cutoff: float | None) -> Floats:
    """Under the scorer's own level of noise."""
    histograms, n_noise = pooled(scorer, bag, pooling, levels, scorer.noise_level, cutoff)
    if is_mostly_noise(n_noise, len(bag)):
        return pooled(scorer, bag, pooling, levels, -math.inf, cutoff)[0]
    return histograms
