"""Descriptors kept on disk, under a digest of all that they depend on."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bagmix._atomic import atomic_write
from bagmix._errors import UnreadableFile, one_line
from bagmix.bags import Bag


def file_digest(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as fault:
        raise UnreadableFile(path, one_line(fault)) from None


def write_bag(file: BinaryIO, bag: Bag) -> None:
    for array in (bag.descriptors, bag.xy, bag.image_size):
        np.save(file, np.asarray(array))


def read_bag(file: BinaryIO) -> Bag:
    descriptors, xy, size = (np.lib.format.read_array(file) for _ in range(3))
    return Bag(descriptors, xy, tuple(size.tolist()))


def cached_bag(folder: Path, recipe: str, describe: Callable[[Any], Bag], source: Any) -> Bag:
    """Only files are cached, and by their contents, so a name or a date can never serve a changed one."""
    if not isinstance(source, str | os.PathLike):
        return describe(source)
    contents = file_digest(source)
    key = hashlib.sha256(f"{recipe} {contents}".encode()).hexdigest()
    entry = folder / key[:2] / f"{key[2:]}.bag"
    with suppress(OSError, ValueError), open(entry, "rb") as file:  # a missing or damaged entry is made again
        return read_bag(file)
    bag = describe(source)
    if file_digest(source) == contents:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(entry, sync=False) as new_file:
            write_bag(new_file, bag)
    return bag
