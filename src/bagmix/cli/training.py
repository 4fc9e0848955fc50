"""From the arguments of `train` and `evaluate` to checked examples and a fitted pipeline."""

import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from bagmix.cli.options import flag
from bagmix.cli.running import Skipped, cache_folder
from bagmix.examples import Examples, features_for, find_examples, usable
from bagmix.io.corpus import is_corpus_file, read_lines
from bagmix.recipes.table import DEFAULT_METHOD, checked_method, recipe
from bagmix.runtime.journal import remembered


@dataclass
class Plan:
    method: str
    options: dict[str, Any]
    cache: Path | None
    n_words: int | None
    classifies: bool

    @classmethod
    def of(
        cls, data: Path, method: str | None, options: dict[str, Any], cache: Path | None, vocabulary: Path | None
    ) -> "Plan":
        method = method or ("css-lda" if is_corpus_file(data) else DEFAULT_METHOD)
        classifies = checked_method(method, options, flag).classifies
        if vocabulary is not None and not is_corpus_file(data):
            raise ValueError(f"--vocabulary is for a corpus, and {data} is not one")
        return cls(
            method, options, cache_folder(cache), len(read_lines(vocabulary)) if vocabulary else None, classifies
        )

    def examples(
        self, data: Path, labels: Path | None, skipped: Skipped, *, one_class_will_do: bool = False
    ) -> Examples:
        """The first call settles the features."""
        found = find_examples(
            data, labels, labelled=self.classifies, n_words=self.n_words, one_class_will_do=one_class_will_do
        )
        self.options = {**self.options, "features": features_for(found, self.options["features"])}
        return usable(found, self.pipeline()[0], skipped, named=found.names if labels else ())

    def pipeline(self, items: Any = None) -> Pipeline:
        return recipe(self.method, data=items, cache=self.cache, **self.options)


def fit_in_steps(pipeline: Pipeline, examples: Examples) -> Pipeline:
    """As `pipeline.fit`, but a step that a killed run finished is not fitted again."""
    items = examples.items
    steps: list[tuple[str, Any]] = []
    for name, step in pipeline.steps:
        if steps:
            items = steps[-1][1].transform(items)
        fitted = step if name == "features" else remembered(partial(step.fit, items, examples.labels))
        steps.append((name, fitted))
    return Pipeline(steps)


def with_more_examples(pipeline: Pipeline, examples: Examples) -> Pipeline:
    bags = pipeline[:-1].transform(examples.items)
    labels = examples.labels
    assert labels is not None
    if pipeline.classes_.dtype.kind in "iu" and all(label.removeprefix("-").isdecimal() for label in labels):
        labels = labels.astype(int)  # a model from Python may have numbers, which folders can only spell
    return Pipeline([*pipeline.steps[:-1], (pipeline.steps[-1][0], copy.copy(pipeline[-1]).partial_fit(bags, labels))])
