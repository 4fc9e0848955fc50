"""Read text files line by line, gzipped or not."""

import gzip
import os
import zlib
from collections.abc import Generator

from bagmix.utils.errors import UnreadableFile, one_line
from bagmix.utils.typing import FilePath


def numbered_lines(path: FilePath) -> Generator[tuple[int, str]]:
    """Each line's number and its text, stripped."""
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from enumerate(map(str.strip, file), 1)
    except UnicodeDecodeError:
        raise UnreadableFile(path, "is not UTF-8 text") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableFile(path, f"cannot be unzipped: {one_line(error)}") from None


def read_lines(path: FilePath) -> list[str]:
    """The entries of a label or vocabulary file, one a line."""
    entries = [text for _, text in numbered_lines(path)]
    while entries and not entries[-1]:
        entries.pop()
    if "" in entries:
        raise UnreadableFile(path, f"line {entries.index('') + 1} is blank; each line must hold one entry")
    return entries
