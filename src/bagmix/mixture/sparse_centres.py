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
_MOST_ROWS = 1024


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
        n_iter, shift, count = 0, np.inf, len(centres)
        by_column, before = np.ascontiguousarray(centres.T), np.full(len(self.weights), -1)
        sums = np.zeros_like(by_column)
        while n_iter < max_iter and shift > least_shift:
            labels = self._without_empty_clusters(*self.nearest(by_column.T), count)
            self._move_rows(sums, before, labels)
            totals = np.bincount(labels, self.weights, count)
            moved = sums / np.where(totals > 0, totals, 1)
            moved[:, totals == 0] = by_column[:, totals == 0]
            shifts = np.subtract(moved, by_column, out=by_column if n_iter else None)
            by_column, before, shift, n_iter = moved, labels, float(np.einsum("dk,dk->", shifts, shifts)), n_iter + 1
        return np.ascontiguousarray(by_column.T), n_iter

    def _without_empty_clusters(self, labels: Integers, distances: Floats, count: int) -> Integers:
        """Each takes one of the rows that lie farthest from their centres."""
        if len(empty := np.flatnonzero(np.bincount(labels, self.weights, count) == 0)):
            labels[np.argsort(-distances * (self.weights > 0), kind="stable")[: len(empty)]] = empty
        return labels

    def _move_rows(self, sums: Floats, before: Integers, after: Integers) -> None:
        """Updates the [columns, clusters] sums for the rows that changed cluster, which are soon few."""
        changed = np.flatnonzero(before != after)
        rows = self.matrix[changed]
        lengths, firsts = np.diff(rows.indptr), rows.indices.astype(np.intp) * sums.shape[1]
        values = rows.data * np.repeat(self.weights[changed], lengths)
        np.add.at(sums.reshape(-1), firsts + np.repeat(after[changed], lengths), values)
        if before[0] >= 0:
            np.subtract.at(sums.reshape(-1), firsts + np.repeat(before[changed], lengths), values)


def _nearest_in_part(by_column: Floats, halves: Floats, part: sparse.csr_array) -> tuple[Integers, Floats]:
    gaps = halves - part @ by_column
    return gaps.argmin(axis=1), gaps.min(axis=1)
