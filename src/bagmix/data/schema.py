"""How some examples were read. A model keeps that of its training examples, and reads new ones by it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from bagmix.data.table_layout import TableLayout
from bagmix.utils import fields


class Content(StrEnum):
    """What an example is. The values are in model files."""

    PICTURES = "pictures"
    DESCRIPTORS = "descriptor files"
    BAGS = "tables of bags"
    TEXTS = "texts"
    COUNTS = "word counts"
    ROWS = "rows of a table"


@dataclass(frozen=True)
class Schema:
    content: Content | None = None
    encoding: str = "utf-8"
    table: TableLayout | None = None
    first_word_id: int | None = None  # whether an svmlight file counted its words from 0 or from 1
    ids_are_columns: bool = False  # whatever an svmlight file's header says, as models of format 1 were trained
    # A model has these two in its steps, so they are not saved.
    vocabulary: list[str] | None = None
    n_words: int | None = None  # if a vocabulary or a corpus's header fixes it

    _fields: ClassVar = {
        "content": fields.Field(lambda value, _: Content(value), str).at("content").optional(),
        "encoding": fields.satisfying(lambda name: not "".encode(name).decode(name), "an encoding").at("encoding"),
        "table": fields.record(TableLayout).at("table").optional(),
        "first_word_id": fields.count(0, 1).at("first_word_id").optional(),
        "ids_are_columns": fields.flag().at("ids_are_columns"),
    }


class _Items(list[Any]):
    """A list that can have attributes."""


def with_schema(items: Any, schema: Schema) -> Any:
    """The items carry their schema to `fit`, so that they need not be passed as a `Dataset`."""
    items = _Items(items) if isinstance(items, list) else items
    items.schema = schema
    return items


def schema_of(items: object) -> Schema | None:
    schema = getattr(items, "schema", None)
    return schema if isinstance(schema, Schema) else None
