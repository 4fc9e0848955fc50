"""Bags from a file that is one long table."""

import re
import warnings
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from bagmix.data.labels import MISSING
from bagmix.data.tables import is_row_numbers, labels_of_bags, rows_of_bags
from bagmix.io.delimited import Row, Table, read_table
from bagmix.io.numbers import decimal_mark, is_number, numbers_in
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import Floats, Labels


@dataclass
class BagTable:
    ids: list[str]
    bags: list[Floats]
    labels: Labels | None
    bag_heading: str | None
    feature_headings: list[str] | None


def read_bag_table(path: Path, by: str, label: str | None, features: list[str] | None, encoding: str) -> BagTable:
    """`features` are the headings of a model's columns. A table that has a header gives those, in that order."""
    table = read_table(path, by, label, _is_header, encoding)
    bag_place, label_place = table.place(by), None if label is None else table.place(label)
    if bag_place == label_place:
        raise UnreadableFile(path, "--bag-column and --label-column are the same column")
    if features and table.header:
        if lacking := [name for name in features if not table.headings.places(name)]:
            raise UnreadableFile(path, f"it has no column {lacking[0]!r}, which the model was trained on")
        places = list(map(table.place, features))
    else:
        places = _feature_places(table, bag_place, label_place)
    members, labels = rows_of_bags(map(_whole, table.filled_column(bag_place, "bag"))), None
    if label_place is not None:
        of_rows = np.array(list(map(_whole, table.filled_column(label_place, "label"))))
        try:
            labels = labels_of_bags(members, of_rows)
        except ValueError as fault:
            raise UnreadableFile(path, str(fault)) from None
    values, headings = _features(table, places), [table.heading(place) or "" for place in places]
    # Headings that are just the columns' numbers would change if a column were left out.
    are_places = all(map(str.isdecimal, filter(None, table.header or ())))
    are_names = all(headings) and len(set(headings)) == len(headings) and not are_places
    bags = [values[rows] for rows in members.values()]
    return BagTable(list(map(str, members)), bags, labels, table.heading(bag_place), headings if are_names else None)


def _is_header(first: Row, second: Row) -> bool:
    """It has words above numbers, or else it numbers the columns, as pandas does."""
    numbered = first[not first[0] :]
    if len(numbered) > 2 and numbered == list(map(str, range(len(numbered)))):
        return True
    below = [cell for cell, under in zip(first, second, strict=False) if is_number(under)]
    return any(not is_number(cell) and cell.lower() not in MISSING for cell in below)


def _feature_places(table: Table, *taken: int | None) -> list[int]:
    places = []
    for place in range(len(table.rows[0])):
        if place in taken or (table.header and is_row_numbers(place, table.header[place])):
            continue
        if any(is_number(row[place]) for row in table.rows):
            places.append(place)
        elif any(row[place] for row in table.rows):
            warnings.warn(f"{table.path}: {_named(table, place)} holds no numbers, and is left out", stacklevel=1)
    if not places:
        raise UnreadableFile(table.path, "it has no column of numbers, besides the bags and the labels")
    return places


def _features(table: Table, places: list[int]) -> Floats:
    columns = [[row[place] for row in table.rows] for place in places]
    has_commas = any("," in "".join(cells) for cells in columns)
    mark = decimal_mark(chain.from_iterable(columns)) if has_commas else "."
    values = np.empty((len(table.rows), len(places)))
    for place, cells, out in zip(places, columns, values.T, strict=True):
        out[:] = numbers_in(cells, mark)
        if not np.isfinite(out).all():
            cell = cells[row := int(np.isfinite(out).argmin())]
            if is_number(cell) and "," in cell:
                raise table.fault(row, f"the comma in {cell!r} could mark decimals or thousands; save it without")
            cause = f"has {cell[:40]!r}, which is no finite number" if cell else "is empty"
            raise table.fault(row, f"{_named(table, place)} {cause}; mend the cell, or delete the row")
    return values


def _whole(cell: str) -> str:
    """A table that was saved from an array of floats spells the label 1 as 1.0, or as 1.000e+00."""
    is_float = re.fullmatch(r"-?\d{1,15}([.,]0+|\.\d+[eE]\+0?\d)", cell)
    return str(int(value)) if is_float and (value := float(cell.replace(",", "."))).is_integer() else cell


def _named(table: Table, place: int) -> str:
    return f"the column {table.heading(place) or place!r}"
