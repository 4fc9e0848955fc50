"""Bytes to text, by one strict decode. The file may be compressed."""

import codecs
from collections.abc import Generator, Iterator
from io import IncrementalNewlineDecoder

from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import FilePath
from bagmix.utils.unpacking import open_unpacked

MAX_LINE = 250_000_000  # characters. A line is held whole, and one from a pipe or a device need never end
_BLOCK_BYTES = 2**18
_REMEDY = 'save it so, or give the one encoding of all the text files, as `encoding="cp1252"` or `encoding="utf-16"`'


def read_text(path: FilePath, encoding: str = "utf-8") -> str:
    return "".join(text_blocks(path, encoding)).rstrip()


def numbered_lines(path: FilePath, encoding: str = "utf-8") -> Generator[tuple[int, str]]:
    """Each line's number and its text, without a byte order mark or space at its end."""
    lines = (line for block in text_blocks(path, encoding) for line in block[:-1].split("\n"))
    for number, line in enumerate(lines, 1):
        yield number, line.removeprefix("\ufeff").rstrip()


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The entries of a label or vocabulary file, one a line."""
    entries = [text.lstrip() for _, text in numbered_lines(path, encoding)]
    while entries and not entries[-1]:
        entries.pop()
    if "" in entries:
        raise UnreadableFile(path, f"line {entries.index('') + 1} is blank; each line must hold one entry")
    return entries


def text_blocks(path: FilePath, encoding: str) -> Generator[str]:
    """Runs of whole lines, each of which ends in a line feed."""
    line, unfinished, length = 1, list[str](), 0
    try:
        for text in _decoded(path, encoding):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise UnreadableFile(path, f"line {line} has a NUL: delete it. If this is not {encoding}, {_REMEDY}")
            lines, feed, rest = text.rpartition("\n")
            length += text.index("\n") if feed else len(text)
            if length > MAX_LINE:
                cause = f"line {line} is longer than the limit of {MAX_LINE:,} characters; break it into lines"
                raise UnreadableFile(path, cause)
            if feed:
                yield "".join([*unfinished, lines, feed])
                line, unfinished, length = line + text.count("\n"), [], len(rest)
            unfinished.append(rest)
    except UnicodeError as fault:
        if isinstance(fault, UnicodeDecodeError):
            before = fault.object[: fault.start].decode(fault.encoding.replace("charmap", encoding), "ignore")
            line += before.count("\n") or before.count("\r")
        raise UnreadableFile(path, f"line {line} is not {encoding.upper()} text; {_REMEDY}") from None
    if last := "".join(unfinished):
        yield last + "\n"


def _decoded(path: FilePath, encoding: str) -> Iterator[str]:
    try:
        "a".encode(encoding)
    except LookupError:
        raise UnreadableFile(path, f"{encoding!r} is no text encoding; try utf-8, cp1252 or utf-16") from None
    decoder = IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    with open_unpacked(path) as file:
        block = file.read(_BLOCK_BYTES)
        if block.startswith(codecs.BOM_UTF8) and not codecs.lookup(encoding).name.startswith("utf-8"):
            raise UnreadableFile(path, f'line 1 has the mark of UTF-8, and not {encoding}; give `encoding="utf-8"`')
        yield decoder.decode(block).removeprefix("\ufeff")
        while block := file.read(_BLOCK_BYTES):
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)
