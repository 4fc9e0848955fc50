"""The one source of blocks. Estimators sum, map and sample over it, wherever the user keeps the rows."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial, reduce
from itertools import zip_longest
from operator import iadd
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Block, Matrix, gathered
from bagmix.runtime.cluster import computed, delayed_calls, tree_sum
from bagmix.utils.arrays import as_floats, check_unmasked
from bagmix.utils.typing import Floats, Integers

Total = TypeVar("Total")
State: TypeAlias = Any  # whatever a block keeps from one pass to the next; None before the first


class Storage(Enum):
    MEMORY = auto()
    MAPPED = auto()  # a NumPy memory map
    FILE = auto()  # an HDF5 dataset, a Zarr array or their like, which reads the rows that it is asked for
    STREAM = auto()  # blocks that can be read again and again, but only in order
    ITERATOR = auto()  # items that can be read once
    DASK = auto()


def changed_stream(n_rows: int) -> ValueError:
    return ValueError(
        f"the blocks held {n_rows:,} rows when first read, but not now; they must be the same in each pass"
    )


def _as_array(part: object, start: int) -> Matrix:
    if sparse.issparse(part):
        raise ValueError("the array's chunks are sparse; make them dense, or give KMeans one SciPy sparse matrix")
    return np.asarray(check_unmasked(part, start))


@dataclass(eq=False)
class Source:
    """Rows or counts, in parts of known sizes. Each part becomes a `Block` where it is read: here, or on a worker."""

    parts: Iterable[Any]  # read anew in each pass
    sizes: list[int]
    n_columns: int
    storage: Storage
    convert: Callable[[object, int], Matrix] = _as_array  # takes a part, and the number of its first row
    name_row: Callable[[int], str] = "row {}".format
    weights: Floats | None = None
    selected: Integers | None = None  # the rising numbers of the rows that this source is limited to
    row_entries: float | None = None  # in a usual row, where k-means reads the rows as sparse

    @classmethod
    def of(cls, matrix: Matrix, weights: Floats | None = None) -> "Source":
        return cls([matrix], [matrix.shape[0]], matrix.shape[1], Storage.MEMORY, weights=weights)

    @property
    def in_memory(self) -> bool:
        return self.storage is Storage.MEMORY

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_columns

    def __len__(self) -> int:
        return sum(self.sizes) if self.selected is None else len(self.selected)

    def __getitem__(self, rising: Integers) -> "Source":
        weights = None if self.weights is None else self.weights[rising]
        if self.in_memory:
            return Source.of(self._only_block.values[rising], weights)
        return replace(self, weights=weights, selected=rising if self.selected is None else self.selected[rising])

    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def n_weighted(self) -> int:
        """The rows whose weight is not zero."""
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    def blocks(self) -> Iterator[Block]:
        """Each block in turn, in this process."""
        if self.in_memory:
            return iter([self._only_block])
        return (read(computed(part) if self.storage is Storage.DASK else part) for read, part in self._readers())

    def sum(self, work: Callable[[Block], Total]) -> Total:
        """The sum of `work(block)`, in the blocks' order. On Dask, `work` must pickle."""
        if self.storage is Storage.DASK:
            return tree_sum(delayed_calls(partial(_on_part, work), list(self._readers())))[0]
        return _sum(map(work, self.blocks()))

    def sum_with_states(self, step: Callable[[Block, State], tuple[Total, State]], states: dict[int, State]) -> Total:
        """Like `sum`, where each block also has a state that `step` takes and replaces.

        On Dask a state stays on its worker. If that worker dies, Dask works it out again from the passes before.
        """
        if self.storage is Storage.DASK:
            jobs = [(*job, states.get(number)) for number, job in enumerate(self._readers())]
            results = delayed_calls(partial(_step_on_part, step), jobs)
            total, kept = tree_sum([result[0] for result in results], keep=[result[1] for result in results])
            states.update(enumerate(kept))
            return total

        def visit(number: int, block: Block) -> Total:
            total, states[number] = step(block, states.get(number))
            return total

        return _sum(visit(*each) for each in enumerate(self.blocks()))

    def map(self, work: Callable[[Block], Matrix]) -> Matrix:
        """`work` gives a row or a number for each row of a block, and these are joined."""
        if self.in_memory:
            return work(self._only_block)
        results = self.sum(partial(_listed, work))
        if len(results) == 1:
            return results[0]
        return sparse.vstack(results, format="csr") if sparse.issparse(results[0]) else np.concatenate(results)

    def whole(self) -> Matrix:
        return self.map(_values)

    def rows_at(self, numbers: Integers) -> Matrix:
        if self.in_memory:
            return gathered(self._only_block.values, numbers)
        rising, places = np.unique(numbers, return_inverse=True)
        return self[rising].whole()[places]

    def sample(self, size: int, rng: np.random.Generator, allows_gaps: bool = False) -> Block:
        """Up to `size` rows of non-zero weight, in random order. Every kind of storage gives the same ones."""
        chosen = rng.choice(self.n_weighted(), min(size, self.n_weighted()), replace=False)
        if self.weights is not None:
            chosen = np.flatnonzero(self.weights)[chosen]
        values = self.rows_at(chosen)
        if allows_gaps:
            Block(values := as_floats(values), name_row=self.name_row).require_no_infinity(chosen)
        elif not sparse.issparse(values):  # sparse rows were checked as they were read
            Block(values := as_floats(values), name_row=self.name_row).require_finite(chosen, np.float64)
        return Block(values, None if self.weights is None else self.weights[chosen])

    @cached_property
    def _only_block(self) -> Block:
        return Block(next(iter(self.parts)), self.weights)

    def _readers(self) -> Iterator[tuple["_Reader", object]]:
        """Each part that has rows, with what makes a block of it."""
        start = 0
        for size, part in zip_longest(self.sizes, self.parts):
            if size is None or part is None or (self.storage is not Storage.DASK and np.shape(part)[0] != size):
                raise changed_stream(sum(self.sizes))
            first, last, rows = start, start + size, None
            if self.selected is not None:
                first, last = np.searchsorted(self.selected, [first, last]).tolist()
                rows = self.selected[first:last] - start
            if last > first:
                weights = None if self.weights is None else self.weights[first:last]
                yield _Reader(self.convert, start, rows, Block(None, weights, first, self.name_row)), part
            start += size


@dataclass
class _Reader:
    convert: Callable[[object, int], Matrix]
    start: int
    rows: Integers | None
    empty_block: Block

    def __call__(self, part: object) -> Block:
        values = self.convert(part, self.start)
        return replace(self.empty_block, values=values if self.rows is None else values[self.rows])


def _sum(totals: Iterator[Any]) -> Any:
    return reduce(iadd, totals)


def _on_part(work: Callable[[Block], Total], read: _Reader, part: object) -> Total:
    return work(read(part))


def _step_on_part(step: Callable[[Block, State], Total], read: _Reader, part: object, state: State) -> Total:
    return step(read(part), copy.deepcopy(state))  # a task may be run again, so it must leave its input alone


def _listed(work: Callable[[Block], Matrix], block: Block) -> list[Matrix]:
    return [work(block)]


def _values(block: Block) -> Matrix:
    return block.values
