"""Finds a table's format, separator and header, from its name and its first lines."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from bagmix.data.labels import MISSING
from bagmix.io.tables import typed
from bagmix.io.tables.delimited import Delimited, Row, first_lines, records, trimmed
from bagmix.io.tables.numbers import is_number
from bagmix.io.tables.table import Table, text_of
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.unpacking import unpacked_suffix

Head = dict[int, Row]  # the first rows that are not empty, by the line on which each ends
HeaderTest = Callable[[Row], bool]

_WITH_HEADINGS = dict.fromkeys([".jsonl", ".ndjson", ".json"], typed.json_lines) | {".parquet": typed.parquet}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = (".feather", ".zip")
_DELIMITERS = "\t;|, "  # a comma comes late, since it can also be a decimal mark
_PROBED_LINES = 60
_USUAL_SHARE = 0.6  # of the rows have one width, if the delimiter is right


def is_table_file(path: Path) -> bool:
    return unpacked_suffix(path) in (".csv", ".tsv", *_WITH_HEADINGS, *_WORKBOOKS, *_UNREAD)


def open_table(path: Path, encoding: str = "utf-8", is_header: HeaderTest = lambda row: False) -> Table:
    """The header is the first row that passes `is_header`, or else one of words above numbers. No more is read yet."""
    suffix = unpacked_suffix(path)
    if path.is_dir() or suffix in _UNREAD:
        raise UnreadableFile(path, "the options that name columns are for a table; save it as CSV, and give that file")
    if suffix in _WITH_HEADINGS:
        header, grid = _WITH_HEADINGS[suffix](path, encoding)
        return Table(path, header, len(header), grid)
    if suffix in _WORKBOOKS:
        cells = typed.sheet(path)
        rows = (trimmed(list(map(text_of, row))) for row in cells[:_PROBED_LINES])
        found, n_skipped, body = _split({line: row for line, row in enumerate(rows, 1) if row}, is_header)
        grid = typed.Grid(list(cells[n_skipped:].T), range(n_skipped + 1, len(cells) + 1))
        return Table(path, found, cells.shape[1], grid, [list(row) for row in cells[n_skipped:][: len(body)]])
    return _delimited(path, encoding, is_header)


def _delimited(path: Path, encoding: str, is_header: HeaderTest) -> Table:
    lines = first_lines(path, encoding, _PROBED_LINES)
    n_comments = sum(1 for _ in takewhile(lambda line: line.startswith("# "), lines))
    lines[:n_comments] = [line[2:] for line in lines[:n_comments]]  # NumPy writes a header as a comment
    delimiter, head = _delimiter(lines, is_header)
    if not head:
        raise UnreadableFile(path, "this table has no rows")
    usual = _usual_width(list(head.values()))[0]
    head = {line: row for line, row in head.items() if line > n_comments or len(row) == usual or is_header(row)}
    header, n_skipped, body = _split(head, is_header)
    width = _usual_width(body)[0]
    if header is not None:
        line = lines[n_skipped - 1]
        has_one_more = len(header) + 1 == width and all(len(row) == width for row in body)
        n_cells = len(next(records([line.rstrip(" \n")], delimiter), []))
        if has_one_more and n_cells < width and _are_row_names([row[0] for row in body], line, delimiter):
            header.insert(0, "")
        width = max(len(header), min(n_cells + has_one_more, max(map(len, body), default=0)))
    source = Delimited(path, encoding, delimiter, n_skipped, max(width, 1))
    return Table(path, header, source.width, source, body)


def _delimiter(lines: list[str], is_header: HeaderTest) -> tuple[str, Head]:
    text = "".join(lines)
    heads = {each: _head(lines, each) for each in _DELIMITERS if each in text or each == "\t"}
    widths = {each: _usual_width(list(head.values())) for each, head in heads.items()}
    even = [each for each, (width, share) in widths.items() if width > 1 and share > _USUAL_SHARE]
    if len(even) > 1:  # a wrong delimiter cuts through quoted cells, and so leaves their quotation marks in the text
        even.sort(key=lambda each: (each == " ", sum("".join(row).count('"') for row in heads[each].values())))
    for each in dict.fromkeys([*(each for each in even if each != " "), *heads]):
        if headers := list(filter(is_header, heads[each].values())):
            is_first_pair = len(headers[0]) == 2 and headers[0] is next(iter(heads[each].values()))
            if each == " " and " " not in even and not is_first_pair:
                break  # a word of some prose
            is_one_column = max(map(len, headers)) == 1 and not (each == " " and text.startswith('"'))
            return ("\t", heads["\t"]) if is_one_column else (each, heads[each])
    is_prose = even == [" "] and not re.search('(?m)^"', text) and not is_number(list(heads[" "].values())[-1][-1])
    uneven = [each for each in heads if each != " " and all(len(row) > 1 for row in heads[each].values())]
    best = "\t" if is_prose else [*even, *uneven, "\t"][0]
    return best, heads[best]


def _head(lines: list[str], delimiter: str) -> Head:
    reader = records(lines, delimiter)
    numbered = ((reader.line_num, trimmed(row)) for row in reader)
    return {line: row for line, row in numbered if row}


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    width, count = Counter(map(len, rows[::-1] or [[]])).most_common(1)[0]
    return width, count / max(1, len(rows))


def _split(head: Head, is_header: HeaderTest) -> tuple[Row | None, int, list[Row]]:
    """The header, the number of lines above the first row of data, and the first rows."""
    lines, rows = list(head), list(head.values())
    width = _usual_width(rows)[0]
    headers = sorted((place for place, row in enumerate(rows) if is_header(row)), key=lambda at: len(rows[at]) == 1)
    first = (headers or [place for place, row in enumerate(rows) if 2 * len(row) > width] or [0])[0]
    if headers or (len(rows) > first + 1 and _heads_numbers(*rows[first : first + 2])):
        return rows[first], lines[first], rows[first + 1 :]
    return None, lines[first - 1] if first else 0, rows[first:]


def _heads_numbers(first: Row, second: Row) -> bool:
    """It has words above numbers, or else it numbers the columns, as pandas does."""
    numbered = first[not first[0] :]
    if len(numbered) > 2 - (not first[0]) and numbered == list(map(str, range(len(numbered)))):
        return True
    pairs = zip(first, second, strict=False)
    return any(not is_number(cell) and cell.lower() not in MISSING and is_number(under) for cell, under in pairs)


def _are_row_names(cells: list[str], header: str, delimiter: str) -> bool:
    """R's write.table gives them no cell in the header. Otherwise it is the last column that has none."""
    is_as_r_writes = header.startswith('"') or delimiter == " "
    are_counted = all(map(str.isdecimal, cells)) and not re.match(r"(\w+_)?(id|index|n[or]|row)\b", header.lower())
    return len(set(cells)) == len(cells) and (is_as_r_writes or are_counted)
