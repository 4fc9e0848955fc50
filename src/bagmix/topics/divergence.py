"""KL divergences between distributions over the words."""

from typing import Any

import numpy as np
from scipy import sparse

from bagmix.topics.base import class_word_probabilities
from bagmix.topics.inference import LEAST_PROBABILITY


def flat_model(counts: sparse.csr_array, smoothing: float) -> np.ndarray:
    return class_word_probabilities(counts, np.zeros(counts.shape[0], int), smoothing)[0]


def divergences(amounts: Any, distributions: np.ndarray) -> np.ndarray:
    """KL(row || distribution) for each row, which is first scaled to sum to 1. An empty row is infinitely far."""
    rows = sparse.csr_array(amounts, dtype=np.float64)
    totals = rows.sum(axis=1)
    rows = sparse.csr_array(rows.multiply(1 / np.where(totals > 0, totals, 1)[:, None]))
    own = sparse.csr_array(
        (rows.data * np.log(np.maximum(rows.data, LEAST_PROBABILITY)), rows.indices, rows.indptr), rows.shape
    )
    result = own.sum(axis=1)[:, None] - rows @ np.log(np.maximum(distributions, LEAST_PROBABILITY)).T
    return np.where(totals[:, None] > 0, result, np.inf)
