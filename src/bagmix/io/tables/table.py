"""A table's columns, as text or as numbers, and the lines that its rows came from."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bagmix.data.labels import MISSING
from bagmix.io.tables.delimited import Delimited, Row, trimmed
from bagmix.io.tables.numbers import decimal_mark, is_number, number_in
from bagmix.io.tables.typed import Grid
from bagmix.utils.errors import UnreadableFile

_PROBED_CELLS = 100


def is_place(column: str) -> bool:
    return re.fullmatch(r"-?\d{1,9}", column) is not None


def folded(heading: str) -> str:
    return " ".join(unicodedata.normalize("NFC", heading).casefold().split())


def has_heading(row: Row, name: str) -> bool:
    wanted = folded(name)
    return wanted in folded(" ".join(row)) and wanted in map(folded, row)  # the first is quick on a wide row


def text_of(cell: object) -> str:
    if isinstance(cell, str):
        return cell.removeprefix("\ufeff").strip()
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


class Table:
    """Its columns can be looked up at once. Their cells are there after `read`."""

    def __init__(self, path: Path, header: Row | None, width: int, source: Delimited | Grid, head: Any = ()) -> None:
        self.path, self.width, self.source = path, width, source
        self.head = head  # the first rows
        self.decimal_mark: str | None = None
        self.name_columns(header)

    def __len__(self) -> int:
        return len(self._rows)

    def name_columns(self, header: Row | None) -> None:
        self.has_header = header is not None
        self.headings = [*(header or ()), *[""] * self.width][: self.width]
        self._in_any_case: dict[str, list[int]] = defaultdict(list)
        for place, heading in enumerate(self.headings):
            self._in_any_case[folded(heading)].append(place)

    def headed(self, name: str) -> list[int]:
        """The columns with this heading. An exact one is preferred to one in another case."""
        places = self._in_any_case.get(folded(name), [])
        return [place for place in places if self.headings[place] == name] or places

    def place(self, column: str) -> int:
        """Of the column with this heading, or else this number, from 0."""
        if len(places := self.headed(column)) > 1:
            raise UnreadableFile(self.path, f"it has {len(places)} columns named {column!r}; give a number")
        if places:
            return places[0]
        if not is_place(column):
            first = [text_of(cell)[:20] for cell in (self.headings if self.has_header else [*self.head, []][0])[:8]]
            cause = f"no header has {column!r}; it begins {first}. A column can be given by number, from 0"
            raise UnreadableFile(self.path, cause)
        if not -self.width <= int(column) < self.width:
            raise UnreadableFile(self.path, f"it has no column {column}; its {self.width} columns are numbered from 0")
        return int(column) % self.width

    def name(self, place: int) -> str:
        """What `place` finds the column by."""
        heading = self.headings[place]
        if heading and self.headed(heading) == [place]:
            return heading
        return str(place - self.width if self.headed(str(place)) else place)

    def read(self, texts: Collection[int] = (), usual_mark: str | None = None) -> None:
        """The columns `texts` keep their spelling. `usual_mark` is the decimal mark, unless some cell shows its own."""
        others = sorted(set(range(self.width)).difference(texts))
        mark = decimal_mark(row[place] for row in self.head for place in others if place < len(row))
        self._texts: dict[int, np.ndarray] = {}
        self._columns = self.source.columns(texts, mark)
        self._rows = np.arange(len(self._columns[0]) if self._columns else 0)
        unparsed = (self._columns[place] for place in others if self._columns[place].dtype == object)
        self.decimal_mark = mark or decimal_mark(chain.from_iterable(unparsed)) or usual_mark
        for place in range(self.width, len(self._columns)):
            if len(rows := np.flatnonzero(~self.is_blank(place))):
                cause = (
                    f"has {len(self.row(rows[0]))} cells, and not {self.width}; quote a cell that holds the delimiter"
                )
                raise self.fault(rows[0], cause)
        del self._columns[self.width :]
        worded = [place for place, column in enumerate(self._columns) if column.dtype == object]
        if self.has_header and any(self.headings[place] for place in worded):
            self.keep(~self._rows_of({place: self.headings[place] for place in worded}))

    def keep(self, is_kept: np.ndarray) -> None:
        if not is_kept.all():
            self._rows, self._texts = self._rows[is_kept], {}
            for place, column in enumerate(self._columns):
                self._columns[place] = column[is_kept]

    def texts(self, place: int) -> np.ndarray:
        if place not in self._texts:
            self._texts[place] = _mapped(text_of, self._columns[place], object)
        return self._texts[place]

    def numbers(self, place: int) -> np.ndarray:
        """NaN for a cell that holds none."""
        column = self._columns[place]
        if column.dtype.kind in "biuf":
            return column.astype(np.float64, copy=False)
        mark = decimal_mark(column[:_PROBED_CELLS]) or self.decimal_mark
        return _mapped(lambda cell: number_in(cell, mark), column, np.float64)

    def is_numeric(self, place: int) -> bool | None:
        """Whether at least half of the cells that are not missing are numbers. None if all are missing."""
        column = self._columns[place]
        if column.dtype != object:
            return True if (column == column).any() else None
        votes = _mapped(_vote_for_numbers, column, np.int8)
        return bool(votes.sum() >= 0) if votes.any() else None

    def is_blank(self, place: int) -> np.ndarray:
        return self.texts(place) == "" if self._columns[place].dtype == object else np.isnan(self.numbers(place))

    def blank_rows(self) -> np.ndarray:
        return self._rows_of(dict.fromkeys(range(self.width), ""))

    def row(self, row: int) -> Row:
        return trimmed([text_of(column[row]) for column in self._columns])

    def line_of(self, row: int) -> int:
        return self.source.line_of(int(self._rows[row]))

    def fault(self, row: int, cause: str) -> UnreadableFile:
        return UnreadableFile(self.path, f"line {self.line_of(row)}: {cause}")

    def _rows_of(self, cells: dict[int, str]) -> np.ndarray:
        """Which rows have these cells."""
        matches = np.ones(len(self), bool)
        for place, cell in cells.items():
            matches &= self.texts(place) == cell if cell else self.is_blank(place)
            if not matches.any():
                break
        return matches


def _vote_for_numbers(cell: object) -> int:
    text = text_of(cell)
    return 1 if is_number(text) else -(text.lower() not in MISSING)


def _mapped(function: Any, cells: Sequence[Any] | np.ndarray, dtype: type) -> np.ndarray:
    """Calls the function once for each distinct cell."""
    import pandas as pd

    with suppress(TypeError):  # JSON's lists have no hash
        codes, distinct = pd.factorize(cells)
        return np.array([*map(function, distinct), function(None)], dtype)[codes]
    return np.array(list(map(function, cells)), dtype)
