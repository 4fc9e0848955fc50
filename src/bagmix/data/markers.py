"""Telling markers from bursts among the extreme values of training rows, before there is any model to ask.

A marker, such as -9999 for "missing", repeats one value and says nothing. A burst takes many, and may be the signal.
"""

from dataclasses import replace

import numpy as np

from bagmix.data.spread import ColumnSpread
from bagmix.utils.typing import Floats

_PROBED_ROWS = 1024
_COMMON_SHARE = 1 / 8  # an extreme value that fills more of its column is a cluster, which deserves a component


def admitting_bursts_in(rows: Floats, spread: ColumnSpread) -> ColumnSpread:
    """`spread` with fences that keep out only markers. Bursts may be too rare for its own sample to show them."""
    extreme = rows[spread.extreme_rows(rows)]
    widened = replace(spread, columns=extreme.T.astype(np.float64)).admitting_bursts()
    return replace(spread, low_fences=widened.low_fences, high_fences=widened.high_fences)


def fenced_against_rare_values(rows: Floats) -> ColumnSpread:
    """The spread of the rows, with no fences for a column whose extreme values are common."""
    # At random, since evenly spaced rows could all lie at the same place in their bags.
    places = np.random.default_rng(0).choice(len(rows), min(len(rows), _PROBED_ROWS), replace=False)
    probed = rows[places]
    spread = ColumnSpread.of(probed)
    is_common = extreme_cells(probed, spread.low_fences, spread.high_fences).mean(axis=0) > _COMMON_SHARE
    low = np.where(is_common, -np.inf, spread.low_fences)
    high = np.where(is_common, np.inf, spread.high_fences)
    return replace(spread, low_fences=low, high_fences=high)


def extreme_cells(rows: Floats, low_fences: Floats, high_fences: Floats) -> np.ndarray:
    return (rows < low_fences) | (rows > high_fences)
