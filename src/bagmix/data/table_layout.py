"""The part of a schema that says what a table's columns are for."""

from dataclasses import dataclass
from typing import ClassVar

from bagmix.utils import fields

_COLUMN = fields.satisfying(lambda value: isinstance(value, str), "a heading, or a number as text")


@dataclass(frozen=True)
class TableLayout:
    key_column: str | None = None  # of the texts, or of the bags' names. None if each file is one bag
    label_column: str | None = None
    id_column: str | None = None
    features: list[str] | None = None
    decimal_mark: str | None = None
    group_column: str | None = None
    n_columns: int | None = None  # if they had no names, and so are remembered by their places

    _fields: ClassVar = {
        "key_column": _COLUMN.at("key_column").optional(),
        "label_column": _COLUMN.at("label_column").optional(),
        "id_column": _COLUMN.at("id_column").optional(),
        "features": fields.list_of(_COLUMN, "features").at("features").optional(),
        "decimal_mark": fields.choice(".", ",").at("decimal_mark").optional(),
        "group_column": _COLUMN.at("group_column").optional(),
        "n_columns": fields.count(1).at("n_columns").optional(),
    }
