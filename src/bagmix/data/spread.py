"""Each column's centre, spread and resolution, measured so that a few extreme values cannot move them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats, Integers

_TRIMMED = 0.03  # of a column's values, at each end
_FENCE = 8  # times the width of what is left, which is 30 deviations of a normal column
_MOST_ROWS = 1024
_MOST_MARKERS = 3  # codes for "missing" in one column
_CHANCE_REPEATS = 8  # a value must be repeated this often before that says much about how the column was recorded


@dataclass(frozen=True)
class ColumnSpread:
    """A value is extreme if it lies outside its column's fences, and an inlier otherwise."""

    columns: Floats  # [columns, rows], each sorted
    medians: Floats
    low_fences: Floats
    high_fences: Floats

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """From an even selection of finite rows."""
        columns = np.array(rows[:: -(-len(rows) // _MOST_ROWS)].T, order="C")
        columns.sort()
        columns = columns.astype(np.float64, copy=False)
        medians = columns[:, columns.shape[1] // 2].copy()
        low, high, width = _middle_range(columns, medians)
        return cls(columns, medians, low - _FENCE * width, high + _FENCE * width)

    @cached_property
    def variances(self) -> Floats:
        """Of the inliers."""
        offsets = self.columns - self.medians[:, None]
        is_inlier = self._are_inliers(self._with_extremes)
        offsets[self._with_extremes] *= is_inlier
        counts = np.full(len(offsets), offsets.shape[1])
        counts[self._with_extremes] = is_inlier.sum(axis=1)
        return np.vecdot(offsets, offsets) / counts - (offsets.sum(axis=1) / counts) ** 2

    @cached_property
    def local_deviations(self) -> Floats:
        """The usual gap between neighbouring values, times the number of gaps.

        It is 2.3 deviations of a normal column. It does not grow when a cluster moves away, which widens one gap alone.
        """
        gaps, n_gaps = self._usual_gaps
        return gaps * n_gaps

    @cached_property
    def resolutions(self) -> Floats:
        """How far apart a column's values were recorded. Among few rows a repeat may be chance, so it counts less."""
        gaps, n_gaps = self._usual_gaps
        n_rows = self.columns.shape[1]
        return gaps * n_rows / (n_rows + _CHANCE_REPEATS * (n_gaps + 1))

    @cached_property
    def modal_shares(self) -> Floats:
        """The share of each column that its commonest inlier fills, beyond chance."""
        n_rows = self.columns.shape[1]
        repeating = np.flatnonzero(n_rows - self._usual_gaps[1] > _CHANCE_REPEATS)
        places = np.arange(1, n_rows, dtype=np.int16)
        starts_run = (np.diff(self.columns[repeating]) > 0) | ~self._are_inliers(repeating)[:, 1:]
        run_starts = np.maximum.accumulate(places * starts_run, axis=1)
        longest_runs = np.ones(len(self.columns))
        longest_runs[repeating] += (places - run_starts).max(axis=1, initial=0)
        return np.maximum(longest_runs - _CHANCE_REPEATS, 0) / n_rows

    def extreme_rows(self, rows: Floats) -> NDArray[np.bool_]:
        """The rows that have an extreme value. A column that was constant has none, for want of a scale."""
        low, high = self.low_fences, self.high_fences
        if not len(rows) or (rows.min() >= low.max() and rows.max() <= high.min()):  # far quicker, and usually enough
            return np.zeros(len(rows), bool)
        if rows.dtype == np.float32:  # mixed types would compare far more slowly
            low, high = as_float32(low), as_float32(high)
        cells = (rows < low) | (rows > high)
        return np.asarray(cells.any(axis=1)) if cells.any() else np.zeros(len(rows), bool)

    def admitting_bursts(self) -> Self:
        """With fences that keep out markers such as -9999, which repeat a few values, but not bursts, which do not."""
        low, high = self.low_fences.copy(), self.high_fences.copy()
        is_inlier = self._are_inliers(np.arange(len(low)))  # these columns need not be sorted
        for column in np.flatnonzero(~is_inlier.all(axis=1)):
            extremes = np.unique(self.columns[column, ~is_inlier[column]])
            if len(extremes) > _MOST_MARKERS:
                median = self.medians[column]
                reach = _FENCE * np.median(np.abs(extremes - median))
                low[column], high[column] = median - reach, median + reach
        return replace(self, low_fences=low, high_fences=high)

    @cached_property
    def _with_extremes(self) -> Integers:
        """The columns that have any. They are usually few, and the others need no mask."""
        return np.flatnonzero((self.columns[:, 0] < self.low_fences) | (self.columns[:, -1] > self.high_fences))

    def _are_inliers(self, places: Integers) -> NDArray[np.bool_]:
        columns = self.columns[places]
        return (columns >= self.low_fences[places, None]) & (columns <= self.high_fences[places, None])

    @cached_property
    def _usual_gaps(self) -> tuple[Floats, Floats]:
        """The lower median of the gaps between distinct values, and their number. Both are 0 for a constant column."""
        rising = np.zeros(self.columns.shape)
        np.subtract(self.columns[:, 1:], self.columns[:, :-1], out=rising[:, 1:])
        n_gaps = (rising > 0).sum(axis=1, dtype=np.int16).astype(np.intp)
        rising.sort()
        return rising[np.arange(len(rising)), -1 - n_gaps // 2], n_gaps


def or_usual(variances: Floats, otherwise: float = 1.0) -> Floats:
    """A constant column takes the mean variance of the others, so that no scale is an absolute number."""
    varies = variances > 0
    if varies.all():
        return variances
    return np.where(varies, variances, variances[varies].mean() if varies.any() else otherwise)


def _middle_range(columns: Floats, medians: Floats) -> tuple[Floats, Floats, Floats]:
    """The ends and the width of each sorted column, once its extremes are trimmed.

    A marker can fill any part of a column, and zeros nearly all of a sparse one. So the column's distinct values are
    trimmed too, and the narrower range that is not empty is taken.
    """
    count = columns.shape[1]
    trimmed = max(int(count > 4), int(_TRIMMED * count))
    low, high = columns[:, trimmed].copy(), columns[:, count - 1 - trimmed].copy()
    width = high - low
    repeats = np.flatnonzero((columns[:, 1:] == columns[:, :-1]).any(axis=1) | (count == 1))
    if len(repeats):
        narrowed = _narrowed_by_distinct(columns[repeats], medians[repeats], low[repeats], high[repeats])
        low[repeats], high[repeats], width[repeats] = narrowed
    return low, high, width


def _narrowed_by_distinct(columns: Floats, medians: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    count, gaps = columns.shape[1], np.diff(columns)
    ranks, each = np.cumsum(gaps > 0, axis=1, dtype=np.int16), np.arange(len(columns))
    last = ranks.max(axis=1, initial=0, keepdims=True)
    trimmed_ranks = np.maximum(_TRIMMED * last, 1).astype(np.int16)
    distinct_low = np.minimum(columns[each, np.minimum((ranks < trimmed_ranks).sum(axis=1) + 1, count - 1)], medians)
    distinct_high = np.maximum(columns[each, (ranks <= last - trimmed_ranks).sum(axis=1)], medians)
    is_empty = low == high
    low = np.where(is_empty, distinct_low, np.maximum(low, distinct_low))
    high = np.where(is_empty, distinct_high, np.minimum(high, distinct_high))
    return low, high, np.maximum(high - low, np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf))
