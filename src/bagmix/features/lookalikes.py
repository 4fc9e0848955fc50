"""Telling matrices of descriptors from grey pictures, when their values would suit either."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

_PROBED = 16


def refuse_descriptors(data: Iterable[object]) -> None:
    """Bags share a width and differ in length. So may pictures, but there neighbouring columns are alike."""
    items = list(islice(data, _PROBED))
    matrices = [item for item in items if isinstance(item, np.ndarray) and item.ndim == 2]
    lengths, widths = ({matrix.shape[axis] for matrix in matrices} for axis in (0, 1))
    if len(matrices) < len(items) or len(widths) != 1 or len(lengths) < 2:
        return
    if 2 * sum(map(_is_rough, matrices)) > len(matrices):
        raise ValueError(
            f"the data look like bags of {widths.pop()} columns, and would be read as pictures. "
            'Pass features="descriptors", or features="sift" if they are pictures'
        )


def _is_rough(matrix: np.ndarray) -> bool:
    """Whether neighbouring columns have a correlation below about a half."""
    values = matrix.astype(np.float32)
    return min(values.shape) > 1 and bool(np.mean(np.diff(values) ** 2) > values.var())
