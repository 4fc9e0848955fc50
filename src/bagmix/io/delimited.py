"""Delimited tables, as spreadsheets, pandas and R save them."""

import csv
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from bagmix.io.numbers import is_number
from bagmix.io.text_lines import numbered_lines
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.unpacking import DECOMPRESSORS

Row = list[str]
_DELIMITERS = "\t;|, "  # a comma comes late, since it can also be a decimal mark
_PROBED_ROWS = 200
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".feather", ".json", ".jsonl", ".zip")


class Headings:
    """Finds columns by name, at a cost that does not grow with their number."""

    def __init__(self, header: Row) -> None:
        self._header = header
        self._in_any_case: dict[str, list[int]] = defaultdict(list)
        for place, cell in enumerate(header):
            self._in_any_case[cell.casefold()].append(place)

    def places(self, name: str) -> list[int]:
        """An exact heading is preferred to one in another case."""
        places = self._in_any_case.get(name.casefold(), [])
        return [place for place in places if self._header[place] == name] or places


@dataclass
class Table:
    path: Path
    header: Row | None
    rows: list[Row]  # all of one width
    lines: list[int]  # where each row ends in the file

    @cached_property
    def headings(self) -> Headings:
        return Headings(self.header or [])

    def place(self, column: str) -> int:
        """Of the column with this heading, or else this number, from 0."""
        width = len(self.rows[0])
        if places := self.headings.places(column):
            if len(places) > 1:
                raise UnreadableFile(self.path, f"it has {len(places)} columns named {column!r}; give a number")
            return places[0]
        if _is_place(column) and -width <= int(column) < width:
            return int(column) % width
        raise UnreadableFile(self.path, f"it has no column {column}; its {width} columns are numbered from 0")

    def heading(self, place: int) -> str | None:
        return self.header[place] or None if self.header else None

    def filled_column(self, place: int, what: str) -> list[str]:
        cells = [row[place] for row in self.rows]
        if "" in cells:
            raise self.fault(cells.index(""), f"has no {what}; fill it in, or delete the row")
        return cells

    def fault(self, row: int, cause: str) -> UnreadableFile:
        return UnreadableFile(self.path, f"line {self.lines[row]}: {cause}")


def is_table_file(path: Path) -> bool:
    name = Path(path.name.lower())
    return (Path(name.stem) if name.suffix in DECOMPRESSORS else name).suffix in (".csv", ".tsv", *_NOT_TEXT)


def read_table(
    path: Path,
    key: str,
    label: str | None,
    is_header: Callable[[Row, Row], bool],
    encoding: str,
    errors: str = "strict",
) -> Table:
    """The header is the first row that has the columns `key` and `label`. If they are numbers, it must be guessed."""
    if path.is_dir() or path.suffix.lower() in _NOT_TEXT:
        raise UnreadableFile(path, "the options that name columns are for a table; save it as CSV, and give that file")
    lines = [text + "\n" for _, text in numbered_lines(path, encoding, errors)]
    n_comments = sum(1 for _ in takewhile(lambda line: line.startswith("# "), lines))
    lines[:n_comments] = [line[2:] for line in lines[:n_comments]]  # NumPy writes a header as a comment
    csv.field_size_limit(2**31 - 1)
    names = [column for column in (key, label) if column is not None and not _is_place(column)]
    numbers, rows = _parsed(path, lines, _delimiter(path, lines, names))
    first = _header_place(rows, names) if names else _below_titles(rows)
    assert first is not None
    has_header = bool(names) or (len(rows) > first + 1 and is_header(*rows[first : first + 2]))
    if not has_header and label is not None and (has_header := _has_lone_label(rows[first:], int(label))):
        warnings.warn(f"{path}: line {numbers[first]} is taken for a header, as no other has its label", stacklevel=1)
    header = rows[first] if has_header else None
    kept = [number for number in range(first, len(rows)) if rows[number] != header]
    if not kept:
        raise UnreadableFile(path, "this table has no rows")
    table = Table(path, header, [rows[number] for number in kept], [numbers[number] for number in kept])
    _make_rectangular(table)
    return table


