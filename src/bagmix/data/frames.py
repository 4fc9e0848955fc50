"""Users' data frames, of any library that narwhals knows, and the matching of columns by their names."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from bagmix.data.named_bags import NamedBag, named_bag
from bagmix.utils.arrays import check_unmasked, without_dask
from bagmix.utils.typing import Floats

Names: TypeAlias = tuple[str, ...] | None


def as_frame(table: Any) -> Any:
    """A narwhals frame, or None for anything that is not a data frame."""
    if isinstance(table, np.ndarray) or not hasattr(type(table), "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(without_dask(table), pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise ValueError("the table is lazy; call its method collect first")
    return frame if isinstance(frame, narwhals.DataFrame) else None


def with_na_as_nan(table: Any) -> Any:
    """In a column of objects, which `replace(-999, pd.NA)` makes, pandas' NA does not convert to a float."""
    has_objects = hasattr(type(table), "notna") and table.ndim == 2 and (table.dtypes == np.dtype(object)).any()
    return table.where(table.notna(), np.nan) if has_objects else table


def names_among(headings: Sequence[Hashable]) -> Names:
    """Mere numbers, which pandas gives to an array's columns, are places and not names."""
    return tuple(map(str, headings)) if any(isinstance(heading, str) for heading in headings) else None


def column_names(values: Any) -> Names:
    if isinstance(values, NamedBag):
        return values.columns
    frame = as_frame(values)
    return None if frame is None else names_among(frame.columns)


def with_columns(values: Any, wanted: Names) -> Any:
    """The wanted columns, in their order. If either side has no names, they go by position."""
    names = None if wanted is None else column_names(values)
    if wanted is None or names is None or names == wanted or not len(values):
        return values
    places = {name: place for place, name in enumerate(names)}
    if missing := [name for name in wanted if name not in places]:
        raise ValueError(f"it has no column {missing[0]!r}; its {len(names)} columns are {first_few(names)}")
    if len(places) < len(names) or len(set(wanted)) < len(wanted):
        raise ValueError("several columns have one name, so they cannot be matched; give each a name of its own")
    order = [places[name] for name in wanted]
    if isinstance(values, NamedBag):
        return named_bag(values.take(order, axis=1), wanted)
    return as_frame(values)[:, order].to_native()


def columns_of(table: Any) -> dict[Hashable, np.ndarray]:
    """Each column by its heading, which in a plain array is its place."""
    if (frame := as_frame(table)) is not None:
        return {column.name: column.to_numpy() for column in frame.iter_columns()}
    array = np.array(table, object) if isinstance(table, list) else np.asarray(check_unmasked(table))
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim != 2:
        raise ValueError(
            f"the table must be a data frame or a 2-D array, not a {type(table).__name__} of shape {array.shape}"
        )
    return dict(enumerate(array.T))


def stacked(columns: dict[Hashable, np.ndarray]) -> Floats:
    if not columns:
        raise ValueError("the table has no columns left for features")
    numbers = []
    for name, column in columns.items():
        try:
            if column.dtype.kind in "Mmc":
                raise ValueError(f"it is {column.dtype}")
            numbers.append(column if column.dtype.kind in "biuf" else column.astype(np.float64))
        except (ValueError, TypeError) as fault:
            raise ValueError(f"the column {name!r} must hold numbers, or else be left out: {fault}") from None
    return np.column_stack(numbers).astype(np.result_type(np.float32, *{each.dtype for each in numbers}), copy=False)


def first_few(names: Sequence[Hashable]) -> str:
    return ", ".join(map(repr, names[:6])) + ", ..." * (len(names) > 6)
