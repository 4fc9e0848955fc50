"""Labels, and perhaps groups, from a table with a row for each file or document."""

import csv
import errno
import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.io.folders import IMAGE_SUFFIXES
from bagmix.io.text_lines import numbered_lines, read_lines
from bagmix.utils.errors import UnreadableFile

NumberedRows = list[tuple[int, list[str]]]  # line numbers and cells

# The headings that each kind of column may have, in lower case and without punctuation. Each string lists headings
# of equal rank: a table's column of the earliest rank is used, and two columns of that rank are an error.
_HEADINGS = {
    "path": (
        "path",
        "filepath imagepath imgpath",
        "file filename fname imagefile imagefilename",
        "image imagename img picture photo",
        "imageid imgid fileid",
        "slideid slide",
        "id name",
        "index idx doc docid document documentid",
    ),
    "label": (
        "label",
        "labels labelname class classname category categoryname",
        "target diagnosis species classid labelid categoryid",
    ),
    "group": ("group", "groupid", "patient patientid subject subjectid", "case caseid speaker speakerid"),
}
_DELIMITERS = ",;\t|"
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES.union(DESCRIPTOR_SUFFIXES)))
# A path ends at its extension if words follow, and otherwise at the last space. Both can thus hold spaces.
_PATH_AND_LABEL = re.compile(rf"(.+?(?:{_SUFFIX})(?=\s\D+$)|.*\S)\s+(.+)", re.IGNORECASE)


def read_label_table(
    table: Path, root: Path, encoding: str = "utf-8"
) -> tuple[list[Path], list[str], list[str] | None]:
    """The files that a table lists, their labels, and their groups if it has any. A repeated row counts once.

    Paths are absolute, or start from `root`, or else all start from the table's folder. Extensions may be left out.
    """
    if not root.is_dir():
        code = errno.ENOTDIR if root.exists() else errno.ENOENT
        raise OSError(code, os.strerror(code), os.fspath(root))
    lines = [text + "\n" for _, text in numbered_lines(table, encoding)]
    with _faults_of(table):
        rows = _entries(lines)
        kept = _without_repeats(rows, _files(rows, root, Path(table).parent))
    labels, *groups = map(list, zip(*kept.values(), strict=True))
    return list(kept), labels, groups[0] if groups else None


def read_document_labels(table: Path, n_documents: int, encoding: str = "utf-8") -> tuple[list[str], list[str] | None]:
    """A corpus's labels, and its groups if it has any: one label a line, or a table with a row for each document.

    Rows are in the documents' order, unless a column numbers all the documents, from 0 or from 1.
    """
    with _faults_of(table):
        columns = _document_columns([text + "\n" for _, text in numbered_lines(table, encoding)], n_documents)
    columns = columns or {"label": read_lines(table, encoding)}
    labels = columns["label"]
    if len(labels) != n_documents:
        hint = "; if line 1 is a header, name the labels' column label" if len(labels) == n_documents + 1 else ""
        raise UnreadableFile(table, f"it has {len(labels):,} labels, but there are {n_documents:,} documents{hint}")
    if labels.count(labels[0]) == 1 and _columns(1, labels[:1], {"label"}):
        warnings.warn(f"{table}: {labels[0]!r} is read as a label; if it is a header, a label is missing", stacklevel=1)
    elif len(set(labels)) == n_documents > 3:
        warnings.warn(
            f"{table}: each document has a class of its own; a table needs a column named label", stacklevel=1
        )
    ids = [name.rpartition(":")[2] for name in columns.get("path", [])]  # predict names a document FILE:NUMBER
    numbers = [int(text) for text in ids if text.isdecimal()]
    order = list(range(n_documents))
    if sorted(numbers) in (order, [place + 1 for place in order]):
        order.sort(key=numbers.__getitem__)
    elif len(numbers) == n_documents and numbers != sorted(set(numbers)):
        warnings.warn(f"{table}: its ids do not number the documents, so its rows are taken in order", stacklevel=1)
    return [labels[row] for row in order], [columns["group"][row] for row in order] if "group" in columns else None


@contextmanager
def _faults_of(table: Path) -> Iterator[None]:
    try:
        yield
    except UnreadableFile:
        raise
    except (ValueError, csv.Error) as fault:
        raise UnreadableFile(table, str(fault)) from None


