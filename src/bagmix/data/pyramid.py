"""The spatial pyramid. Level l is 2^l by 2^l cells, numbered row by row, and the levels follow one another."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bagmix.data.bags import Bag, unit_positions
from bagmix.utils.validation import whole_number

MAX_LEVELS = 10
LEVELS = whole_number(1, MAX_LEVELS)


def check_levels(levels: Any) -> None:
    LEVELS.check("levels", levels)


def cell_count(levels: int) -> int:
    """The cells of the first `levels` levels, which is also the number of the next level's first cell."""
    return (4**levels - 1) // 3


def cells_at(bag: Bag, level: int) -> np.ndarray:
    """Each row's cell within one level."""
    if level == 0:
        return np.zeros(len(bag), np.int32)
    side = 2 ** int(level)
    column, row = np.minimum((unit_positions(bag) * side).astype(np.int32), side - 1).T
    return row * side + column


def all_levels(finest: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """From values for the finest cells, along the first axis, to values for the whole pyramid."""
    levels = [finest]
    while len(levels[0]) > 1:
        half = round(len(levels[0]) ** 0.5) // 2
        quarters = levels[0].reshape(half, 2, half, 2, -1)
        levels.insert(0, combine.reduce(quarters, axis=(1, 3)).reshape(half * half, *finest.shape[1:]))
    return np.concatenate(levels) if len(levels) > 1 else finest


def rows_by_cell(bag: Bag, levels: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each cell that has rows, with those rows."""
    for level in range(levels):
        cells = cells_at(bag, level)
        for cell in np.unique(cells).tolist():
            yield cell_count(level) + cell, bag.descriptors[cells == cell] if level else bag.descriptors


def level_of(cell: int) -> int:
    return ((3 * int(cell) + 1).bit_length() - 1) // 2


def finest_under(cell: int, levels: int) -> list[int]:
    """The cells, numbered within the finest level, that make up a cell of the pyramid."""
    level = level_of(cell)
    row, column = divmod(cell - cell_count(level), 2**level)
    side, span = 2 ** (levels - 1), 2 ** (levels - 1 - level)
    return [(row * span + i) * side + column * span + j for i in range(span) for j in range(span)]
