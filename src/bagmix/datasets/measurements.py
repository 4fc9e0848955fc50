"""A table whose rows are the examples: which columns are measurements, and why the others are not."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bagmix.data.counters import why_no_feature
from bagmix.data.labels import MISSING
from bagmix.data.schema import Content, Schema
from bagmix.datasets.columns import listed, usually_headed
from bagmix.datasets.roles import has_names, layout_of, opened_table
from bagmix.io.tables import Table, open_table
from bagmix.io.tables.delimited import trimmed
from bagmix.io.tables.numbers import decimal_mark, is_number
from bagmix.io.tables.table import is_place, text_of
from bagmix.utils.errors import UnreadableFile

ADDED_HEADINGS = ("cluster", "probability", "outlier_score")

# A Gaussian gains most by narrowing onto one repeated value, so such columns would decide the clusters alone.
_MOST_LEVELS = 4
_MOST_TIED = 0.5  # of a column's values
_FEW_VALUES, _MOSTLY_TIED = f"at most {_MOST_LEVELS} values", "mostly one value"
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{2,4}|\d\d?:\d\d)(?!\d).*")
_DATE_HEADING = re.compile(r"year|month|day|(.* )?(date|datetime|timestamp)( .*)?")
_CODE_HEADING = re.compile(r"(.* )?(zip|zipcode|postcode|phone|code)")
_PROBED_CELLS = 100


@dataclass
class Measurements:
    table: Table
    used: list[int]
    left_out: dict[int, str]  # the reason for each other column
    schema: Schema

    @cached_property
    def values(self) -> np.ndarray:
        """Of the used columns, with NaN for gaps."""
        return np.column_stack([numbers_in(self.table, place) for place in self.used])

    @property
    def names(self) -> list[str]:
        return list(map(self.table.name, self.used))

    def lines(self) -> list[str]:
        """What was read, for the user to check."""
        table, by_reason = self.table, defaultdict(list)
        for place, reason in self.left_out.items():
            by_reason[reason].append(table.name(place))
        size = f"{len(table):,} row{'s' * (len(table) > 1)}"
        lines = [f"Read {size}. Using {len(self.used)} of {table.width} columns: {_all_of(self.names)}"]
        lines += [f"Left out ({reason}): {_all_of(names)}" for reason, names in by_reason.items()]
        gaps = np.isnan(self.values)
        for place, is_gap in zip(self.used, gaps.T, strict=True):
            cells = table.texts(place)
            if rows := [row for row in np.flatnonzero(is_gap).tolist() if cells[row].lower() not in MISSING]:
                first = f"{cells[rows[0]][:40]!r} on line {table.line_of(rows[0])}"
                lines.append(f"Non-numbers in {table.name(place)}, taken as gaps: {len(rows):,}, first {first}")
        if n_partial := np.sum(gaps.any(axis=1) & ~gaps.all(axis=1)):
            lines.append(f"Rows with gaps, placed by the numbers that they have: {n_partial:,}")
        if n_empty := gaps.all(axis=1).sum():
            lines.append(f"Rows with none of these numbers, and so no cluster: {n_empty:,}")
        return lines


def read_measurements(
    path: Path, columns: Sequence[str], ignore: Sequence[str], id_column: str | None, encoding: str
) -> Measurements:
    """The `columns`, or else all that look like measurements."""
    table = _read(path, encoding, [*columns, *ignore, *filter(None, [id_column])])
    left_out = dict.fromkeys(_places(table, ignore), "ignored")
    if id_column is not None:
        left_out[table.place(id_column)] = "ids"
    spare = [place for place in range(table.width) if place not in left_out]
    if columns:
        named = _places(table, columns)
        left_out |= {place: "not chosen" for place in spare if place not in named}
    else:
        left_out |= _non_measurements(table, spare)
    used = [place for place in spare if place not in left_out]
    if not used:
        causes = listed(f"{table.name(place)} ({reason})" for place, reason in left_out.items())
        cause = f"it has no column of numbers to cluster by, only {causes}; `columns` can name any that has numbers"
        raise UnreadableFile(path, cause)
    for place in used:
        if np.isnan(numbers_in(table, place)).all():
            lack = "values" if table.is_numeric(place) is None else "numbers"
            raise UnreadableFile(path, f"the column {table.name(place)!r} has no {lack}; leave it out with `ignore`")
    layout = replace(layout_of(table), features=list(map(table.name, used)))
    return Measurements(table, used, dict(sorted(left_out.items())), Schema(Content.ROWS, encoding, layout))


def read_as_trained(path: Path, trained: Schema, encoding: str | None) -> Measurements:
    """The columns that a model was fitted to, by their names. Any of them may be all gaps."""
    layout = trained.table
    if layout is None or layout.features is None:
        raise ValueError("the model does not name its columns; save one with bagmix cluster")
    table = _read(path, encoding or trained.encoding, layout.features, layout.decimal_mark)
    if layout.n_columns not in (None, table.width):
        cause = f"it has {table.width} columns, and the model's table had {layout.n_columns}, with no names to match"
        raise UnreadableFile(path, cause)
    is_by_place = layout.n_columns is not None or has_names(table)
    if absent := [name for name in layout.features if not (table.headed(name) or (is_by_place and is_place(name)))]:
        raise UnreadableFile(path, f"it lacks the model's columns {listed(absent)}; add them, even if they are empty")
    return Measurements(table, list(map(table.place, layout.features)), {}, trained)


def numbers_in(table: Table, place: int) -> np.ndarray:
    numbers = table.numbers(place)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def added_headings(headings: Sequence[str]) -> list[list[str]]:
    """Each set of names for the added columns that clashes with the `headings`, and last the first that is free."""
    taken, sets = set(map(str.lower, headings)), [list(ADDED_HEADINGS)]
    while taken.intersection(sets[-1]):
        sets.append([f"{name}_{len(sets) + 1}" for name in ADDED_HEADINGS])
    return sets


def _read(path: Path, encoding: str, names: Sequence[str], usual_mark: str | None = None) -> Table:
    """Rows of measurements have numbers, so a first row of words is the header, whatever is under it."""
    table = opened_table(path, encoding, {name for name in names if not is_place(name)}, frozenset())
    first = trimmed(list(map(text_of, table.head[0]))) if table.head and not table.has_header else []
    if first and not any(is_number(cell) or cell.lower() in MISSING - {""} for cell in first):
        table = open_table(path, encoding, lambda row: row == first)
    if table.width == 1 and len(parts := re.split("[,;]", table.headings[0])) > 1:  # most rows end in gaps
        table = open_table(path, encoding, lambda row: len(row) == len(parts) and row[0] == parts[0].strip('" '))
    table.read(range(table.width), usual_mark)
    if not len(table):
        raise UnreadableFile(path, "this table has no rows")
    cells = (cell for place in range(table.width) if table.is_numeric(place) for cell in table.texts(place))
    table.decimal_mark = decimal_mark(cells) or usual_mark
    return table


def _places(table: Table, names: Sequence[str]) -> list[int]:
    """A name that is no heading may be several, with commas between."""
    return [table.place(part.strip()) for name in names for part in ([name] if table.headed(name) else name.split(","))]


def _non_measurements(table: Table, places: list[int]) -> dict[int, str]:
    """Ratings and flags are used if the table has nothing finer."""
    earlier = [names for names in added_headings(table.headings) if all(map(table.headed, names))]
    reasons = {place: "an earlier result" for names in earlier for name in names for place in table.headed(name)}
    reasons = {place: why for place in places if (why := reasons.get(place) or _why_no_measurement(table, place))}
    if len(reasons) < len(places):
        return reasons
    return {place: why for place, why in reasons.items() if why not in (_FEW_VALUES, _MOSTLY_TIED)}


def _why_no_measurement(table: Table, place: int) -> str | None:
    heading, is_numeric = table.headings[place], table.is_numeric(place)
    if is_numeric is None:
        return None if heading else "empty"  # one with a heading has lost its values, which is an error
    cells = [cell for cell in table.texts(place)[:_PROBED_CELLS] if cell.lower() not in MISSING]
    if not is_numeric:
        return "dates" if cells and all(map(_DATE.fullmatch, cells)) else "text"
    values = numbers_in(table, place)
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) <= 1 < len(table):
        return "constant"
    if reason := why_no_feature(values, heading, np.array([len(values)]), table.width):
        return reason
    if (levels % 1 == 0).all():
        words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", heading)).lower()
        if _DATE_HEADING.fullmatch(words):
            return "dates"
        if _CODE_HEADING.fullmatch(words) or any(re.fullmatch(r"0\d{3,}", cell) for cell in cells):
            return "codes"
        if usually_headed("label", [heading]) and 2 * len(levels) <= counts.sum():
            return "labels"
    if len(levels) <= min(_MOST_LEVELS, counts.sum() / 2):
        return _FEW_VALUES
    return _MOSTLY_TIED if counts.max() > max(1, _MOST_TIED * counts.sum()) else None


def _all_of(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 40 else listed(names)
