"""Conversions of arrays."""

import sys
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

Given = TypeVar("Given")


def as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # the infinities that result are reported with their row
        return np.ascontiguousarray(values, np.float32)


def as_floats(values: np.ndarray) -> np.ndarray:
    """Float32 if that loses nothing, and otherwise float64. So the same numbers give the same result in any type."""
    if values.dtype == np.float32 or np.can_cast(values.dtype, np.float32):
        return np.ascontiguousarray(values, np.float32)
    # Most float64 data is ruled out by its first row, with no pass over the rest.
    if (as_float32(values[:1]) == values[:1]).all() and ((narrow := as_float32(values)) == values).all():
        return narrow
    return np.ascontiguousarray(values, np.float64)


def as_float64(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float64)


def as_either_float(values: np.ndarray) -> np.ndarray:
    """Like `as_floats`, by type alone. It is for kernels that give the same bits from both."""
    return np.ascontiguousarray(values, np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def without_torch(values: Given) -> Given | np.ndarray:
    """NumPy cannot read a tensor that has gradients or is bfloat16."""
    if "torch" not in sys.modules or not isinstance(values, sys.modules["torch"].Tensor):
        return values
    tensor = sys.modules["torch"].as_tensor(values)
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy(force=True)


def without_dask(values: Any) -> Any:
    """A Dask array or frame, computed. Until then its size may be unknown, and its mask cannot be seen."""
    is_lazy = "dask" in sys.modules and sys.modules["dask"].is_dask_collection(values)
    return values.compute() if is_lazy else values


def check_unmasked(values: Any, first_row: int = 0) -> Any:
    """Converting a masked array would bring back the values under its mask. `first_row` is for the message."""
    values = without_dask(values)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        place = np.argwhere(values.mask)[0]
        place[:1] += first_row
        raise ValueError(
            f"the array has masked values, the first at {tuple(place.tolist())}; "
            "drop their rows with numpy.ma.compress_rows, or give them values with its method filled"
        )
    return values


def check_sparse(matrix: sparse.sparray) -> sparse.csr_array:
    """A sparse matrix as canonical CSR; anything else as it is. SciPy's loops trust indices, so those come first."""
    if not sparse.issparse(matrix):
        return matrix
    try:
        if matrix.format in ("csr", "csc", "bsr"):
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
        elif matrix.format == "coo":
            matrix = sparse.coo_array((matrix.data, matrix.coords), matrix.shape)
        rows = sparse.csr_array(matrix)
        rows.check_format(full_check=True)
    except ValueError as fault:
        raise ValueError(f"the sparse matrix is malformed: {fault}") from None
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
