"""A class that is marked by a rare kind of row: each of its bags has one, and no other class explains it.

A mixture takes rows for independent. If a bag is expected to have one such row, a bag with none loses just one nat,
which is less than chance moves the scores of its ordinary rows. So the components of those rows get more weight.
"""

import math
from collections.abc import Sequence

import numpy as np

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.blocks import Block
from bagmix.data.spread import ColumnSpread
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.noise import noise_level

_FEWEST_BAGS = 8  # fewer could all have such a row by chance
_ABSENCE_NATS = 50  # what a bag loses for having none. Having one gains at least four times as much
_MOST_WEIGHT = 0.25


def stress_bursts(
    mixture: GaussianMixture, others: Sequence[GaussianMixture], bags: Sequence[CheckedBag], spread: ColumnSpread
) -> None:
    """Edits the weights of a class's mixture, if its `bags` are marked so. `spread` is that of all the classes."""
    is_burst = spread.extreme_rows(mixture.means_)
    if len(bags) < _FEWEST_BAGS or not is_burst.any():
        return
    for scorer in (other._scorer() for other in others):
        is_burst[is_burst] = scorer.log_likelihoods(Block(mixture.means_[is_burst])) < noise_level(scorer.model)
    longest = 0
    for bag in map(CheckedBag.load, bags):
        if not is_burst[mixture._scorer().best(Block(bag.descriptors))].any():
            return
        longest = max(longest, len(bag))
    weight = mixture.weights_[is_burst].sum()
    wanted = min(-math.expm1(-_ABSENCE_NATS / longest), _MOST_WEIGHT)
    if weight < wanted:
        mixture.weights_ = mixture.weights_ * np.where(is_burst, wanted / weight, (1 - wanted) / (1 - weight))
