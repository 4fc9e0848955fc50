"""The inputs of a pipeline, which are a list of files, images or bags, or else the rows of a matrix."""

from collections.abc import Iterator
from typing import Any

from bagmix.runtime.parallel import machines
from bagmix.runtime.progress import progress


def take(items: Any, numbers: Any) -> Any:
    return items[numbers] if hasattr(items, "shape") else [items[number] for number in numbers]


def size_of(items: Any) -> int:
    return items.shape[0] if hasattr(items, "shape") else len(items)


def chunks(items: Any, size: int) -> Iterator[Any]:
    """Keeps the vectors that a pipeline holds at once from growing with its input. `size` is for one machine."""
    size *= machines()
    with progress("All inputs", size_of(items)) as advance:
        for first in range(0, size_of(items), size):
            yield (chunk := items[first : first + size])
            advance(size_of(chunk))
