"""Delimited text. `csv` looks at the first lines and finds a row's line; pandas parses the cells."""

import csv
import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bagmix.io.text import text_blocks
from bagmix.runtime.machine import thread_count
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.unpacking import DECOMPRESSORS

Row = list[str]
_QUOTINGS: list[dict[str, Any]] = [{}, {"escapechar": "\\"}, {"quoting": csv.QUOTE_NONE}]
_NO_MARK = "\x01"  # leaves all but whole numbers as text
_MAX_PADDING = 1000  # empty cells at a row's end


def records(lines: Any, delimiter: str, **options: Any) -> Any:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)


def trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass
class Delimited:
    """The rows of a file, below its header."""

    path: Path
    encoding: str
    delimiter: str
    n_skipped: int  # lines
    width: int
    _quoting: dict[str, Any] = field(default_factory=dict)

    def columns(self, texts: Collection[int], mark: str | None) -> list[np.ndarray]:
        """There may be more than `width`. A column that is not plainly of numbers holds objects."""
        import pandas as pd

        if not texts and mark == "." and self.width > 1:
            with suppress(ValueError):  # a bare matrix, for which pandas' frame would cost more than the parsing
                matrix = np.loadtxt(self._lines(), delimiter=self.delimiter, comments=None, ndmin=2)
                if matrix.shape[1] == self.width:
                    return [*matrix.T, np.full(len(matrix), np.nan)]
        with suppress(pd.errors.ParserError, pd.errors.ParserWarning):
            columns = self._parsed(texts, mark, self.width + 1)
            cells = (set(column) for column in columns if column.dtype == object)
            if not any(isinstance(cell, str) and ('"' in cell or "\n" in cell) for own in cells for cell in own):
                return columns
        # pandas forgives a stray quotation mark, and so joins rows.
        return self._parsed(texts, mark, self._settle_quoting() + 1)

    def line_of(self, row: int) -> int:
        reader, line = records(self._lines(), self.delimiter, **self._quoting), 1
        for cells in reader:
            row -= self.width == 1 or len(cells) > 1 or bool(trimmed(cells))
            if row < 0:
                break
            line = reader.line_num + 1
        return self.n_skipped + line

    def _parsed(self, texts: Collection[int], mark: str | None, width: int) -> list[np.ndarray]:
        import pandas as pd

        is_plain = self._is_plain()
        with warnings.catch_warnings(), _threads_of(pd):
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                self.path.absolute() if is_plain else _Stream(self._blocks()),
                skiprows=self.n_skipped * is_plain,
                compression=None,
                sep=self.delimiter,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(texts, object),
                decimal=mark or _NO_MARK,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=self.width > 1,  # with one column, that is a row whose cell is empty
                **self._quoting,
            )
        return [np.asarray(column) for _, column in frame.items()]

    def _is_plain(self) -> bool:
        """Whether pandas may open the file itself, which lets it parse a large one on several threads."""
        if self.encoding != "utf-8" or self.width == 1 or self.path.suffix.lower() in DECOMPRESSORS:
            return False
        if any(line.count('"') % 2 for line in first_lines(self.path, self.encoding, self.n_skipped)):
            return False
        return all(text_blocks(self.path, self.encoding))  # which refuses bad bytes, and names their line

    def _settle_quoting(self) -> int:
        """Takes the first way of quoting that suits the whole file, and gives the most cells in a row."""
        tabs = {line.count("\t") for line in self._lines() if line.strip()}
        is_line_a_row = self.delimiter == "\t" and tabs == {self.width - 1} != {0}
        line = 0
        for quoting in _QUOTINGS[: 2 + (self.delimiter == "\t")]:
            reader = records(self._lines(), self.delimiter, strict=True, **quoting)
            widest, end = self.width, 0
            with suppress(csv.Error):
                for cells in reader:
                    if is_line_a_row and reader.line_num > end + 1:
                        break
                    if len(cells) > self.width + _MAX_PADDING:
                        cause = f"line {self.n_skipped + end + 1}: has {len(cells):,} cells, and not {self.width}"
                        raise UnreadableFile(self.path, cause)
                    widest, end = max(widest, len(cells)), reader.line_num
                else:
                    self._quoting = quoting
                    return widest
            line = max(line, self.n_skipped + end + 1)
        cause = f"line {line}: a quotation mark is not closed, or is not doubled inside a quoted cell"
        raise UnreadableFile(self.path, cause)

    def _lines(self) -> Iterator[str]:
        return (line for block in self._blocks() for line in io.StringIO(block))

    def _blocks(self) -> Iterator[str]:
        """Without the skipped lines, and the blank ones at the end."""
        to_skip, held = self.n_skipped, ""
        for block in text_blocks(self.path, self.encoding):
            if to_skip:
                *skipped, block = block.split("\n", to_skip)
                to_skip -= len(skipped)
            if body := block.rstrip("\n"):
                yield held + body + "\n"
                held = block[len(body) + 1 :]
            else:
                held += block


def _threads_of(pandas: Any) -> AbstractContextManager[object]:
    has_threads = "max_threads" in dir(pandas.options.mode)  # from pandas 3.1
    return pandas.option_context("mode.max_threads", thread_count()) if has_threads else nullcontext()


def first_lines(path: Path, encoding: str, count: int) -> list[str]:
    return list(islice((line for block in text_blocks(path, encoding) for line in io.StringIO(block)), count))


class _Stream(io.TextIOBase):
    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks

    def read(self, size: int | None = -1) -> str:
        return next(self._blocks, "")
