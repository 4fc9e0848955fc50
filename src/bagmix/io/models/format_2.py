"""Reading formats 1 and 2, which kept what they knew of the training input in notes beside the model.

The notes' names are those that bagmix 0.2 wrote, and must never change.
"""

from typing import Any

from sklearn.pipeline import Pipeline

from bagmix.data.schema import Schema
from bagmix.io.models.objects import class_named
from bagmix.topics.words import HasTopics
from bagmix.utils import fields


def with_notes_as_schema(model: Any, manifest: dict[str, Any]) -> object:
    key_column, is_first_format = manifest.get("key_column"), manifest["format_version"] == 1
    layout = {"key_column": key_column, "features": manifest.get("feature_columns")}
    noted = {
        "table": layout if any(layout.values()) else None,
        "first_word_id": manifest.get("svmlight_first_id"),
        "ids_are_columns": is_first_format,
    }
    if noted == {"table": None, "first_word_id": None, "ids_are_columns": False}:
        return model
    if isinstance(model, Pipeline):
        model.__class__ = class_named("Recipe")
    elif not isinstance(model, HasTopics) or not hasattr(model, "n_features_in_"):  # it takes no corpus
        return model
    with fields.naming("the note"):
        model.schema_ = fields.record(Schema).load({"encoding": "utf-8", **noted}, {})
    return model
