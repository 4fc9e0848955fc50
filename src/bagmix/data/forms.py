"""The form in which k-means reads rows: sparse or dense, and as they are or at unit length.

The values decide between sparse and dense, and not the container, so a matrix gives the same fit in either.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bagmix.data.blocks import Block, Matrix, non_finite
from bagmix.data.source import Source, Storage
from bagmix.data.streams import slices_of

_FEWEST_SPARSE_COLUMNS = 512
_MOST_SPARSE_SHARE = 0.05  # of the values. Past that the dense kernels are quicker
_MOST_OFFSET = 1e6  # the rows' squared distance from the origin, over their variance, that sparse sums can bear
_PROBE_ROWS = 64
_HELD_VALUES = 2**26  # a larger dense matrix is converted a block at a time, in each pass
_LARGEST_ENTRY = float(np.finfo(np.float32).max)


def is_sparse(rows: Source) -> bool:
    return rows.in_memory and sparse.issparse(rows.whole())


def in_best_form(rows: Source, unit_length: bool) -> Source:
    entries = _row_entries(rows)
    if entries is None and not unit_length and not is_sparse(rows):
        return rows
    form = partial(_in_form, entries is not None, unit_length, rows.name_row)
    if rows.in_memory:
        matrix = rows.whole()
        if entries is not None or (not is_sparse(rows) and matrix.size <= _HELD_VALUES):
            return replace(rows, parts=[form(matrix, 0)], row_entries=entries)
        parts = list(slices_of(matrix)) or [matrix]
        return Source(
            parts, [part.shape[0] for part in parts], rows.n_columns, Storage.STREAM, form, weights=rows.weights
        )
    return replace(rows, convert=partial(_read_in_form, form, rows.convert), row_entries=entries)


def are_zero(rows: Block) -> NDArray[np.bool_]:
    """Of rows in their best form."""
    return np.diff(rows.values.indptr) == 0 if sparse.issparse(rows.values) else ~rows.values.any(axis=1)


def without_zero_rows(rows: Source) -> Source:
    """They keep their places, with no weight."""
    is_zero = rows.map(are_zero)
    if not is_zero.any():
        return rows
    return replace(rows, weights=np.where(is_zero, 0, 1.0 if rows.weights is None else rows.weights))


def at_unit_length(values: Matrix) -> Matrix:
    """Dense rows, in float64. A row of zeros stays so."""
    values = np.array(values, np.float64)
    with np.errstate(invalid="ignore"):  # the NaNs that result are reported with their row
        largest = np.abs(values).max(axis=1, keepdims=True)
        values /= np.where(largest == 0, 1, largest)  # so that no square overflows or vanishes
        values /= np.maximum(np.sqrt(np.einsum("nd,nd->n", values, values)), 1)[:, None]
    return values


def _row_entries(rows: Source) -> float | None:
    """How many a usual row has, if the rows are best read as sparse."""
    if rows.n_columns < _FEWEST_SPARSE_COLUMNS or not len(rows):
        return None
    probe = rows.rows_at(np.unique(np.linspace(0, len(rows) - 1, _PROBE_ROWS).astype(np.intp)))
    entries = (probe != 0).sum() / probe.shape[0]
    if entries > _MOST_SPARSE_SHARE * rows.n_columns:
        return None
    probe = sparse.csr_array(probe.astype(np.float64))
    with np.errstate(all="ignore"):
        offset = (probe.mean(axis=0) ** 2).sum()
        variance = (probe.data**2).sum() / probe.shape[0] - offset
    is_far = offset > _MOST_OFFSET * variance and (probe[1:] != probe[:-1]).nnz
    return None if is_far else max(float(entries), 1)


def _read_in_form(
    form: Callable[[Matrix, int], Matrix], convert: Callable[[object, int], Matrix], part: object, start: int
) -> Matrix:
    return form(convert(part, start), start)


def _in_form(as_sparse: bool, unit_length: bool, name_row: Callable[[int], str], values: Matrix, start: int) -> Matrix:
    if not as_sparse:
        values = values.toarray() if sparse.issparse(values) else values
        if not unit_length:
            return values
        batches = Block(values).batches(convert=at_unit_length)
        return np.concatenate([np.zeros((0, values.shape[1]), np.float32), *(b.values.astype("f") for b in batches)])
    rows = sparse.csr_array(values, dtype=np.float64, copy=True)
    rows.eliminate_zeros()
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    if len(faulty := owners[~(np.abs(rows.data) <= _LARGEST_ENTRY)]):
        raise non_finite(name_row(start + int(faulty[0])))
    if unit_length:
        rows.data /= np.bincount(owners, np.abs(rows.data))[owners]  # so that no row's squares all vanish
        rows.data /= np.sqrt(np.bincount(owners, rows.data**2))[owners]
    return rows
