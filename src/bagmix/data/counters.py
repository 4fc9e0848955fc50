"""Telling a column that only numbers a table's rows or bags. In a sorted table it would give the labels away."""

import re

import numpy as np
from scipy.special import gammaln

_ID_HEADING = re.compile(r"(?i:(.*[\W_])?id|index|idx|row|level_0|Unnamed: 0(\.\d+)?)|.*[a-z]I[dD]|\.\.\.1|__index_.*")
_COINCIDENCE = 0.01  # the chance that any of a table's measurements passes for a counter
_MAX_SPAN = 2  # of a counter, over the number of its values. It has gaps if rows were filtered out


def why_no_feature(values: np.ndarray, heading: str | None, sizes: np.ndarray, n_columns: int) -> str | None:
    """`values` are sorted by bag, and the bags have these sizes."""
    is_known = np.isfinite(values)
    if not is_known.any():
        return "no numbers"
    if any((np.floor(part) < part).any() for part in (values[:100], values)):
        return None
    if heading is not None and _ID_HEADING.fullmatch(heading):
        return "ids"
    if not is_known.all():
        sizes, values = np.add.reduceat(is_known, np.cumsum(sizes) - sizes, dtype=np.intp), values[is_known]
        sizes = sizes[sizes > 0]
    step = np.gcd.reduce(np.minimum(values - values.min(), 2**62).astype(np.int64)) or 1  # as in 10, 20, 30
    values = (values - values.min()) / step
    firsts = values[np.cumsum(sizes) - sizes]
    limit = np.log(_COINCIDENCE / n_columns)
    if _log_chance_of_counting(values, np.array([len(values)])) < limit:
        return "counts the rows"
    if (np.repeat(firsts, sizes) == values).all():
        return "counts the bags" if _log_chance_of_counting(firsts, np.array([len(firsts)])) < limit else None
    return "counts each bag's rows" if _log_chance_of_counting(values, sizes) < limit else None


def _log_chance_of_counting(values: np.ndarray, sizes: np.ndarray) -> float:
    """That whole numbers, drawn from the span of each run, would never repeat in it. 0 if they do, or are sparse."""
    starts = np.cumsum(sizes) - sizes
    lows = np.minimum.reduceat(values, starts)
    spans = np.maximum.reduceat(values, starts) - lows + 1
    if (spans < sizes).any() or spans.sum() > _MAX_SPAN * len(values):
        return 0
    slots = values - np.repeat(lows - (np.cumsum(spans) - spans), sizes)
    if np.bincount(slots.astype(np.intp)).max() > 1:
        return 0
    return float((gammaln(spans + 1) - gammaln(spans - sizes + 1) - sizes * np.log(spans)).sum())
