"""Bags from a long table, which has a row for each descriptor and a column that says whose it is."""

import re
import warnings
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from bagmix.data.labels import is_missing
from bagmix.utils.arrays import check_unmasked, without_dask
from bagmix.utils.typing import Floats, Labels


def bags_from_table(
    table: Any, by: Hashable, label: Hashable | None = None
) -> list[Floats] | tuple[list[Floats], Labels]:
    """Split a long table into its bags.

    Every other column is a feature, and must hold numbers. The row numbers that pandas saves are left out.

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
        In order of first appearance.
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
    names, columns = _columns_of(table)
    places = [_place(names, column) for column in ([by] if label is None else [by, label])]
    if len(set(places)) < len(places):
        raise ValueError(f"by and label are the same column, {by!r}")
    for place in places:
        if missing := [row for row, value in enumerate(columns[place].tolist()) if is_missing(value)]:
            raise ValueError(f"row {missing[0]} has no value in the column {names[place]!r}; fill it, or drop the row")
    kept = [place for place, name in enumerate(names) if place not in places and not is_row_numbers(place, name)]
    values, ids = _features([names[place] for place in kept], [columns[place] for place in kept]), columns[places[0]]
    members = rows_of_bags(ids.tolist())
    bags = [values[rows] for rows in members.values()]
    return bags if label is None else (bags, labels_of_bags(members, np.array(columns[places[1]].tolist())))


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
    frames = [_columns_of(frame if hasattr(frame, "columns") else frame.to_frame()) for _, frame in groups]
    names, kept = frames[0][0], []
    for place, name in enumerate(names):
        if is_row_numbers(place, name):
            continue
        parts = [columns[place] for _, columns in frames]
        firsts = tuple(part[0] for part in parts if len(part))
        if any((part != part[:1]).any() for part in parts):
            kept.append(place)
        elif firsts not in zip(*keys, strict=True):
            kept.append(place)
            if len(set(firsts)) > 1 and sum(map(len, parts)) > 2 * len(parts):
                doubt = f"the column {name!r} is the same throughout each bag; if it is the label, leave it out"
                warnings.warn(f"{doubt}, as bags_from_table(table, by, label) does", stacklevel=4)
    return [_features([names[place] for place in kept], [columns[place] for place in kept]) for _, columns in frames]


def _columns_of(table: Any) -> tuple[list[Hashable], list[np.ndarray]]:
    if hasattr(type(table), "collect"):
        raise ValueError("the table is lazy; call its method collect first")
    if hasattr(table, "columns"):
        series = table.get_columns() if hasattr(table, "get_columns") else [column for _, column in table.items()]
        return list(table.columns), [column.to_numpy() for column in series]
    array = np.array(table, object) if isinstance(table, list) else np.asarray(check_unmasked(table))
    if array.dtype.names:
        return list(array.dtype.names), [array[name] for name in array.dtype.names]
    if array.ndim != 2:
        raise ValueError(
            f"the table must be a data frame or a 2-D array, not a {type(table).__name__} of shape {array.shape}"
        )
    return list(range(array.shape[1])), list(array.T)


def _place(names: Sequence[Hashable], column: Any) -> int:
    if isinstance(column, Hashable) and column in names:
        return names.index(column)
    if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
        return int(column) % len(names)
    shown = ", ".join(map(repr, names[:6])) + ", ..." * (len(names) > 6)
    raise ValueError(f"the table has no column {str(column)[:40]!r}; its {len(names)} columns are {shown}")


def _features(names: Sequence[Hashable], columns: Sequence[np.ndarray]) -> Floats:
    if not columns:
        raise ValueError("the table has no columns left for features")
    numbers = []
    for name, column in zip(names, columns, strict=True):
        try:
            if column.dtype.kind in "Mmc":
                raise ValueError(f"it is {column.dtype}")
            numbers.append(column if column.dtype.kind in "biuf" else column.astype(np.float64))
        except (ValueError, TypeError) as fault:
            raise ValueError(f"the column {name!r} must hold numbers, or else be left out: {fault}") from None
    return np.column_stack(numbers).astype(np.result_type(np.float32, *{each.dtype for each in numbers}), copy=False)
