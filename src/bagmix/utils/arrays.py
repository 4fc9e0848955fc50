"""Conversions of arrays."""

from typing import Any

import numpy as np
from scipy import sparse


def as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # the infinities that result are reported with their row
        return np.ascontiguousarray(values, np.float32)


def without_torch(values: Any) -> Any:
    """NumPy cannot read a tensor that has gradients or is bfloat16."""
    return values.detach().float().numpy() if hasattr(values, "detach") else values


def check_sparse(matrix: Any) -> Any:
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
