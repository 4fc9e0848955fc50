"""Read text files line by line, compressed or not."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from typing import IO

from bagmix.utils.errors import UnreadableFile, one_line
from bagmix.utils.typing import FilePath

DECOMPRESSORS: dict[str, Callable[..., IO]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def numbered_lines(path: FilePath, encoding: str = "utf-8", errors: str = "strict") -> Generator[tuple[int, str]]:
    """Each line's number and its text, without a byte order mark or space at its end."""
    try:
        with DECOMPRESSORS.get(Path(path).suffix.lower(), open)(path, "rt", encoding=encoding, errors=errors) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UnicodeError
                yield number, line.removeprefix("\ufeff").rstrip()
    except LookupError:
        raise UnreadableFile(path, f"{encoding!r} is no text encoding; try utf-8, cp1252 or utf-16") from None
    except UnicodeError:
        raise UnreadableFile(
            path,
            f"is not {encoding.upper()} text; save it so, or give the one encoding of all the text files, "
            "such as --encoding cp1252 or --encoding utf-16 (encoding= in Python)",
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the system's error, and not a decompressor's
            raise
        raise UnreadableFile(path, f"cannot be unzipped: {one_line(error)}") from None


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The entries of a label or vocabulary file, one a line."""
    entries = [text.lstrip() for _, text in numbered_lines(path, encoding)]
    while entries and not entries[-1]:
        entries.pop()
    if "" in entries:
        raise UnreadableFile(path, f"line {entries.index('') + 1} is blank; each line must hold one entry")
    return entries
