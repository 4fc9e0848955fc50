"""Parts of a pipeline's input, which is a list of files, pictures or bags, or else the rows of a matrix."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from bagmix.runtime.parallel import machines
from bagmix.runtime.progress import progress

Items: TypeAlias = Any  # a list, or anything that has a shape and can be indexed by its rows


def take(items: Items, numbers: Iterable[int]) -> Items:
    return items[numbers] if hasattr(items, "shape") else [items[number] for number in numbers]


def size_of(items: Items) -> int:
    return items.shape[0] if hasattr(items, "shape") else len(items)


def chunks(items: Items, size: int) -> Iterator[Items]:
    """Keeps the vectors that a pipeline holds at once from growing with its input. `size` is for one machine."""
    size *= machines()
    with progress("All inputs", size_of(items)) as advance:
        for first in range(0, size_of(items), size):
            yield (chunk := items[first : first + size])
            advance(size_of(chunk))
