"""Rows of numbers, read in float32 batches so that no input is ever copied whole."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32

Total = TypeVar("Total")

BATCH_VALUES = 2**22


@dataclass
class Batch:
    first: int
    values: np.ndarray
    weights: np.ndarray | None


def non_finite(row: int) -> ValueError:
    return ValueError(f"row {row} holds NaN, infinity or a value too large for float32")


class Rows:
    """A matrix in memory or memory-mapped, with optional weights. Subclasses read other sources."""

    def __init__(self, matrix: Any, weights: np.ndarray | None = None, first: int = 0) -> None:
        self.matrix, self.weights, self.first = matrix, weights, first
        self.n_rows, self.n_features = matrix.shape

    def batches(self, most_rows: int = BATCH_VALUES) -> Iterator[Batch]:
        size = max(1, min(most_rows, BATCH_VALUES // self.n_features))
        start = 0
        for block in self._blocks(size):
            stop_if_abandoned()
            weights = None if self.weights is None else self.weights[start : start + len(block)]
            yield Batch(self.first + start, as_float32(block), weights)
            start += len(block)

    def finite_batches(self) -> Iterator[Batch]:
        for batch in self.batches():
            self._require_finite(batch.values, range(batch.first, batch.first + len(batch.values)))
            yield batch

    def check_finite(self) -> None:
        for _ in self.finite_batches() if self.n_rows else ():
            pass

    def total(self, work: Callable[["Rows"], Total]) -> Total:
        """`work` over all the rows. Its results must add, since a source may apply it to parts."""
        return work(self)

    def per_row(self, work: Callable[["Rows"], np.ndarray]) -> np.ndarray:
        return np.concatenate(self.total(partial(_listed, work)))

    def fault_at(self, row: int) -> ValueError:
        """The error for a row that is not finite."""
        return non_finite(row)

    def _require_finite(self, values: np.ndarray, numbers: Any) -> None:
        finite = np.isfinite(values)
        if not finite.all():
            raise self.fault_at(numbers[finite.all(axis=1).argmin()])

    def mass(self) -> float:
        return self.n_rows if self.weights is None else float(self.weights.sum())

    def n_weighted(self) -> int:
        return self.n_rows if self.weights is None else int(np.count_nonzero(self.weights))

    def sample(self, size: int, rng: np.random.Generator) -> "Rows":
        """Up to `size` rows of non-zero weight, in random order. Every kind of source gives the same ones."""
        chosen = rng.choice(self.n_weighted(), min(size, self.n_weighted()), replace=False)
        if self.weights is not None:
            chosen = np.flatnonzero(self.weights)[chosen]
        values = as_float32(self._take(chosen))
        self._require_finite(values, chosen)
        return Rows(values, None if self.weights is None else self.weights[chosen])

    def reweighted(self, weights: np.ndarray) -> "Rows":
        rows = copy.copy(self)
        rows.weights = weights
        return rows

    def __getitem__(self, span: slice) -> "Rows":
        return Rows(self.matrix[span], None if self.weights is None else self.weights[span])

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        return (self.matrix[start : start + size] for start in range(0, self.n_rows, size))

    def _take(self, chosen: np.ndarray) -> np.ndarray:
        return self.matrix[chosen]


def _listed(work: Callable[[Rows], np.ndarray], rows: Rows) -> list[np.ndarray]:
    return [work(rows)]
