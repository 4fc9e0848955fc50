"""Descriptors kept on disk, under a digest of all that they depend on."""

import errno
import hashlib
import io
import os
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bagmix.data.bags import Bag
from bagmix.utils.atomic import atomic_write, make_private_folder
from bagmix.utils.errors import UnreadableFile, one_line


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


def cached_bag(folder: Path, settings: str, describe: Callable[[object], Bag], source: object) -> Bag:
    """Only files are cached. The key is a hash of the contents, so a file that has changed is described again."""
    if not isinstance(source, str | os.PathLike):
        return describe(source)
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise NotADirectoryError(errno.ENOTDIR, "the cache must be a folder, and this is a file", str(folder))
    contents = file_digest(source)
    key = hashlib.sha256(f"{settings} {contents}".encode()).hexdigest()
    entry = folder / key[:2] / f"{key[2:]}.bag"
    with suppress(OSError):  # a missing or damaged entry is made again
        stored = entry.read_bytes()
        if len(stored) > 4 and stored[-4:] == _checksum(memoryview(stored)[:-4]):
            return read_bag(io.BytesIO(stored))
    bag = describe(source)
    if file_digest(source) == contents:  # the file did not change while it was being read
        _store(bag, entry, folder)
    return bag


def _store(bag: Bag, entry: Path, folder: Path) -> None:
    """Descriptors tell much about a picture, so only their owner may read them. A read-only cache gains nothing."""
    body = io.BytesIO()
    write_bag(body, bag)
    try:
        make_private_folder(folder)
        make_private_folder(entry.parent)
        with atomic_write(entry, sync=False, private=True) as file:
            file.writelines([body.getbuffer(), _checksum(body.getbuffer())])
    except OSError as fault:
        if fault.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        if not os.path.exists(entry):  # on Windows, another run may have made the same entry and be reading it
            warnings.warn(f"the cache {folder} cannot be written to, so new descriptors are not kept", stacklevel=1)


def _checksum(body: memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4)
