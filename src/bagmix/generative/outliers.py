"""Rows that no model has seen the like of, such as one of -9999 for "missing".

A Gaussian's log-density falls with the square of the distance. So one such row would outweigh all the rest of its bag,
in favour of whichever class has the widest component. The classifiers by Bayes' rule leave them out.
"""

from collections.abc import Sequence

import numpy as np

from bagmix.data.bags import Bag, rows_of_bag
from bagmix.data.blocks import Block
from bagmix.data.spread import or_usual, outside
from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.kernels import Scorer

_REACH = 50  # in deviations of the column
_OWN_REACH = 6  # in those of a component, which may be far wider, if it was fitted to rare bursts in a quiet column


class Outliers:
    """A row is an outlier if, under each mixture, it has a cell out of reach of its best component."""

    def __init__(self, scorers: Sequence[Scorer[Gaussians]]) -> None:
        self._scorers = scorers
        self._reach = _REACH * np.sqrt(or_usual(np.max([each.model.column_variances for each in scorers], axis=0)))
        self._centre = scorers[0].model.quantiles(scorers[0].model.means).median

    def left_out_of(self, bag: Bag) -> Bag:
        """A bag that is mostly outliers stays whole, since nothing else says what it is."""
        rows = bag.descriptors
        places = np.flatnonzero(outside(rows, self._centre - self._reach, self._centre + self._reach))
        for scorer in self._scorers:
            if len(places):
                model, best = scorer.model, scorer.best(Block(rows[places]))
                reach = np.maximum(self._reach, _OWN_REACH * np.sqrt(model.variances[best]))
                places = places[(np.abs(rows[places] - model.means[best]) > reach).any(axis=1)]
        return rows_of_bag(bag, np.delete(np.arange(len(rows)), places)) if 0 < 2 * len(places) < len(rows) else bag
