"""Working through a list of bags: checked, loaded a few at a time, on all threads."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bagmix.data.bags import Bag, LazyBag, loaded_bag, with_descriptors
from bagmix.data.blocks import Block, Matrix
from bagmix.data.frames import Names
from bagmix.runtime.parallel import map_groups, stop_if_abandoned
from bagmix.utils.arrays import as_floats
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.validation import COUNT, choice

Result = TypeVar("Result")

MAX_ROWS = COUNT | choice("auto")
SAMPLE_BYTES = 2**28
_FEWEST_ROWS_A_BAG = 128  # loading a lazy bag for fewer is not worth the time


class BagError(ValueError):
    """A fault whose message already names its bag."""


@dataclass(frozen=True)
class CheckedBag:
    """A bag as the user gave it, with its place in the user's list and what is required of it."""

    item: Any  # a Bag, or anything that makes one
    number: int
    width: int | None = None
    needs_positions: bool = False
    finite: bool = True  # whether to search it for NaN and infinity
    columns: Names = None  # the order for a bag that names its own

    @property
    def name(self) -> str | None:
        return self.item.name if isinstance(self.item, Bag) else None

    def load(self) -> Bag:
        stop_if_abandoned()
        try:
            return self._checked(loaded_bag(self.item, self.columns))
        except (UnreadableFile, BagError):
            raise
        except ValueError as fault:
            raise BagError(f"bag {self.number}{f' ({self.name})' if self.name else ''}: {fault}") from None

    def _checked(self, bag: Bag) -> Bag:
        if not len(bag):
            return with_descriptors(bag, np.zeros((0, self.width or max(1, bag.descriptors.shape[1])), np.float32))
        if self.width not in (None, bag.descriptors.shape[1]):
            raise ValueError(f"its rows have {bag.descriptors.shape[1]} columns, but {self.width} are expected")
        if self.needs_positions and bag.xy is None:
            raise ValueError(
                "it has no positions, which a pyramid or appended positions need; pass Bag(descriptors, xy)"
            )
        if self.finite:
            Block(bag.descriptors).check_finite()
        return bag


def map_bags(work: Callable[[Bag], Result], bags: Sequence[CheckedBag], label: str) -> Iterator[Result]:
    return map_groups(each_bag(work), bags, label, most=8)


def _each_loaded(work: Callable[[Bag], Result], bags: Sequence[CheckedBag]) -> list[Result]:
    return [work(bag.load()) for bag in bags]


def whole_bag(bag: Bag) -> Matrix:
    return bag.descriptors


def sample_size(max_rows: int | str, usual: int, width: int) -> int:
    """The rows that an estimator's `max_rows` asks for."""
    if max_rows == "auto":
        return min(usual, SAMPLE_BYTES // (4 * width))
    return int(max_rows)


def sample_rows(
    bags: Sequence[CheckedBag],
    size: int,
    rng: np.random.Generator,
    rows_of: Callable[[Bag], Matrix] = whole_bag,
) -> Matrix:
    """About `size` rows at most, drawn evenly from the bags."""
    order = rng.permutation(len(bags))
    if any(isinstance(bag.item, LazyBag) for bag in bags):
        wanted = min(len(bags), max(1, size // _FEWEST_ROWS_A_BAG))
        quota = math.ceil(size / wanted)
    else:
        wanted = size
        quota = _even_quota([len(bags[number].load()) for number in np.sort(order[:size])], size)
    parts: list[Matrix] = []
    while len(kept := np.sort(order[len(parts) : len(parts) + wanted])):
        seeds = rng.integers(2**63, size=len(kept))
        jobs = [(bags[number], seed) for number, seed in zip(kept, seeds, strict=True)]
        parts += map_groups(partial(_draw, rows_of, quota), jobs, "Sampling descriptors", most=max(8, 2048 // quota))
        # Bags that turn out short are made up for by more bags.
        drawn = sum(map(len, parts))
        wanted = 0 if drawn > 0.9 * size else min(4 * len(parts), len(parts) * (size - drawn) // max(drawn, 1))
    return np.concatenate(parts)


def _even_quota(lengths: list[int], size: int) -> int:
    """The rows to take from each bag, if the longer bags make up for those that have fewer."""
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > size:
            return max(1, size // (len(lengths) - done))
        size -= length
    return max(1, *lengths)


def _draw(rows_of: Callable[[Bag], Matrix], quota: int, jobs: Sequence[tuple[CheckedBag, int]]) -> list[Matrix]:
    parts = []
    for bag, seed in jobs:
        rows = rows_of(bag.load())
        if len(rows) > quota:
            rows = rows[np.sort(np.random.default_rng(seed).choice(len(rows), quota, replace=False))]
        parts.append(as_floats(rows))
    return parts


def each_bag(work: Callable[[Bag], Result]) -> Callable[[Sequence[CheckedBag]], list[Result]]:
    """From a function of one loaded bag, a picklable function of a group of bags."""
    return partial(_each_loaded, work)
