"""The pipeline that `recipe` builds."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from bagmix.data.schema import Schema, schema_of
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.model_input import ModelInput
from bagmix.topics.words import HasTopics
from bagmix.utils import fields


class Recipe(Pipeline):
    """A `Pipeline` that takes a `Dataset`, and remembers how its training examples were read."""

    schema_: Schema
    _fields: ClassVar = {"schema": fields.record(Schema).optional()}

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """As `Pipeline.fit`. If `X` is a `Dataset`, `y` is by default its labels."""
        items, y = self._examples(X, y)
        super().fit(items, y, **params)
        self._remember(schema_of(items))
        return self

    @available_if(lambda self: hasattr(self.steps[-1][1], "transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """As `Pipeline.fit_transform`. `X` may be a `Dataset`."""
        items, y = self._examples(X, y)
        vectors = super().fit_transform(items, y, **params)
        self._remember(schema_of(items))
        return vectors

    @available_if(lambda self: hasattr(self.steps[-1][1], "score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """As `Pipeline.score`. If `X` is a `Dataset`, `y` is by default its labels."""
        return super().score(*self._examples(X, y), sample_weight, **params)

    def __getitem__(self, place: Any) -> Any:
        part = super().__getitem__(place)
        if isinstance(place, slice) and not place.start and hasattr(self, "schema_"):
            part.schema_ = self.schema_
        return part

    def _examples(self, X: Any, y: Any) -> tuple[Any, Any]:
        if (schema := schema_of(X)) is not None and schema.content is not None:
            ModelInput.of_model(self).check(schema.content, "give these examples to `recipe` as `data`")
        if not isinstance(X, Dataset):
            return X, y
        return X.items, X._required_labels() if y is None and is_classifier(self) else y

    def _remember(self, schema: Schema | None) -> None:
        self.__dict__.pop("schema_", None)
        if schema is not None:
            self.schema_ = schema
        words = None if schema is None else schema.vocabulary
        for step in self:
            if isinstance(step, CountVectorizer):
                words = step.get_feature_names_out()
            elif isinstance(step, HasTopics) and words is not None:
                vars(step)["vocabulary_"] = np.array(words, object)