def _entries(lines: list[str]) -> NumberedRows:
    """Each row's path, label and perhaps group."""
    delimited = [_rows(lines, delimiter) for delimiter in _DELIMITERS]
    spaced = [
        (number, list(pair.groups()) if (pair := _PATH_AND_LABEL.fullmatch(line.strip())) else [line])
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if any('"' in line for line in lines):
        spaced = _rows(lines, " ")
    for rows in (*delimited, spaced, _rows(lines, " ")):
        if table := _below_header(rows, {"path", "label"}):
            return table[1]
    pairs = list(filter(_is_pairs, delimited)) or list(filter(_is_pairs, [spaced]))
    if len(pairs) != 1:
        raise ValueError("needs a header with the columns path and label, or else just those two columns in every row")
    return _picked(pairs[0], {"path": 0, "label": 1}, 2)


def _document_columns(lines: list[str], n_documents: int) -> dict[str, list[str]] | None:
    """Each kind of column, or None if the lines are just labels, which may hold commas and spaces."""
    delimited = [_rows(lines, delimiter) for delimiter in _DELIMITERS]
    spaced = [(number, line.strip().split(None, 1)) for number, line in enumerate(lines, 1) if line.strip()]
    for rows in (*delimited, spaced):
        # A title or an unknown header can be passed over if every document has its numbered row below.
        numbered = [row for row in rows if row[1][0].isdecimal()]
        pairs = numbered if len(numbered) == n_documents and numbered == rows[-n_documents:] else rows
        if _is_pairs(pairs) and (pairs is rows or not _columns(1, rows[-n_documents - 1 :][0][1], {"label"})):
            ids, labels = map(list, zip(*(cells for _, cells in pairs), strict=True))
            are_ids = len(set(ids)) == len(ids) and all(re.search(r"\d", text) for text in ids)
            if are_ids and (rows is not spaced or len(set(labels)) < len(labels)):  # "1 star" and "2 stars" are labels
                return {"path": ids, "label": [label for _, (label,) in _picked(pairs, {"label": 1}, 2)]}
    for rows in (*delimited, spaced):
        # With no line to spare, a lone "target" is a class and not a heading.
        lone = len(spaced) == n_documents and not all(len(cells) > 1 for _, cells in rows)
        if not lone and (table := _below_header(rows, {"path", "label"} if rows is spaced else {"label"})):
            return {kind: [cells[place] for _, cells in table[1]] for place, kind in enumerate(table[0])}
    return None


def _is_pairs(rows: NumberedRows) -> bool:
    return {len(cells) for _, cells in rows} == {2}


def _below_header(rows: NumberedRows, needed: set[str]) -> tuple[list[str], NumberedRows] | None:
    """The kinds of column and their cells, if some row is a header with the `needed` kinds."""
    for place, (number, cells) in enumerate(rows):
        if columns := _columns(number, cells, needed):
            if not cells[0] and "path" not in columns:  # pandas and R give their row numbers no heading
                columns["path"] = 0
            return list(columns), _picked([row for row in rows[place + 1 :] if row[1] != cells], columns, len(cells))
    return None


def _rows(lines: list[str], delimiter: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1]]


def _columns(number: int, cells: list[str], needed: set[str]) -> dict[str, int] | None:
    """The place of each kind of column, if this row is a header."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    found: dict[str, list[int]] = {}
    for kind, tiers in _HEADINGS.items():
        for tier in tiers:
            if places := [place for place, name in enumerate(names) if name in tier.split()]:
                found[kind] = places
                break
    if not needed <= found.keys():
        return None
    for kind, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(cells[place]) for place in places)
            raise ValueError(f"line {number}: {rivals} could each be the {kind}; name just one column {kind!r}")
    return {kind: places[0] for kind, places in found.items()}


def _picked(rows: NumberedRows, columns: dict[str, int], width: int) -> NumberedRows:
    if not rows:
        raise ValueError("lists no files or documents")
    for number, cells in rows:
        if len(cells) > width:
            raise ValueError(f"line {number}: has {len(cells)} cells, but the header has {width}")
        for kind, place in columns.items():
            if place >= len(cells) or not cells[place]:
                raise ValueError(f"line {number}: has no {kind}")
            if re.search("[\r\n]", cells[place]):
                raise ValueError(f"line {number}: the {kind} runs over several lines; is a quotation mark missing?")
    return [(number, [cells[place] for place in columns.values()]) for number, cells in rows]


def _files(rows: NumberedRows, *bases: Path) -> list[Path]:
    by_stem = cache(_by_stem)

    def matches(base: Path, name: str) -> list[Path]:
        slashed = name.replace("\\", "/")
        # macOS stores an accent apart from its letter, and other systems do not.
        spellings = (name, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
        paths = [base / spelling for spelling in dict.fromkeys(spellings)]
        if exact := next(filter(os.path.isfile, paths), None):
            return [exact]
        return next(filter(None, (by_stem(path.parent).get(path.name) for path in paths)), [])

    # One base serves the whole table, so that a missing file is never replaced by its namesake elsewhere.
    attempts = [(base, [matches(base, cells[0]) for _, cells in rows]) for base in bases]
    base, found = min(attempts, key=lambda attempt: attempt[1].count([]))
    for (number, cells), paths in zip(rows, found, strict=True):
        if len(paths) > 1:
            raise ValueError(f"line {number}: {cells[0]!r} could be {paths[0]} or {paths[1]}; give its extension")
        if not paths:
            hint = "; if this line is a header, name the columns path and label" if number == 1 else ""
            raise ValueError(f"line {number}: there is no file {cells[0]!r} in {base}{hint}")
    return [paths[0] for paths in found]


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    with suppress(OSError, ValueError):
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in IMAGE_SUFFIXES or path.suffix.lower() in DESCRIPTOR_SUFFIXES:
                files[path.stem].append(path)
    return files


def _without_repeats(rows: NumberedRows, files: list[Path]) -> dict[Path, list[str]]:
    first_seen: dict[Path, tuple[int, Path, list[str]]] = {}
    for (number, (name, *values)), file in zip(rows, files, strict=True):
        earlier, _, others = first_seen.setdefault(file.parent.resolve() / file.name, (number, file, values))
        for kind, value, other in zip(("labels", "groups"), values, others, strict=False):
            if value != other:
                raise ValueError(
                    f"line {number}: {name!r} has two {kind}, {value!r} here and {other!r} on line {earlier}"
                )
    return {file: values for _, file, values in first_seen.values()}
