"""The home of rows that nothing explains, such as one with -9999 for "missing".

A Gaussian's log-density falls with the square of the distance, so one such row can outweigh all the others. Beside the
components there is therefore a broad one of noise, with a low and even density, as in mclust. A row that scores under
that level belongs to it. Such a row moves no component, and scores the same under every model that shares the level.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import Family, ScoredRows, Scorer
from bagmix.runtime.derived import derived
from bagmix.utils.typing import Floats, Integers

_CODEBOOK_RADII = 5  # a row within so many of a centre is never noise, whatever the columns' scales


def noise_level(model: Gaussians) -> float:
    return model.score_beyond(model.lowest_typical_score(), tuning.NOISE_DISTANCE)


def level_for_bags(scorer: Scorer[Gaussians]) -> float:
    """The papers' equations have no noise."""
    return -math.inf if scorer.exact else noise_level(scorer.model)


def squared_reach(centres: Mixture, variance: float) -> float:
    """A row that lies further than this from every centre is noise. `variance` is that of rows about them, or 0.

    Centres do not say how wide each cluster is, so the reach follows the size of the whole codebook.
    """
    middle, scatter = centres.centre_and_scatter()
    variances = scatter + variance
    usual = tuning.NOISE_DISTANCE * variances.max() + _CODEBOOK_RADII**2 * variances.sum()
    # A centre far from the rest stands for rare bursts, which vary by a good part of their size.
    of_bursts = ((centres.means - middle) ** 2).sum(axis=1).max() / 4
    return float(max(usual, of_bursts)) or math.inf


def is_mostly_noise(n_noise: float, n_rows: float) -> bool:
    """Such a bag, as after a shift of the data, is taken as it is, since nothing else says what it is."""
    return n_noise > 0 and 2 * n_noise >= n_rows


def leaving_noise(scorer: Scorer[Family], level: float) -> Scorer[Family]:
    """`scorer.with_noise(level)`, kept so that its model is packed only once."""
    return derived(scorer, lambda: scorer.with_noise(level), lambda kept: kept.noise_level == level)


def accumulate_bags(
    scorer: Scorer[Mixture],
    rows: Floats,
    total: MixtureStatistics,
    groups: Integers | None = None,
    cutoff: float | None = None,
    edges: Sequence[int] | None = None,
) -> Integers:
    """`scorer.accumulate` for a bag, or for one between each two `edges`. Returns the rows that were left to noise."""
    noise_before = total._noise_weight
    scores = [each.log_likelihoods for each in scorer.accumulating(Block(rows), total, groups, cutoff)]
    if total._noise_weight == noise_before:
        return np.zeros(0, np.intp)
    is_noise, is_taken = np.concatenate(scores) < scorer.noise_level, np.zeros(len(rows), bool)
    for first, last in pairwise(edges or (0, len(rows))):
        is_taken[first:last] = is_mostly_noise(is_noise[first:last].sum(), last - first)
    taken = np.flatnonzero(is_noise & is_taken)
    scorer.with_noise(-math.inf).accumulate(
        Block(rows[taken]), total, None if groups is None else groups[taken], cutoff
    )
    return np.flatnonzero(is_noise & ~is_taken)


def with_noise(scores: Floats, level: Floats | float) -> Floats:
    """Log-likelihoods, with those under the level raised nearly to it. They keep their order."""
    return np.maximum(scores, level - np.log1p(np.maximum(level - scores, 0)))


def scores_with_noise(scorer: Scorer[Gaussians], level: float, rows: Block) -> Floats:
    scores = scorer.log_likelihoods(rows)
    return scores if level == -np.inf else with_noise(scores, scorer.levels(rows, level))


def total_with_noise(scorer: Scorer[Gaussians], level: float, rows: Block) -> float:
    parts = (ScoredRows(batch, scores_with_noise(scorer, level, batch)) for batch in rows.batches(convert=np.asarray))
    return sum((part.total() for part in parts), 0.0)
