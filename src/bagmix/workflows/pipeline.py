"""The pipeline that `recipe` builds."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from bagmix.classify.base import ScoringClassifier
from bagmix.classify.svm.heads import SVMRegressor, SVMTagger
from bagmix.data.inputs import rereadable
from bagmix.data.schema import Schema, schema_of
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.model_input import ModelInput
from bagmix.datasets.targets import as_numbers, as_tags, labels_and_headings, target_of_labels, target_of_model
from bagmix.topics.words import HasTopics
from bagmix.utils import fields
from bagmix.workflows.topic_fit import finds_topics_of_words, fit_topics


class Recipe(Pipeline):
    """A `Pipeline` that takes a `Dataset`, and remembers how its training examples were read."""

    schema_: Schema
    _fields: ClassVar = {"schema": fields.record(Schema).optional()}

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        seed_words: dict[str, list[str]] | None = None,
        transform_input: Any = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.seed_words = seed_words

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """As `Pipeline.fit`. Every step that takes `groups` gets them. A `Dataset` brings its labels and groups."""
        items, y, tags = self._examples(X, y)
        if finds_topics_of_words(self):
            fit_topics(self, items, self.seed_words)
        else:
            fit_with_groups(self, super().fit, items, y, _groups_of(X, groups), **params)
        if tags is not None:
            self[-1].classes_ = tags
        self._remember(schema_of(items))
        return self

    @available_if(lambda self: hasattr(self.steps[-1][1], "transform"))
    def fit_transform(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Any:
        """As `Pipeline.fit_transform`. `X` and `groups` are as for `fit`."""
        items, y, _ = self._examples(X, y)
        if finds_topics_of_words(self):
            return self.fit(items := rereadable(items)).transform(items)
        vectors = fit_with_groups(self, super().fit_transform, items, y, _groups_of(X, groups), **params)
        self._remember(schema_of(items))
        return vectors

    @available_if(lambda self: hasattr(self.steps[-1][1], "score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """As `Pipeline.score`. If `X` is a `Dataset`, `y` is by default its labels."""
        items, y, _ = self._examples(X, y, getattr(self, "classes_", None))
        return super().score(items, y, sample_weight, **params)

    def __getitem__(self, place: Any) -> Any:
        part = super().__getitem__(place)
        if isinstance(place, slice) and not place.start and hasattr(self, "schema_"):
            part.schema_ = self.schema_
        return part

    def _examples(self, X: Any, y: Any, known_tags: np.ndarray | None = None) -> tuple[Any, Any, np.ndarray | None]:
        """The items, their labels as the last step takes them, and the names of any tags."""
        if (schema := schema_of(X)) is not None and schema.content is not None:
            ModelInput.of_model(self).check(schema.content, "give these examples to `recipe` as `data`")
        items, head = X.items if isinstance(X, Dataset) else X, self[-1]
        if isinstance(X, Dataset) and y is None and target_of_model(head) is not None:
            if target_of_model(head) == "number":
                return items, X._numbers(), None
            if isinstance(head, SVMTagger):
                return items, *X._tags(known_tags)
            y = X._required_labels()
            if X._stated_target == "classes":
                return items, y, None
        if y is None or not isinstance(head, SVMRegressor | SVMTagger | ScoringClassifier):
            return items, y, None
        labels, headings = labels_and_headings(y)
        names = [f"y[{place}]" for place in range(len(labels))]
        if isinstance(head, SVMRegressor):
            return items, as_numbers(labels, names), None
        if isinstance(head, SVMTagger):
            return items, *as_tags(labels, headings, names, known_tags)
        if isinstance(X, Dataset) or labels.dtype.kind in "biuf":
            _check_are_classes(labels)
        return items, y, None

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


def fit_with_groups(pipeline: Pipeline, fit: Callable[..., Any], items: Any, y: Any, groups: Any, **params: Any) -> Any:
    """Calls one of the pipeline's ways to fit, with the groups for each step that takes them."""
    takers = [name for name, step in pipeline.steps if groups is not None and has_fit_parameter(step, "groups")]
    # Metadata routing would refuse parameters that are addressed to steps.
    with config_context(enable_metadata_routing=False if takers else None):
        return fit(items, y, **{f"{name}__groups": groups for name in takers} | params)


def _groups_of(X: Any, groups: Any) -> Any:
    return X.groups if groups is None and isinstance(X, Dataset) else groups


def _check_are_classes(labels: np.ndarray) -> None:
    if (target := target_of_labels(labels)) == "classes":
        return
    kind = "continuous values" if target == "number" else "several columns"
    doubt = f'this model predicts classes, and the labels are {kind}; give `target="{target}"` to `recipe`'
    if labels.dtype.kind in "biuf":
        raise ValueError(doubt)
    warnings.warn(doubt, stacklevel=4)  # any text can name a class
