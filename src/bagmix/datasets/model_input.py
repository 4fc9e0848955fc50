"""What a model takes, and how its training examples were read."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from bagmix.data.inputs import takes_bags
from bagmix.data.schema import Content, Schema
from bagmix.data.table_layout import TableLayout
from bagmix.datasets.dataset import Dataset
from bagmix.encoding.views import ViewUnion, file_readers
from bagmix.features.base import Features
from bagmix.features.named import named_features

_OF_BAGS = (Content.DESCRIPTORS, Content.BAGS)
_DESCRIPTIONS = {Content.COUNTS: "a corpus of word counts"}
_OF_FEATURES = {"descriptors": _OF_BAGS, "text": (Content.TEXTS,), "counts": (Content.COUNTS,)}


@dataclass(frozen=True)
class ModelInput:
    accepted: tuple[Content, ...] = tuple(Content)
    schema: Schema = field(default_factory=Schema)
    width: int | None = None  # the columns of a bag, or the words of a corpus
    reader: Features | None = None  # of pictures or descriptor files
    taker: str = "the model"  # for a message

    @classmethod
    def of_features(cls, features: str | None) -> Self:
        if features is None:
            return cls()
        taker = f'`features="{features}"`'
        if features in _OF_FEATURES:
            return cls(_OF_FEATURES[features], taker=taker)
        return cls((Content.PICTURES,), reader=named_features(features), taker=taker)

    @classmethod
    def of_dataset(cls, training: Dataset) -> Self:
        content = training.schema.content
        if content is None:
            return cls()
        has_columns = content in (Content.BAGS, Content.COUNTS)
        width = training[0].shape[1] if has_columns else None
        return cls(_OF_BAGS if content in _OF_BAGS else (content,), training.schema, width)

    @classmethod
    def of_model(cls, model: Any) -> Self:
        steps = list(model) if isinstance(model, Pipeline) else [model]
        first = steps[0]
        schema = getattr(model, "schema_", None) or getattr(first, "schema_", None) or Schema()
        if isinstance(first, ViewUnion):
            steps = list(getattr(first, "views_", first.views)[0][1])
        width = next((step.n_features_in_ for step in steps[:2] if hasattr(step, "n_features_in_")), None)
        reader = next(iter(file_readers(first)), None)
        if reader is not None and reader._takes_pictures():
            return cls((Content.PICTURES,), schema, None, reader)
        if reader is not None or takes_bags(first):
            if schema.table is None and hasattr(first, "feature_names_in_"):
                schema = replace(schema, table=TableLayout(features=list(map(str, first.feature_names_in_))))
            return cls(_OF_BAGS, schema, width, reader)
        if isinstance(first, CountVectorizer) and first.input == "content":
            return cls((Content.TEXTS,), schema)
        if hasattr(first, "__sklearn_tags__") and first.__sklearn_tags__().input_tags.sparse:
            return cls((Content.COUNTS,), replace(schema, n_words=width), width)
        raise ValueError(f"a model that starts with {type(first).__name__} takes neither files nor a corpus")

    def check(self, content: Content | None, subject: object) -> None:
        if content is not None and content not in self.accepted:
            takes = " or ".join(_DESCRIPTIONS.get(each, each) for each in self.accepted)
            raise ValueError(f"{subject}: {self.taker} takes {takes}, and not {_DESCRIPTIONS.get(content, content)}")
