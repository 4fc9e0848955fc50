"""Inner products and intersections of all pairs of rows, with the same bits on any number of threads."""

import numpy as np

from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats

_TERMS_PER_CALL = 2**32


def add_pairwise(out: Floats, left: Floats, right: Floats, *, minimum: bool = False, upper: bool = False) -> Floats:
    """Adds `left @ right.T`, or its like with `min` for the product. With `upper`, finish with `mirror_upper`."""
    left, right = as_float32(left), as_float32(right)
    width = left.shape[1]
    depth = kernels.PAIRWISE_DEPTH  # calls of whole runs give the same sums as one call would
    step = depth * max(1, _TERMS_PER_CALL // (max(out.size, 1) * depth))
    for first in range(0, width, step):
        stop_if_abandoned()
        kernels.add_pairwise(left, right, out, first, min(first + step, width), minimum, upper, thread_count())
    return out


def mirror_upper(square: Floats) -> Floats:
    for row in range(1, len(square)):
        square[row, :row] = square[:row, row]
    return square


def inner_products(left: Floats, right: Floats, dtype: type = np.float32) -> Floats:
    return add_pairwise(np.zeros((len(left), len(right)), dtype), left, right)
