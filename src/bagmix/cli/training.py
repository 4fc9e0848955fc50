"""From the arguments of `train` and `evaluate` to checked examples and a fitted pipeline."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from bagmix.cli.checking import features_for, usable
from bagmix.cli.examples import Examples, Kind
from bagmix.cli.options import flag
from bagmix.cli.reading import Reader, Skipped
from bagmix.data.slicing import Items
from bagmix.encoding.small_bags import SmallBagKernels
from bagmix.encoding.views import chosen_weights, left_out_views
from bagmix.io.text_lines import numbered_lines, read_lines
from bagmix.plots.topic_sets import topic_step, topic_titles
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.topics.words import HasTopics
from bagmix.workflows.recipes.sizes import require_room
from bagmix.workflows.recipes.table import DEFAULT_METHOD, checked_method, recipe

# A table's bags are often of a few rows each, which is too little for the adapted models.
_DEFAULT_METHODS = {Kind.FILES: DEFAULT_METHOD, Kind.BAGS: "fisher-svm", Kind.COUNTS: "css-lda", Kind.TEXTS: "css-lda"}


@dataclass
class Plan:
    method: str
    options: dict[str, object]
    cache: Path | None
    words: list[str] | None  # those of --vocabulary
    classifies: bool
    reader: Reader
    kind: Kind

    @classmethod
    def of(
        cls,
        data: Path,
        method: str | None,
        options: dict[str, object],
        cache: Path | None,
        vocabulary: Path | None,
        reader: Reader,
    ) -> "Plan":
        kind = reader.kind_of(data, options["features"])
        chosen = checked_method(method := method or _DEFAULT_METHODS[kind], options, flag)
        if kind in (Kind.COUNTS, Kind.TEXTS):
            if not chosen.takes_corpus:
                raise ValueError(
                    f"{data}: the method {method} takes a folder of pictures or descriptor files; "
                    f"{kind.value} needs a method of counts, such as css-lda or lda"
                )
            for option in ("components", "max_side"):
                if options[option] is not None:
                    raise ValueError(f"{data}: {kind.value} has its words already, so {flag(option)} does not apply")
        for option in ("min_df", "max_df", "stop_words"):
            if options[option] is not None and kind is not Kind.TEXTS:
                raise ValueError(f"{flag(option)} is for text, and {data} is {kind.value}")
        if options["stop_words"] not in (None, "english", "none"):
            if not (file := Path(str(options["stop_words"]))).exists():
                raise ValueError(f"--stop-words must be english, none or a file of words, and there is no file {file}")
            options = {
                **options,
                "stop_words": " ".join(text for _, text in numbered_lines(file, reader.encoding)).split(),
            }
        if vocabulary is not None and kind is not Kind.COUNTS:
            raise ValueError(f"--vocabulary is for a corpus, and {data} is not one")
        words = read_lines(vocabulary, reader.encoding) if vocabulary else None
        if words == []:
            raise ValueError(f"{vocabulary}: the vocabulary is empty")
        return cls(method, options, cache, words, chosen.classifies, reader, kind)

    @property
    def n_words(self) -> int | None:
        return None if self.words is None else len(self.words)

    def examples(
        self, data: Path, labels: Path | None, skipped: Skipped, *, one_class_will_do: bool = False
    ) -> Examples:
        """The usable examples. The first call also chooses the features, so that test examples get the same ones."""
        found = self.reader.examples(
            data,
            self.reader.kind_of(data, self.options["features"]) if one_class_will_do else self.kind,
            labels,
            skipped,
            labelled=self.classifies,
            n_words=self.n_words,
            one_class_will_do=one_class_will_do,
        )
        asked = cast("str | None", self.options["features"])
        self.options = {**self.options, "features": features_for(found, asked)}
        examples = usable(found, self.pipeline()[0], skipped, named=found.names if labels else ())
        if self.classifies and not one_class_will_do and examples.n_classes < 2:
            raise ValueError(f"{labels or data}: training needs usable examples of at least two classes")
        if examples.kind is Kind.COUNTS and not one_class_will_do and not examples.items.nnz:
            raise ValueError(f"{data}: this corpus has no words")
        return examples

    def pipeline_for(self, examples: Examples) -> Pipeline:
        """With defaults that suit these training examples, and refused if it cannot fit in memory."""
        pipeline = self.pipeline(examples.items)
        require_room(pipeline, examples.items, examples.n_classes)
        return pipeline

    def pipeline(self, items: Items = None) -> Pipeline:
        return recipe(self.method, data=items, cache=self.cache, **self.options)


def fit_in_steps(pipeline: Pipeline, examples: Examples, words: list[str] | None) -> Pipeline:
    """As `pipeline.fit`, but a step that a killed run finished is not fitted again. Topics are given their words."""
    items = examples.items
    steps: list[tuple[str, BaseEstimator]] = []
    for number, (name, step) in enumerate(pipeline.steps, 1):
        if isinstance(step, CountVectorizer):
            items, words = step.fit_transform(items), step.get_feature_names_out().tolist()
        else:
            fit = partial(step.fit, items, examples.labels)
            # A checkpoint would not keep the cache's folder, and the pictures' scale is quick to measure again.
            step = fit() if name == "features" else checkpointed(f"fit-{name}", fit)
            if words is not None and isinstance(step, HasTopics):
                vars(step)["vocabulary_"] = np.array(words, object)
            if number < len(pipeline):
                with checkpoint_scope(f"transform-{name}"):
                    items = step.transform(items)
        steps.append((name, step))
    return Pipeline(steps)


def choices_made(model: Pipeline) -> Iterator[str]:
    """What `best` found in the training data."""
    for view in left_out_views(model[0]):
        yield f"The pictures give the view {view} too little to learn from, so the model does without it"
    if shares := chosen_weights(model[0]):
        parts = (f"{name} {share:.0%}" for name, share in shares.items())
        yield f"Cross-validation weighed the views: {', '.join(parts)}"
    if any(isinstance(step, SmallBagKernels) for step in model):
        yield "The bags are small, so they are compared by Fisher vectors, by their extremes, and row by row"


def topic_lines(pipeline: Pipeline) -> Iterator[str]:
    """A line for each topic, if the model has topics and knows their words."""
    if (place := topic_step(pipeline)) is not None and (step := pipeline[place])._known_words() is not None:
        for title, words in zip(topic_titles(step._topic_model()), _flat(step.top_words()), strict=True):
            yield f"{title}: {' '.join(words)}\n"


def _flat(tops: list) -> list[list[str]]:
    return [topic for own in tops for topic in own] if isinstance(tops[0][0], list) else tops


def with_more_examples(pipeline: Pipeline, examples: Examples) -> Pipeline:
    bags = pipeline[:-1].transform(examples.items)
    labels = examples.labels
    assert labels is not None
    if pipeline.classes_.dtype.kind in "iu" and all(label.removeprefix("-").isdecimal() for label in labels):
        labels = labels.astype(int)  # a model fitted in Python may have integer classes, but folder names are text
    name, classifier = pipeline.steps[-1]
    with checkpoint_scope(f"fit-{name}"):
        extended = copy.copy(classifier).partial_fit(bags, labels)
    return Pipeline([*pipeline.steps[:-1], (name, extended)])
