"""The one limit on what a file may unpack to. Every reader of tables, texts, corpora and descriptors applies it.

The limit follows the file's size, so a large file of ordinary data is read, and an uncompressed one always is.
"""

import bz2
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from bagmix.utils.errors import UnreadableFile, one_line
from bagmix.utils.typing import FilePath

DECOMPRESSORS: dict[str, Callable[..., IO]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

ALWAYS_ALLOWED = 250_000_000  # bytes, so that a small file may be as repetitive as it likes
MAX_RATIO = 100  # texts, tables and descriptors shrink some 2 to 20 times
_LINE_BYTES = 30  # a line costs memory however short it is
_BLOCK_BYTES = 2**20


def unpacked_suffix(path: FilePath) -> str:
    """In lower case. That of table.csv.gz is .csv."""
    name = Path(Path(path).name.lower())
    return (Path(name.stem) if name.suffix in DECOMPRESSORS else name).suffix


def check_unpacked_size(path: FilePath, n_bytes: int, cause: str, remedy: str) -> None:
    """Refuses a file that would take `n_bytes`, if that is out of proportion. `cause` is followed by "more than"."""
    file_size = os.path.getsize(path)
    limit = max(ALWAYS_ALLOWED, MAX_RATIO * file_size)
    if n_bytes > limit:
        raise UnreadableFile(
            path, f"{cause} more than {limit / 1e6:,.0f} MB, the limit for a file of {file_size:,} bytes; {remedy}"
        )


@contextmanager
def open_unpacked(path: FilePath) -> Iterator[IO[bytes]]:
    """A binary file of the contents, which are decompressed if the name ends in .gz, .bz2 or .xz."""
    decompressor = DECOMPRESSORS.get(Path(path).suffix.lower())
    with (decompressor or open)(path, "rb") as file:
        if decompressor:
            _check_stream(path, file)
            file.seek(0)
        yield file


def _check_stream(path: FilePath, file: IO[bytes]) -> None:
    """Decompresses it all and keeps nothing. A parser would take many times the limit in memory to get that far."""
    n_bytes = 0
    try:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            n_bytes += len(block) + _LINE_BYTES * block.count(b"\n")
            check_unpacked_size(path, n_bytes, "it unpacks to", "if that is meant, unpack it and give that file")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the system's error, and not a decompressor's
            raise
        raise UnreadableFile(path, f"cannot be unzipped: {one_line(error)}") from None
