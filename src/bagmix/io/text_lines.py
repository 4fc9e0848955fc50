"""Read text files line by line, compressed or not."""

from collections.abc import Generator
from functools import partial
from io import TextIOWrapper

from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import FilePath
from bagmix.utils.unpacking import open_unpacked

MAX_LINE = 250_000_000  # characters. A line is held whole, and one from a pipe or a device need never end


def numbered_lines(path: FilePath, encoding: str = "utf-8", errors: str = "strict") -> Generator[tuple[int, str]]:
    """Each line's number and its text, without a byte order mark or space at its end."""
    try:
        with open_unpacked(path) as contents, TextIOWrapper(contents, encoding, errors) as file:
            lines = iter(partial(file.readline, MAX_LINE + 1), "")
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise UnicodeError
                if len(line) > MAX_LINE:
                    raise UnreadableFile(
                        path, f"line {number} is longer than the limit of {MAX_LINE:,} characters; break it into lines"
                    )
                yield number, line.removeprefix("\ufeff").rstrip()
    except LookupError:
        raise UnreadableFile(path, f"{encoding!r} is no text encoding; try utf-8, cp1252 or utf-16") from None
    except UnicodeError:
        raise UnreadableFile(
            path,
            f"is not {encoding.upper()} text; save it so, or give the one encoding of all the text files, "
            "such as --encoding cp1252 or --encoding utf-16 (encoding= in Python)",
        ) from None


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The entries of a label or vocabulary file, one a line."""
    entries = [text.lstrip() for _, text in numbered_lines(path, encoding)]
    while entries and not entries[-1]:
        entries.pop()
    if "" in entries:
        raise UnreadableFile(path, f"line {entries.index('') + 1} is blank; each line must hold one entry")
    return entries
