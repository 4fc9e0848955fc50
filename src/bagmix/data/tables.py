"""Bags from a long table, which has a row for each descriptor and a column that says whose it is."""

import re
import unicodedata
import warnings
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from bagmix.data.counters import why_no_feature
from bagmix.data.frames import as_frame, columns_of, first_few, names_among, stacked
from bagmix.data.labels import is_missing
from bagmix.data.named_bags import named_bag
from bagmix.utils.arrays import without_dask
from bagmix.utils.typing import Floats, Labels


def bags_from_table(
    table: Any, by: Hashable, label: Hashable | None = None
) -> list[Floats] | tuple[list[Floats], Labels]:
    """Split a long table into its bags.

    Every other column is a feature, and must hold numbers. One that only counts the rows or the bags is left out.

    Parameters
    ----------
    table : pandas, polars or Dask DataFrame, or array-like of shape (n_rows, n_columns)
        A bag's rows need not be next to each other.
    by : str or int
        The column that names each row's bag: its name, or its place from 0. A level of a pandas index will also do.
    label : str or int, default=None
        The column of the labels. All the rows of a bag must have the same one.

    Returns
    -------
    bags : list of ndarray of shape (n_rows, n_features)
        In order of first appearance. They keep the names of the columns, by which estimators match them.
    labels : ndarray of shape (n_bags,)
        Only if `label` is given.

    Examples
    --------
    >>> table = np.array([[7, 1, 0.5], [3, 0, 2.0], [7, 1, 1.5]])
    >>> bags, labels = bagmix.bags_from_table(table, by=0, label=1)
    >>> [bag.tolist() for bag in bags], labels.tolist()
    ([[[0.5], [1.5]], [[2.0]]], [1.0, 0.0])
    """
    table = without_dask(table)
    if levels := [name for name in getattr(getattr(table, "index", None), "names", ()) if name is not None]:
        table = table.reset_index([name for name in levels if name in (by, label) and name not in table.columns])
    columns = columns_of(table)
    keys = [_heading(list(columns), column) for column in ([by] if label is None else [by, label])]
    if len(set(keys)) < len(keys):
        raise ValueError(f"by and label are the same column, {by!r}")
    columns = {
        name: column
        for place, (name, column) in enumerate(columns.items())
        if name in keys or not is_row_numbers(place, name)
    }
    _check_filled(columns)
    members = rows_of_bags(_in_one_form(columns.pop(keys[0])))
    labels = None if label is None else labels_of_bags(members, np.array(_in_one_form(columns.pop(keys[1]))))
    columns = _without_counters(columns, list(members.values()))
    values, names = stacked(columns), names_among(list(columns))
    bags = [named_bag(values[rows], names) for rows in members.values()]
    return bags if labels is None else (bags, labels)


def rows_of_bags(ids: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    members: dict[Hashable, list[int]] = {}
    for row, bag in enumerate(ids):
        members.setdefault(bag, []).append(row)
    return members


def labels_of_bags(members: dict[Hashable, list[int]], labels: Labels) -> Labels:
    for bag, rows in members.items():
        if len(own := np.unique(labels[rows]).tolist()) > 1:
            raise ValueError(
                f"the bag {bag!r} has the labels {own[0]!r} and {own[1]!r}; give all its rows the bag's label, "
                "and check the two columns (their numbers count from 0)"
            )
    return labels[[rows[0] for rows in members.values()]]


def is_row_numbers(place: int, heading: Hashable) -> bool:
    """pandas and R save theirs first, with no heading. Read back, they are "Unnamed: 0", or in R "...1"."""
    return (place, heading) == (0, "") or re.fullmatch(r"Unnamed: 0(\.\d+)?|\.\.\.1", str(heading)) is not None


def without_group_keys(X: Any) -> Any:
    """A data frame's groups, which iterate as (key, frame), become bags. Anything else goes by as it is."""
    if type(X).__name__.endswith("GroupBy") and type(X).__module__.startswith("dask"):
        raise ValueError("a Dask frame's groups cannot be listed; use bags_from_table(frame, by), or compute it first")
    is_listed = isinstance(X, list) and X and isinstance(X[0], tuple) and hasattr(X[0][-1], "columns")
    if not (is_listed or type(X).__name__.endswith("GroupBy")) or not (groups := list(X)):
        return X
    if getattr(X, "maintain_order", True) is False:
        raise ValueError("these groups come in no fixed order; pass maintain_order=True to group_by")
    keys = [key if isinstance(key, tuple) else (key,) for key, _ in groups]
    frames = [frame if hasattr(frame, "columns") else frame.to_frame() for _, frame in groups]
    tables, kept = list(map(columns_of, frames)), []
    for place, name in enumerate(tables[0]):
        parts = [table[name] for table in tables]
        firsts = tuple(part[0] for part in parts if len(part))
        is_constant = not any((part != part[:1]).any() for part in parts)
        if is_row_numbers(place, name) or (is_constant and firsts in zip(*keys, strict=True)):
            continue
        kept.append(place)
        if is_constant and len(set(firsts)) > 1 and sum(map(len, parts)) > 2 * len(parts):
            doubt = f"the column {name!r} is the same throughout each bag; if it is the label, leave it out"
            warnings.warn(f"{doubt}, as bags_from_table(table, by, label) does", stacklevel=4)
    return [as_frame(frame)[:, kept].to_native() for frame in frames]


def _heading(headings: Sequence[Hashable], column: Any) -> Hashable:
    if isinstance(column, Hashable) and column in headings:
        return column
    if isinstance(column, Integral) and -len(headings) <= int(column) < len(headings):
        return headings[int(column)]
    raise ValueError(
        f"the table has no column {str(column)[:40]!r}; its {len(headings)} columns are {first_few(headings)}"
    )


def _check_filled(columns: dict[Hashable, np.ndarray]) -> None:
    first_gaps = {}
    for name, column in columns.items():
        is_gap = np.isnan(column) if column.dtype.kind in "biufMm" else np.fromiter(map(is_missing, column), bool)
        if is_gap.any():
            first_gaps[name] = int(is_gap.argmax())
    if first_gaps:
        name = min(first_gaps, key=first_gaps.__getitem__)
        raise ValueError(f"row {first_gaps[name]} has no value in the column {name!r}; fill it, or drop the row")


def _without_counters(columns: dict[Hashable, np.ndarray], bags: list[list[int]]) -> dict[Hashable, np.ndarray]:
    order, sizes = [row for rows in bags for row in rows], np.array(list(map(len, bags)))
    by_bag, kept = np.array(order, np.intp), {}
    for name, column in columns.items():
        is_numeric = column.dtype.kind in "iuf" and len(column) > 0
        if is_numeric and (reason := why_no_feature(column[by_bag].astype(np.float64), str(name), sizes, len(columns))):
            warnings.warn(f"the column {name!r} is left out ({reason})", stacklevel=3)
        else:
            kept[name] = column
    return kept


def _in_one_form(keys: np.ndarray) -> list[Any]:
    """An accented letter is one character on some systems, and two on others."""
    return [unicodedata.normalize("NFC", key) if isinstance(key, str) else key for key in keys.tolist()]
