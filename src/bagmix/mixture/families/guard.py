"""The guard against collapse. Left alone, a Gaussian gains without limit by shrinking onto a few rows, or one value.

It has two parts. A component of few rows borrows from the pooled covariance within the components, as under the prior
of Fraley and Raftery (2007). And no variance falls under its column's floor.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture import tuning
from bagmix.mixture.families.moments import Moments, by_component
from bagmix.utils.typing import Floats


@dataclass(frozen=True)
class Guard:
    floors: Floats | float = 0.0  # each column's least variance
    prior_rows: float = 0.0
    row_weight: float = 1.0  # the mean weight of a row
    ridge: float = 0.0  # added to every variance, as scikit-learn does

    def regularised(self, moments: Moments, fresh_share: float = 1.0) -> Moments:
        """An online step renews only a share of the moments, and the rest has been regularised already."""
        covariances = moments.covariances
        if self.prior_rows:
            n_rows = moments.counts / self.row_weight
            # The prior fades, so that a tight cluster of many rows keeps its own size beside a wide one.
            entries_a_column = covariances[0].size / covariances.shape[1]
            fading = np.exp(n_rows / (-tuning.PRIOR_FADING * (entries_a_column + 3)))
            if fading.max() > 1e-6:
                prior_rows = self.prior_rows * fading
                borrowed = by_component(fresh_share * prior_rows / (n_rows + prior_rows), covariances)
                covariances = covariances + borrowed * (moments.pooled_covariance() - covariances)
        regularised = replace(moments, covariances=covariances)
        if self.ridge:
            regularised.variances[:] += fresh_share * self.ridge
        return regularised


def share_floors(share: float, variances: Floats, variances_within: Floats, centre: Floats) -> Floats:
    """A share of each column's variance, except where clusters that lie far apart have made that large.

    If every column is constant, only their values give a scale.
    """
    reach = np.where(variances_within > 0, tuning.FLOOR_REACH**2 * variances_within, np.inf)
    scales = or_usual(np.minimum(variances, reach), (centre**2).mean() or 1.0)
    return np.maximum(max(share, tuning.LOWEST_FLOOR) * scales, 1e-300)


def recording_floors(spread: ColumnSpread) -> Floats:
    """Under these, a component would gain by the way that a column was recorded, and not by any cluster in it.

    If values are d apart, a variance of d^2 / 2 pi gives one of them a probability of 1. If one value fills a share q
    of a column of deviation s, a component of deviation f on it gains q log(s / f) a row, and costs the entropy H(q) of
    the split. So it breaks even at f = s exp(-H(q) / q).
    """
    shares = np.where(spread.modal_shares > tuning.LEAST_MODAL_SHARE, spread.modal_shares, 0)
    break_even = shares * (1 - shares) ** ((1 - shares) / np.maximum(shares, tuning.LEAST_MODAL_SHARE))
    variances = np.minimum(spread.variances, spread.local_deviations**2)
    return np.maximum(spread.resolutions**2 / (2 * math.pi), break_even**2 * variances)


def floors_with_rare_values(floors: Floats, rows: Floats, is_constant: np.ndarray, constants: Floats) -> Floats:
    """A column that seemed constant may be a rare flag. If these rows have other values in it, they show its step."""
    values = np.sort(np.vstack([rows[:, is_constant], constants[is_constant]]), axis=0)
    gaps = np.diff(values, axis=0)
    steps = np.where(gaps**2 > floors[is_constant], gaps, np.inf).min(axis=0)
    raised = floors.copy()
    raised[is_constant] = np.maximum(floors[is_constant], np.where(np.isfinite(steps), steps, 0) ** 2 / (2 * math.pi))
    return raised
