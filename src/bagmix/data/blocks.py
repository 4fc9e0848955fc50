"""A block: consecutive rows that this process can read, with their weights and their place in the whole input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from bagmix.runtime.parallel import on_spans, stop_if_abandoned
from bagmix.utils.arrays import as_float32, as_floats
from bagmix.utils.typing import Floats, Integers

Matrix: TypeAlias = Any  # a 2-D array of any real type, or sparse counts

BATCH_VALUES = 2**22


def non_finite(place: str) -> ValueError:
    return ValueError(f"{place} holds NaN, infinity or a value too large for float32")


def gathered(values: Matrix, places: Integers) -> Matrix:
    """`values[places]`, on all the threads."""
    if not isinstance(values, np.ndarray):
        return values[places]
    rows = np.empty((len(places), values.shape[1]), values.dtype)
    on_spans(lambda span: np.copyto(rows[span], values[places[span]]), rows.shape)
    return rows


@dataclass(eq=False)
class Block:
    values: Matrix
    weights: Floats | None = None
    first: int = 0  # the number of its first row in the input
    name_row: Callable[[int], str] = "row {}".format  # for messages, from a row's number in the input

    def __len__(self) -> int:
        return self.values.shape[0]

    def __getitem__(self, span: slice) -> "Block":
        weights = None if self.weights is None else self.weights[span]
        return Block(self.values[span], weights, self.first + (span.start or 0), self.name_row)

    def take(self, places: Integers) -> "Block":
        """These rows, which no longer know their numbers in the input."""
        return Block(gathered(self.values, places), None if self.weights is None else self.weights[places])

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self))

    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def batches(
        self, most_rows: int = BATCH_VALUES, convert: Callable[[Matrix], Floats] = as_floats
    ) -> Iterator["Block"]:
        """Small blocks in the form that the kernels read, so that no input is ever converted whole."""
        size = max(1, min(most_rows, BATCH_VALUES // max(self.n_columns, 1)))
        if sparse.issparse(self.values):
            size, convert = most_rows, sparse.csr_array
        for start in range(0, len(self), size):
            stop_if_abandoned()
            batch = self if size >= len(self) else self[start : start + size]
            yield Block(convert(batch.values), batch.weights, batch.first, self.name_row)

    def finite_batches(self, dtype: type = np.float32) -> Iterator["Block"]:
        for batch in self.batches():
            batch.require_finite(range(batch.first, batch.first + len(batch)), dtype)
            yield batch

    def check_finite(self) -> None:
        for _ in self.finite_batches():
            pass

    def require_no_infinity(self, numbers: Sequence[int] | Integers) -> None:
        if (is_infinite := np.isinf(self.values)).any():
            row = self.name_row(numbers[int(is_infinite.any(axis=1).argmax())])
            raise ValueError(f"{row} holds infinity; only NaN stands for a missing value")

    def require_finite(self, numbers: Sequence[int] | Integers, dtype: type = np.float32) -> None:
        """`numbers` are those of the rows in the input, and `dtype` the type that must hold the values."""
        is_held = self.values.dtype == np.float32 or dtype is np.float64
        values = self.values if is_held else as_float32(self.values)
        if not all(on_spans(lambda span: np.isfinite(values[span]).all(), values.shape)):
            raise non_finite(self.name_row(numbers[int(np.isfinite(values).all(axis=1).argmin())]))
