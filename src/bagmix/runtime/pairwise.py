"""Inner products and intersections of all pairs of rows, with the same bits on any number of threads."""

import numpy as np
from scipy import sparse

from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Counts, Floats, Integers

_TERMS_PER_CALL = 2**32
_FULL_COLUMN = 0.1  # of its rows; past that, the dense kernel is quicker on a column than the sparse one
_DENSE_VALUES = 2**24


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


def sparse_pairwise(left: Counts, right: Counts, *, minimum: bool = False) -> Floats:
    """The same in float32 for sparse rows, at a cost that follows the entries that they share."""
    used, places, sizes = np.unique(right.indices, return_inverse=True, return_counts=True)
    out, is_full = np.zeros((left.shape[0], right.shape[0]), np.float32), sizes > _FULL_COLUMN * right.shape[0]
    is_square, left = left is right, in_columns(left, used)
    right = sparse.csr_array((right.data, places, right.indptr), (right.shape[0], len(used))).tocsc()
    full, step = np.flatnonzero(is_full), max(256, _DENSE_VALUES // max(right.shape[0], 2048))
    for part in (full[first : first + step] for first in range(0, len(full), step)):
        add_pairwise(out, left[:, part].toarray(), right[:, part].toarray(order="C"), minimum=minimum, upper=is_square)
    if is_square:
        mirror_upper(out)
    left, right, step = left[:, ~is_full], right[:, ~is_full], 1024
    for first in range(0, len(out) if right.nnz else 0, step):
        stop_if_abandoned()
        kernels.add_sparse_pairwise(
            left[first : first + step], right, out[first : first + step], minimum, thread_count()
        )
    return out


def in_columns(rows: Counts, columns: Integers) -> Counts:
    """`rows[:, columns]` for rising columns, in a time that does not follow the width."""
    places = np.searchsorted(columns, rows.indices)
    kept = np.append(columns, -1)[places] == rows.indices
    starts = np.append(0, kept.cumsum())[rows.indptr]
    return sparse.csr_array((rows.data[kept], places[kept], starts), (rows.shape[0], len(columns)))


def mirror_upper(square: Floats) -> Floats:
    for first in range(0, len(square), 128):
        span = slice(first, first + 128)
        square[span, :first] = square[:first, span].T
        square[span, span] = np.triu(square[span, span]) + np.triu(square[span, span], 1).T
    return square


def inner_products(left: Floats, right: Floats, dtype: type = np.float32) -> Floats:
    return add_pairwise(np.zeros((len(left), len(right)), dtype), left, right)
