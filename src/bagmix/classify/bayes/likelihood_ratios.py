"""Verification: how much likelier a bag is under a class's model than under the background (Reynolds et al., 2000)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bagmix.classify.bayes.base import RowScorer, row_scores
from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag, rows_of_bag
from bagmix.data.blocks import Block
from bagmix.data.pyramid import cell_count
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import is_mostly_noise
from bagmix.utils.typing import Floats


def mean_ratios(classes: RowScorer, background: Scorer[Gaussians], bags: Sequence[CheckedBag]) -> Floats:
    """[bags, classes]. The mean is over the pyramid's levels, and the rows that the background explains.

    So a class's ratio does not depend on what the other classes explain.
    """
    totals, lengths = np.zeros((len(bags), classes.n_classes)), np.ones(len(bags))

    def explained() -> Iterator[Bag]:
        for number, bag in enumerate(map(CheckedBag.load, bags)):
            scores = background.log_likelihoods(Block(bag.descriptors))
            is_kept = np.ones(len(bag), bool) if background.exact else ~_is_in_a_run(bag.descriptors)
            is_noise = is_kept & (scores < classes.noise_level)
            if not is_mostly_noise(is_noise.sum(), is_kept.sum()):
                is_kept &= ~is_noise
            totals[number] -= scores[is_kept].sum()
            lengths[number] = max(is_kept.sum(), 1)
            yield bag if is_kept.all() else rows_of_bag(bag, np.flatnonzero(is_kept))

    for number, scores, _ in row_scores(classes, explained(), -math.inf):
        totals[number] += scores.computed.sum(axis=0) * cell_count(classes.levels) / classes.levels
    return totals / lengths[:, None]


def _is_in_a_run(rows: Floats) -> np.ndarray:
    """Whether a row is the same as a neighbour, as the frames of digital silence are.

    Such rows are the same whoever sends them, yet every class that was enrolled with them explains them far better
    than the background does.
    """
    is_in_run = np.zeros(len(rows), bool)
    repeats = np.flatnonzero((rows[1:] == rows[:-1]).all(axis=1))
    is_in_run[repeats] = is_in_run[repeats + 1] = True
    return is_in_run