def _has_lone_label(rows: list[Row], place: int) -> bool:
    """Whether the first row has short cells and a label of its own, where the other rows share theirs."""
    labels = [row[place] if -len(row) <= place < len(row) else "" for row in rows]
    is_lone = len(labels) > 2 * len(set(labels)) and labels.count(labels[0]) == 1
    return is_lone and all(len(cell.split()) < 4 for cell in rows[0])


def _is_place(column: str) -> bool:
    return re.fullmatch(r"-?\d{1,9}", column) is not None


def _header_place(rows: list[Row], names: Sequence[str]) -> int | None:
    found = (place for place, row in enumerate(rows[:_PROBED_ROWS]) if all(map(Headings(row).places, names)))
    return next(found, None)


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    width, count = Counter(map(len, rows[:_PROBED_ROWS][::-1] or [[]])).most_common(1)[0]
    return width, count / max(1, len(rows[:_PROBED_ROWS]))


def _below_titles(rows: list[Row]) -> int:
    width = _usual_width(rows)[0]
    return next((place for place, row in enumerate(rows) if 2 * len(row) > width), 0)


def _delimiter(path: Path, lines: list[str], names: Sequence[str]) -> str:
    heads = {each: _filled(islice(_reader(lines, each), _PROBED_ROWS)) for each in _DELIMITERS}
    widths = {each: _usual_width(rows) for each, rows in heads.items()}
    even = [each for each, (width, share) in widths.items() if width > 1 and share > 0.6]
    # A wrong delimiter cuts through quoted cells, and so leaves their quotation marks in the text.
    even.sort(key=lambda each: (each == " ", sum(cell.count('"') for row in heads[each] for cell in row)))
    if not names:
        is_prose = even == [" "] and not any(map(is_number, heads[" "][-1][-1:]))
        return even[0] if even and not is_prose else "\t"
    for delimiter in *(each for each in even if each != " "), *_DELIMITERS:
        if _header_place(heads[delimiter], names) is not None:
            return delimiter
    rows = heads[even[0] if even else ","]
    first = [cell[:20] for row in rows[_below_titles(rows) :][:1] for cell in row[:8]]
    wanted = " and ".join(map(repr, names))
    raise UnreadableFile(path, f"no header has {wanted}; it begins {first}. A column can be given by number, from 0")


def _reader(lines: list[str], delimiter: str, **options: Any) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [cells for cells in map(_trimmed, rows) if cells]


def _trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _parsed(path: Path, lines: list[str], delimiter: str) -> tuple[list[int], list[Row]]:
    """Tab-separated files are often written with no quoting, so that a quotation mark is just a character."""
    tabs = [line.count("\t") for line in lines if line.strip()]
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 1 + (delimiter == "\t")]:
        reader, found = _reader(lines, delimiter, strict=True, quoting=quoting), {}
        try:
            for cells in filter(None, reader):
                found[reader.line_num] = _trimmed(cells)
        except csv.Error:
            line = 1 + max(found, default=0)
            continue
        if delimiter == "\t" and len(found) < len(tabs) and min(tabs) == max(tabs) > 0:
            continue  # every line is a whole row, so a stray quotation mark has joined some
        if max(map(len, found.values()), default=0) > 1:  # with one column, "" is a row whose cell is empty
            found = {number: cells for number, cells in found.items() if cells}
        return list(found), list(found.values())
    raise UnreadableFile(path, f"line {line}: a quotation mark is not closed, or is not doubled inside a quoted cell")


def _make_rectangular(table: Table) -> None:
    width = _usual_width(table.rows)[0]
    if table.header is not None:
        if len(table.header) + 1 == width and all(len(row) == width for row in table.rows):
            table.header.insert(0, "")  # R's write.table gives its row names no cell in the header
        width = len(table.header)
    for number, row in enumerate(table.rows):
        if len(row) > width:
            raise table.fault(number, f"has {len(row)} cells, and not {width}; quote a cell that holds the delimiter")
        row += [""] * (width - len(row))
