"""Each column's centre and spread, measured so that a few extreme values, such as -9999, cannot move them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats

_TRIMMED = 0.03  # of a column's values, at each end
_FENCE = 8  # times the width of what is left, which is 30 deviations of a normal column
_MOST_ROWS = 1024
_MOST_EXTREME = 0.05  # of the rows; more are clusters like any other
_MOST_DROPPED, _MOST_MARKERS = 0.002, 3
_OVERFLOWING = 1e15  # times the fences' width; float32 cannot square such rows, so they are extreme however many


@dataclass(frozen=True)
class ColumnSpread:
    """A value is extreme if it lies outside its column's fences, and an inlier otherwise."""

    medians: Floats
    low_fences: Floats
    high_fences: Floats
    variances: Floats  # of the inliers

    @classmethod
    def of(cls, rows: Floats) -> Self:
        """From an even selection of finite rows."""
        columns = np.array(rows[:: -(-len(rows) // _MOST_ROWS)].T, order="C")
        columns.sort()
        columns = columns.astype(np.float64, copy=False)
        medians = columns[:, columns.shape[1] // 2].copy()
        low, high, width = _middle_range(columns, medians)
        low, high = low - _FENCE * width, high + _FENCE * width
        offsets, counts = columns - medians[:, None], columns.shape[1]
        if (columns[:, 0] < low).any() or (columns[:, -1] > high).any():
            inliers = (columns >= low[:, None]) & (columns <= high[:, None])
            offsets, counts = offsets * inliers, inliers.sum(axis=1)
        return cls(medians, low, high, np.vecdot(offsets, offsets) / counts - (offsets.sum(axis=1) / counts) ** 2)

    def check_scale(self) -> None:
        if (size := np.sqrt(self.variances.max())) and not 1e-18 < size < 1e17:
            raise ValueError(f"the rows differ by about {size:.0e}, whose square float32 cannot hold; rescale them")

    def extreme_rows(self, rows: Floats) -> NDArray[np.bool_]:
        """The rows that have an extreme value. A column that was constant has none, for want of a scale."""
        return outside(rows, self.low_fences, self.high_fences)

    def widened_for(self, rows: Floats, fewest: int, share: float = _MOST_EXTREME) -> Self:
        """With fences that leave few of these rows extreme, and at least `fewest` inliers.

        Many extreme rows are clusters like any other, but a row that lies far beyond even those is still extreme.
        """
        extreme, widths = rows[self.extreme_rows(rows)], self.high_fences - self.low_fences
        distances = np.sort((np.abs(extreme - self.medians) / widths).max(axis=1, initial=0))
        most = max(1, int(share * len(rows)), int(np.count_nonzero(distances > _OVERFLOWING)))
        if len(extreme) <= (most := max(0, min(most, len(rows) - fewest))):
            return self
        reach = _FENCE * distances[-1 - most] * widths
        return replace(
            self,
            low_fences=np.minimum(self.low_fences, self.medians - reach),
            high_fences=np.maximum(self.high_fences, self.medians + reach),
        )

    def for_leaving_out(self, rows: Floats, fewest: int) -> Self:
        """Like `widened_for`, where the extreme rows are to be dropped. Rare bursts may be the signal, so they stay.

        Markers repeat a few values, and bursts do not.
        """
        extreme = rows[self.extreme_rows(rows)]
        n_values = len(np.unique(extreme[(extreme < self.low_fences) | (extreme > self.high_fences)]))
        return self.widened_for(rows, fewest, _MOST_EXTREME if n_values <= _MOST_MARKERS else _MOST_DROPPED)

    def inlier_places(self, rows: Floats, fewest: int) -> NDArray[np.intp] | slice:
        """The places of the rows that are inliers, once the fences are widened for them."""
        if not self.extreme_rows(rows).any():
            return slice(None)
        return np.flatnonzero(~self.widened_for(rows, fewest).extreme_rows(rows))


def without_extreme_rows(rows: Floats, fewest: int) -> Floats:
    if not len(rows) or not (spread := ColumnSpread.of(rows)).extreme_rows(rows).any():
        return rows
    return rows[~spread.for_leaving_out(rows, fewest).extreme_rows(rows)]


def outside(rows: Floats, low: Floats, high: Floats) -> NDArray[np.bool_]:
    """The rows with a cell beyond its column's limits."""
    if not len(rows) or (rows.min() >= low.max() and rows.max() <= high.min()):  # far quicker, and usually enough
        return np.zeros(len(rows), bool)
    if rows.dtype == np.float32:  # mixed types would compare far more slowly
        low, high = as_float32(low), as_float32(high)
    cells = (rows < low) | (rows > high)
    return np.asarray(cells.any(axis=1)) if cells.any() else np.zeros(len(rows), bool)


def or_usual(variances: Floats, otherwise: float = 1.0) -> Floats:
    """A constant column takes the mean variance of the others, so that no scale is an absolute number."""
    varies = variances > 0
    return (
        variances
        if varies.all()
        else np.where(varies, variances, variances[varies].mean() if varies.any() else otherwise)
    )


def _middle_range(columns: Floats, medians: Floats) -> tuple[Floats, Floats, Floats]:
    """The ends and the width of each sorted column, once its extremes are trimmed.

    A marker can fill any part of a column, and zeros nearly all of a sparse one. So the column's distinct values are
    trimmed too, and the narrower range that is not empty is taken.
    """
    count, gaps = columns.shape[1], np.diff(columns)
    trimmed = max(int(count > 4), int(_TRIMMED * count))
    low, high = columns[:, trimmed], columns[:, count - 1 - trimmed]
    if count > 1 and gaps.all():
        return low, high, high - low
    ranks, each = np.cumsum(gaps > 0, axis=1, dtype=np.int16), np.arange(len(columns))
    last = ranks.max(axis=1, initial=0, keepdims=True)
    trimmed_ranks = np.maximum(_TRIMMED * last, 1).astype(np.int16)
    distinct_low = np.minimum(columns[each, np.minimum((ranks < trimmed_ranks).sum(axis=1) + 1, count - 1)], medians)
    distinct_high = np.maximum(columns[each, (ranks <= last - trimmed_ranks).sum(axis=1)], medians)
    is_empty = low == high
    low = np.where(is_empty, distinct_low, np.maximum(low, distinct_low))
    high = np.where(is_empty, distinct_high, np.minimum(high, distinct_high))
    return low, high, np.maximum(high - low, np.where(gaps > 0, gaps, np.inf).min(axis=1, initial=np.inf))
