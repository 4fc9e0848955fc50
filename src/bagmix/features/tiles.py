"""A table of a slide's tiles has their positions among its columns. Where a slide lies says nothing of its label."""

from collections.abc import Iterable

import numpy as np

from bagmix.data.bags import Bag, loaded_bag, name_of
from bagmix.data.named_bags import named_bag

_FEWEST_FEATURES = 4  # with fewer, or with a z, the rows are points whose coordinates matter


def are_tiles(items: Iterable[object], names: tuple[str, ...]) -> bool:
    lowered = [name.lower() for name in names]
    if not {"x", "y"} <= set(lowered) or "z" in lowered or len(names) < _FEWEST_FEATURES + 2:
        return False
    bags = (loaded_bag(item, names) for item in items if name_of(item) is None)
    return all((bag.xy is None and not (bag.descriptors[:, _places(names)] % 1).any()) for bag in bags if len(bag))


def with_positions_apart(bag: Bag, names: tuple[str, ...]) -> Bag:
    if not len(bag):
        return Bag(None)
    if (width := bag.descriptors.shape[1]) != len(names):
        raise ValueError(f"a bag has {width} columns, but the model takes {len(names)}, with x and y")
    places = _places(names)
    features = named_bag(np.delete(bag.descriptors, places, axis=1), np.delete(names, places))
    return Bag(features, bag.descriptors[:, places])


def _places(names: tuple[str, ...]) -> list[int]:
    lowered = [name.lower() for name in names]
    return [lowered.index("x"), lowered.index("y")]
