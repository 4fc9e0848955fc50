"""Labels, and perhaps groups, from a CSV table with a row for each file."""

import csv
import errno
import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.io.folders import IMAGE_SUFFIXES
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
    ),
    "label": (
        "label",
        "labels labelname class classname category categoryname",
        "target diagnosis species classid labelid categoryid",
    ),
    "group": ("group", "groupid", "patient patientid subject subjectid", "case caseid speaker speakerid"),
}


def read_label_table(table: Path, root: Path) -> tuple[list[Path], list[str], list[str] | None]:
    """The files that a table lists, their labels, and their groups if it has any. A repeated row counts once.

    Paths are absolute, or start from `root`, or else all start from the table's folder. Extensions may be left out.
    """
    if not root.is_dir():
        code = errno.ENOTDIR if root.exists() else errno.ENOENT
        raise OSError(code, os.strerror(code), os.fspath(root))
    try:
        with open(table, encoding="utf-8-sig", newline="") as file:
            rows = _entries(file.readlines())
        kept = _without_repeats(rows, _files(rows, root, Path(table).parent))
    except UnicodeDecodeError:
        raise UnreadableFile(table, "is not UTF-8 text; save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as fault:
        raise UnreadableFile(table, str(fault)) from None
    labels, *groups = map(list, zip(*kept.values(), strict=True))
    return list(kept), labels, groups[0] if groups else None


def _entries(lines: list[str]) -> NumberedRows:
    """Each row's path, label and perhaps group."""
    readings = [_rows(lines, delimiter) for delimiter in ",;\t|"]
    for rows in readings:
        for place, (number, cells) in enumerate(rows):
            if columns := _columns(number, cells):
                return _picked([row for row in rows[place + 1 :] if row[1] != cells], columns, len(cells))
    pairs = [rows for rows in readings if rows and all(len(cells) == 2 for _, cells in rows)]
    if len(pairs) != 1:
        raise ValueError("needs a header with the columns path and label, or else just those two columns in every row")
    return _picked(pairs[0], {"path": 0, "label": 1}, 2)


def _rows(lines: list[str], delimiter: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1]]


def _columns(number: int, cells: list[str]) -> dict[str, int] | None:
    """The place of each kind of column, if this row is a header."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    found: dict[str, list[int]] = {}
    for kind, tiers in _HEADINGS.items():
        for tier in tiers:
            if places := [place for place, name in enumerate(names) if name in tier.split()]:
                found[kind] = places
                break
    if "path" not in found or "label" not in found:
        return None
    for kind, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(cells[place]) for place in places)
            raise ValueError(f"line {number}: {rivals} could each be the {kind}; name just one column {kind!r}")
    return {kind: places[0] for kind, places in found.items()}


def _picked(rows: NumberedRows, columns: dict[str, int], width: int) -> NumberedRows:
    if not rows:
        raise ValueError("lists no files")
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
