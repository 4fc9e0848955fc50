"""Rows from wherever the user keeps them: an array, a memory map, a sequence of blocks or bags, or a Dask array."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from bagmix.data.bag_lists import Slot, map_bags, slots_for, whole_bag
from bagmix.data.bags import Bag, LazyBag
from bagmix.data.blocks import Rows, Total
from bagmix.runtime.cluster import delayed_calls, is_dask_array, row_blocks, tree_sum
from bagmix.utils.arrays import as_float32, without_torch
from bagmix.utils.validation import check_weights

BLOCK_VALUES = 2**22


def check_rows(estimator: Any, X: Any, sample_weight: Any = None, *, reset: bool, allow_empty: bool = False) -> Rows:
    if is_dask_array(X) or is_stream(X):
        rows: Rows = DaskRows(X) if is_dask_array(X) else StreamRows(X, None if reset else estimator.n_features_in_)
        check_shape(estimator, rows.n_rows, rows.n_features, reset=reset, allow_empty=allow_empty)
    else:
        rows = Rows(
            validate_data(
                estimator,
                without_torch(X),
                reset=reset,
                ensure_all_finite=False,
                ensure_min_samples=int(not allow_empty),
            )
        )
    rows.weights = check_weights(sample_weight, rows.n_rows)
    return rows


def check_shape(estimator: Any, n_rows: int, width: int, *, reset: bool, allow_empty: bool = False) -> None:
    stand_in = np.broadcast_to(np.float32(0), (min(n_rows, 1), width))
    validate_data(estimator, stand_in, reset=reset, ensure_min_samples=int(not allow_empty))


def is_stream(X: Any) -> bool:
    """Whether X is a sequence of blocks. One that can be read only once is refused."""
    if isinstance(X, Iterator):
        raise ValueError(
            "a generator or iterator can be read only once, and this needs several passes. Pass a list of blocks, "
            "a memory map, or an object whose __iter__ starts again; or call partial_fit on each block"
        )
    if len(getattr(X, "shape", ())) == 3:
        return False
    if is_file_array(X):
        return True
    if hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, str | dict | Bag):
        return False
    first: Any = next(iter(X), None) if isinstance(X, Iterable) or hasattr(X, "__getitem__") else None
    return isinstance(first, Bag) or sparse.issparse(first) or np.ndim(first) == 2


def is_file_array(X: Any) -> bool:
    """An HDF5 dataset, a Zarr array or their like, which would be read whole if given to NumPy."""
    return hasattr(X, "chunks") and hasattr(X, "attrs") and not hasattr(X, "coords") and len(X.shape) == 2


def blocks_of(source: Any) -> Iterator[Any]:
    if is_file_array(source) or isinstance(source, np.memmap):
        size = max(1, BLOCK_VALUES // max(1, source.shape[1]))
        return (source[first : first + size] for first in range(0, source.shape[0], size))
    return iter(source)


def changed_stream(expected: int, what: str) -> ValueError:
    return ValueError(
        f"the blocks held {expected:,} {what} when first read, but not now; they must be the same in each pass"
    )


class StreamRows(Rows):
    """Cut into the batches that one array of the same rows would give, so that the results are the same too."""

    def __init__(self, source: Any, width: int | None) -> None:
        self.source, self.weights, self.first, self.n_rows = source, None, 0, 0
        self.n_features = width or 0
        for block in self._read():
            self.n_rows, self.n_features = self.n_rows + len(block), block.shape[1]

    def _read(self) -> Iterator[np.ndarray]:
        if self.n_features and isinstance(self.source, list) and isinstance(self.source[0], LazyBag):
            blocks = map_bags(whole_bag, slots_for(self.source, self.n_features), "Reading the bags")
        else:
            # The kernels find a NaN for nothing, so blocks are not searched for one here.
            slots = (
                Slot(item, number, self.n_features or None, finite=False)
                for number, item in enumerate(blocks_of(self.source))
            )
            blocks = (slot.load().descriptors for slot in slots)
        return (block for block in blocks if len(block))

    def _located(self) -> Iterator[tuple[int, np.ndarray]]:
        first = 0
        for block in self._read():
            if first + len(block) > self.n_rows:
                raise changed_stream(self.n_rows, "rows")
            yield first, block
            first += len(block)
        if first < self.n_rows:
            raise changed_stream(self.n_rows, "rows")

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        held: list[np.ndarray] = []
        for first, block in self._located():
            for piece in np.split(block, range(size - first % size, len(block), size)):
                first += len(piece)
                if first % size and first < self.n_rows:
                    held.append(as_float32(piece).copy())  # the source may fill the same buffer again
                else:
                    yield np.concatenate([*held, as_float32(piece)]) if held else piece
                    held = []

    def _take(self, chosen: np.ndarray) -> np.ndarray:
        order = np.argsort(chosen)
        rising, taken = chosen[order], np.empty((len(chosen), self.n_features), np.float32)
        for first, block in self._located():
            span = slice(*np.searchsorted(rising, [first, first + len(block)]))
            taken[order[span]] = as_float32(block[rising[span] - first])
        return taken

    def fault_at(self, row: int) -> ValueError:
        for number, item in enumerate(blocks_of(self.source)):
            Slot(item, number).load()  # names the bag, and the row within it
        return super().fault_at(row)


class DaskRows(Rows):
    def __init__(self, array: Any) -> None:
        self.blocks, sizes = row_blocks(array)
        self.edges = np.cumsum([0, *sizes]).tolist()
        self.n_rows, self.n_features, self.weights, self.first = self.edges[-1], array.shape[1], None, 0

    def total(self, work: Callable[[Rows], Total]) -> Total:
        arguments = [
            (block, None if self.weights is None else self.weights[first:last], first)
            for block, first, last in zip(self.blocks, self.edges, self.edges[1:], strict=False)
        ]
        return tree_sum(delayed_calls(partial(_on_block, work), arguments))[0]

    def _take(self, chosen: np.ndarray) -> np.ndarray:
        order = np.argsort(chosen)
        taken = np.empty((len(chosen), self.n_features), np.float32)
        taken[order] = np.concatenate(self.total(partial(_pick, chosen[order])))
        return taken


def _on_block(work: Callable[[Rows], Total], block: Any, weights: np.ndarray | None, first: int) -> Total:
    return work(Rows(np.asarray(block), weights, first))


def _pick(rising: np.ndarray, rows: Rows) -> list[np.ndarray]:
    span = slice(*np.searchsorted(rising, [rows.first, rows.first + rows.n_rows]))
    return [as_float32(rows.matrix[rising[span] - rows.first])]
