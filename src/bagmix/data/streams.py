"""Sources for input that comes a block at a time, and is never held whole."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bagmix.data.bag_lists import CheckedBag, map_bags, whole_bag
from bagmix.data.bags import Bag, LazyBag
from bagmix.data.blocks import Matrix
from bagmix.data.counts import checked_counts
from bagmix.data.frames import Names
from bagmix.data.source import Source, Storage, changed_stream
from bagmix.utils.typing import Integers

BLOCK_VALUES = 2**22


@dataclass
class Reread:
    """An iterable that calls `read` for each pass."""

    read: Callable[[], Iterator[Matrix]]

    def __iter__(self) -> Iterator[Matrix]:
        return self.read()


def slices_of(array: Matrix) -> Reread:
    size = max(1, BLOCK_VALUES // max(1, array.shape[1]))
    return Reread(lambda: (array[first : first + size] for first in range(0, array.shape[0], size)))


def stream_of_rows(stream: Iterable[object], n_columns: int | None, names: Names) -> tuple[Source, Names]:
    """The stream is cut into blocks of one size, so that the result does not depend on where the user cut it."""
    lengths = []
    for number, item in enumerate(stream):
        bag = CheckedBag(item, number, n_columns, finite=False, columns=names).load()
        lengths.append(len(bag))
        if len(bag):
            n_columns, names = bag.descriptors.shape[1], names or bag._columns
    n_rows, width = sum(lengths), n_columns or 0
    size = max(1, BLOCK_VALUES // max(1, width))
    source = Source(
        Reread(lambda: _cut_anew(_rows_of_each(stream, width, names), size, n_rows)),
        [min(size, n_rows - first) for first in range(0, n_rows, size)],
        width,
        Storage.STREAM,
        name_row=partial(_row_in_bag, np.cumsum([0, *lengths])),
    )
    return source, names


def stream_of_counts(stream: Iterable[Any]) -> Source:
    parts = Reread(lambda: (block.descriptors if isinstance(block, Bag) else block for block in stream))
    shapes = [np.shape(part) for part in parts]
    for number, shape in enumerate(shapes):
        if len(shape) != 2:
            raise ValueError(f"block {number} has shape {shape}, but it must be a matrix of counts")
        if shape[1] != shapes[0][1]:
            raise ValueError(f"block {number} has shape {shape}, but the first has {shapes[0][1]} words")
    return Source(parts, [shape[0] for shape in shapes], shapes[0][1] if shapes else 0, Storage.STREAM, checked_counts)


def _rows_of_each(stream: Iterable[object], width: int, names: Names) -> Iterator[Matrix]:
    # The kernels notice a NaN at no cost, so the blocks are not searched for one here.
    bags = (CheckedBag(item, number, width, finite=False, columns=names) for number, item in enumerate(stream))
    if isinstance(stream, list) and isinstance(stream[0], LazyBag):
        return map_bags(whole_bag, list(bags), "Reading the bags")
    return (bag.load().descriptors for bag in bags)


def _cut_anew(blocks: Iterator[Matrix], size: int, n_rows: int) -> Iterator[Matrix]:
    held: list[Matrix] = []
    done = 0
    for block in filter(len, blocks):
        if done + len(block) > n_rows:
            raise changed_stream(n_rows)
        for piece in np.split(block, range(size - done % size, len(block), size)):
            done += len(piece)
            if done % size and done < n_rows:
                held.append(np.array(piece))  # a copy, since the stream may fill the same buffer again
            else:
                yield np.concatenate([*held, piece]) if held else piece
                held = []


def _row_in_bag(starts: Integers, row: int) -> str:
    number = np.searchsorted(starts, row, side="right") - 1
    return f"bag {number}: row {row - starts[number]}"
