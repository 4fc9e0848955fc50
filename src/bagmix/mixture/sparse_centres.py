"""K-means on sparse rows, such as tf-idf vectors, where a pass costs the entries times the centres.

The dense kernels would pay for every column. Here |x - c|^2 = |x|^2 - 2 x.c + |c|^2 in float64, which is accurate
because sparse rows lie near the origin.
"""

from functools import partial

import numpy as np
from scipy import sparse

from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats, Integers

_MOST_DISTANCES = 2**20
_MOST_ROWS = 2048


class SparseRows:
    def __init__(self, matrix: sparse.csr_array, weights: Floats | None = None) -> None:
        self.matrix = matrix.astype(np.float64, copy=False)
        self.weights = np.ones(matrix.shape[0]) if weights is None else weights
        self._lengths = self.matrix.power(2).sum(axis=1)
        self._parts: dict[int, list[sparse.csr_array]] = {}

    def mean_variance(self) -> float:
        """Of the columns."""
        mean = self.matrix.mean(axis=0)
        return float(self._lengths.mean() - (mean * mean).sum()) / len(mean)

    def squared_distances(self, centres: Floats) -> Floats:
        products = self.matrix @ centres.T
        return np.maximum(self._lengths[:, None] - 2 * products + np.einsum("kd,kd->k", centres, centres), 0)

    def nearest(self, centres: Floats) -> tuple[Integers, Floats]:
        """Each row's centre, and its squared distance."""
        size = max(1, min(_MOST_ROWS, _MOST_DISTANCES // len(centres)))
        if size not in self._parts:
            self._parts[size] = [self.matrix[first : first + size] for first in range(0, len(self.weights), size)]
        by_column, halves = np.ascontiguousarray(centres.T), np.einsum("kd,kd->k", centres, centres) / 2
        found = on_threads(partial(_nearest_in_part, by_column, halves), self._parts[size])
        labels, gaps = map(np.concatenate, zip(*found, strict=True))
        return labels.astype(np.int32), np.maximum(self._lengths + 2 * gaps, 0)

    def lloyd(self, centres: Floats, max_iter: int, least_shift: float) -> tuple[Floats, int]:
        """Stops when the centres' squared shifts sum to `least_shift` or less. Returns them, and the passes made."""
        n_iter, shift = 0, np.inf
        while n_iter < max_iter and shift > least_shift:
            moved = self._means(*self.nearest(centres), centres)
            centres, shift, n_iter = moved, float(((moved - centres) ** 2).sum()), n_iter + 1
        return centres, n_iter

    def _means(self, labels: Integers, distances: Floats, old: Floats) -> Floats:
        """An empty cluster takes one of the rows that lie farthest from their centres."""
        if len(empty := np.flatnonzero(np.bincount(labels, self.weights, len(old)) == 0)):
            labels[np.argsort(-distances * (self.weights > 0), kind="stable")[: len(empty)]] = empty
        totals = np.bincount(labels, self.weights, len(old))[:, None]
        members = sparse.csr_array((self.weights, (labels, np.arange(len(labels)))), (len(old), len(labels)))
        return np.divide((members @ self.matrix).toarray(), totals, out=old.copy(), where=totals > 0)


def _nearest_in_part(by_column: Floats, halves: Floats, part: sparse.csr_array) -> tuple[Integers, Floats]:
    gaps = halves - part @ by_column
    return gaps.argmin(axis=1), gaps.min(axis=1)
