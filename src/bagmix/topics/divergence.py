"""KL divergences between distributions over the words."""

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Matrix
from bagmix.topics.kernels import LEAST_PROBABILITY
from bagmix.utils.typing import Floats


def divergences(amounts: Matrix, distributions: Floats) -> Floats:
    """KL(row || distribution) for each row, which is first scaled to sum to 1. An empty row is infinitely far."""
    rows = sparse.csr_array(amounts, dtype=np.float64)
    totals = rows.sum(axis=1)
    rows = sparse.csr_array(rows.multiply(1 / np.where(totals > 0, totals, 1)[:, None]))
    own = sparse.csr_array(
        (rows.data * np.log(np.maximum(rows.data, LEAST_PROBABILITY)), rows.indices, rows.indptr), rows.shape
    )
    result = own.sum(axis=1)[:, None] - rows @ np.log(np.maximum(distributions, LEAST_PROBABILITY)).T
    return np.where(totals[:, None] > 0, result, np.inf)
