"""Area averaging."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

_STRIP_PIXELS = 1 << 18


def working_shape(shape: tuple[int, int], max_side: int | None, min_side: int) -> tuple[int, int]:
    """The longer side comes down to `max_side`, unless that would take the shorter one below `min_side`."""
    if max_side is None:
        return shape
    factor = max_side / max(shape)
    if round(min(shape) * factor) < min_side <= min(shape) and min_side > 1:
        factor = min_side / min(shape)
    factor = min(1, factor)
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def shrink(
    rows: Callable[[int, int], np.ndarray], unit: float, old_shape: tuple[int, int], shape: tuple[int, int]
) -> np.ndarray:
    """Average what `rows(top, bottom)` gives, a strip at a time, to float32 multiples of `unit`.

    Sums of integer samples are exact, so a flat region stays flat and turning commutes with shrinking.
    """
    height, width = old_shape
    if shape == old_shape:
        return np.divide(rows(0, height), unit, dtype=np.float32)

    down, across = _overlaps(height, shape[0]), _overlaps(width, shape[1])
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        bottom = min(top + step, height)
        samples = rows(top, bottom)
        channels = samples.shape[2]
        if top == 0:
            sums = np.zeros((*shape, channels))
        first, last = top * shape[0] // height, -(-bottom * shape[0] // height)
        lines = (down if step >= height else down[first:last, top:bottom]) @ samples.reshape(bottom - top, -1).astype(
            np.float64
        )
        columns = across @ lines.reshape(-1, width, channels).swapaxes(0, 1).reshape(width, -1)
        sums[first:last] += columns.reshape(shape[1], -1, channels).swapaxes(0, 1)
    sums /= unit * height * width
    return sums.astype(np.float32)


@lru_cache(256)
def _overlaps(old: int, new: int) -> sparse.csr_array:
    """How much of each of `old` pixels (columns), `new` units wide, lies in each of `new` pixels (rows)."""
    edges = np.union1d(np.arange(old + 1) * new, np.arange(new + 1) * old)
    starts = edges[:-1]
    return sparse.csr_array((np.diff(edges).astype(float), (starts // old, starts // new)), shape=(new, old))
