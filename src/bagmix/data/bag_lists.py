"""Working through a list of bags: checked, loaded a few at a time, on all threads."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bagmix.data.bags import Bag, LazyBag, with_descriptors
from bagmix.data.blocks import Rows
from bagmix.runtime.parallel import ordered_map, stop_if_abandoned, workers
from bagmix.utils.arrays import as_float32
from bagmix.utils.errors import UnreadableFile

Result = TypeVar("Result")

SAMPLE_BYTES = 2**28
_FEWEST_ROWS_A_BAG = 128  # loading a lazy bag for fewer is not worth the time


class BagError(ValueError):
    """A fault whose message already names its bag."""


@dataclass(frozen=True)
class Slot:
    """A bag as the user gave it, with its place in the user's list and what is required of it."""

    item: Any
    number: int
    width: int | None = None
    needs_positions: bool = False
    finite: bool = True

    def load(self) -> Bag:
        stop_if_abandoned()
        try:
            return self._checked(self.item.load() if isinstance(self.item, Bag) else Bag(self.item))
        except (UnreadableFile, BagError):
            raise
        except ValueError as fault:
            name = getattr(self.item, "name", None) if isinstance(self.item, Bag) else None
            raise BagError(f"bag {self.number}{f' ({name})' if name else ''}: {fault}") from None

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
            Rows(bag.descriptors).check_finite()
        return bag


def takes_bags(estimator: Any) -> bool:
    return getattr(estimator, "_takes_bags", False)


def bag_list(X: Any) -> list[Any]:
    one_bag = "expected a sequence of bags, but got {}. To pass one bag, put it in a list: [bag]"
    if isinstance(X, Bag):
        raise ValueError(one_bag.format("a single Bag"))
    if len(getattr(X, "shape", ())) == 2:
        raise ValueError(one_bag.format("one 2-D array"))
    if isinstance(X, str | os.PathLike) or not isinstance(X, Iterable):
        raise ValueError(f"expected a sequence of bags, but got {X!r}")
    items = list(X)
    if items and isinstance(items[0], str | os.PathLike):
        raise ValueError(
            f"expected bags, but got the path {items[0]}; a transformer such as DenseSIFT turns files into bags"
        )
    if items and isinstance(items[0], list | tuple) and items[0] and np.isscalar(items[0][0]):
        raise ValueError(one_bag.format("one 2-D list"))
    return items


def slots_for(X: Any, width: int | None, needs_positions: bool = False) -> list[Slot]:
    return [Slot(item, number, width, needs_positions) for number, item in enumerate(bag_list(X))]


def training_slots(X: Any, needs_positions: bool = False) -> tuple[list[Slot], int]:
    """The slots, and the width that the first bag with rows sets for them all."""
    items = bag_list(X)
    for slot in slots_for(items, None, needs_positions):
        if len(bag := slot.load()):
            width = bag.descriptors.shape[1]
            return slots_for(items, width, needs_positions), width
    raise ValueError(f"there is nothing to fit: none of the {len(items)} bags has any rows")


def map_groups(
    work: Callable[[Sequence[Any]], Iterable[Result]], items: Sequence[Any], label: str, most: int
) -> Iterator[Result]:
    """Yields a result an item. `work` takes up to `most` items at a time, and must treat each by itself."""
    size = max(1, min(most, len(items) // (4 * workers())))
    groups = [items[first : first + size] for first in range(0, len(items), size)]
    for results in ordered_map(work, groups, label, [len(group) for group in groups]):
        yield from results


def map_bags(work: Callable[[Bag], Result], slots: Sequence[Slot], label: str) -> Iterator[Result]:
    return map_groups(partial(_each_loaded, work), slots, label, most=8)


def _each_loaded(work: Callable[[Bag], Result], slots: Sequence[Slot]) -> list[Result]:
    return [work(slot.load()) for slot in slots]


def whole_bag(bag: Bag) -> np.ndarray:
    return bag.descriptors


def sample_rows(
    slots: Sequence[Slot],
    size: int,
    rng: np.random.Generator,
    rows_of: Callable[[Bag], np.ndarray] = whole_bag,
) -> np.ndarray:
    """About `size` rows at most, drawn evenly from the bags."""
    size = min(size, SAMPLE_BYTES // (4 * (slots[0].width or 1)))
    order = rng.permutation(len(slots))
    if any(isinstance(slot.item, LazyBag) for slot in slots):
        wanted = min(len(slots), max(1, size // _FEWEST_ROWS_A_BAG))
        quota = math.ceil(size / wanted)
    else:
        wanted = size
        quota = _even_quota([len(slots[number].load()) for number in np.sort(order[:size])], size)
    parts: list[np.ndarray] = []
    while len(kept := np.sort(order[len(parts) : len(parts) + wanted])):
        seeds = rng.integers(2**63, size=len(kept))
        jobs = [(slots[number], seed) for number, seed in zip(kept, seeds, strict=True)]
        parts += map_groups(partial(_draw, rows_of, quota), jobs, "Sampling descriptors", most=8)
        # Bags that turn out short are made up for by more bags.
        drawn = sum(map(len, parts))
        wanted = 0 if drawn > 0.9 * size else min(4 * len(parts), len(parts) * (size - drawn) // max(drawn, 1))
    return np.concatenate(parts)


def _even_quota(lengths: list[int], size: int) -> int:
    """The rows to take from each bag, when short bags leave their share to the others."""
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > size:
            return max(1, size // (len(lengths) - done))
        size -= length
    return max(1, *lengths)


def _draw(rows_of: Callable[[Bag], np.ndarray], quota: int, jobs: Sequence[tuple[Slot, int]]) -> list[np.ndarray]:
    parts = []
    for slot, seed in jobs:
        rows = rows_of(slot.load())
        chosen = np.random.default_rng(seed).choice(len(rows), min(quota, len(rows)), replace=False)
        parts.append(as_float32(rows[np.sort(chosen)]))
    return parts
