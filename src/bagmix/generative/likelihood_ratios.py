"""Verification: how much likelier a bag is under a class's model than under the background (Reynolds et al., 2000)."""

from collections.abc import Iterator, Sequence

import numpy as np

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.pyramid import cell_count
from bagmix.generative.bayes import RowScorer, row_scores
from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.kernels import Scorer
from bagmix.utils.typing import Floats


def mean_ratios(classes: RowScorer, background: Scorer[Gaussians], bags: Sequence[CheckedBag]) -> Floats:
    """[bags, classes]. The mean is over a bag's rows and the pyramid's levels."""
    totals, lengths = np.zeros((len(bags), classes.n_classes)), np.ones(len(bags))

    def loaded() -> Iterator[Bag]:
        for number, checked in enumerate(bags):
            if len(bag := classes.outliers.left_out_of(checked.load())):
                totals[number] -= background.total_log_likelihood(Block(bag.descriptors))
                lengths[number] = len(bag)
            yield bag

    for number, scores in row_scores(classes, loaded()):
        totals[number] += scores.computed.sum(axis=0) * cell_count(classes.levels) / classes.levels
    return totals / lengths[:, None]
