"""From the arguments of `train` and `evaluate` to checked examples and a fitted pipeline."""

import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from bagmix.cli.examples import Examples, Reader, features_for, find_examples, usable
from bagmix.cli.options import flag
from bagmix.cli.running import Skipped, cache_folder
from bagmix.data.slicing import Items
from bagmix.io.corpus import is_corpus_file
from bagmix.io.text_lines import read_lines
from bagmix.recipes.sizes import require_room
from bagmix.recipes.table import DEFAULT_METHOD, checked_method, recipe
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed


@dataclass
class Plan:
    method: str
    options: dict[str, object]
    cache: Path | None
    n_words: int | None
    classifies: bool
    reader: Reader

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
        method = method or ("css-lda" if is_corpus_file(data) else DEFAULT_METHOD)
        chosen = checked_method(method, options, flag)
        classifies = chosen.classifies
        data.stat()  # so that a missing path is not taken for the wrong kind of input
        if is_corpus_file(data):
            if data.suffix.lower() in (".csv", ".tsv", ".zip", ".bagmix"):
                raise ValueError(f"{data}: give a folder or a corpus here; a table of labels goes with --labels")
            if not chosen.takes_corpus:
                raise ValueError(
                    f"{data}: the method {method} takes a folder of pictures or descriptor files; "
                    "a corpus needs a method of counts, such as css-lda or lda"
                )
            for option in ("components", "max_side"):
                if options[option] is not None:
                    raise ValueError(f"{data}: a corpus has its words already, so {flag(option)} does not apply")
        if vocabulary is not None and not is_corpus_file(data):
            raise ValueError(f"--vocabulary is for a corpus, and {data} is not one")
        n_words = len(read_lines(vocabulary, reader.encoding)) if vocabulary else None
        if n_words == 0:
            raise ValueError(f"{vocabulary}: the vocabulary is empty")
        return cls(method, options, cache_folder(cache), n_words, classifies, reader)

    def examples(
        self, data: Path, labels: Path | None, skipped: Skipped, *, one_class_will_do: bool = False
    ) -> Examples:
        """The usable examples. The first call also chooses the features, so that test examples get the same ones."""
        found = find_examples(
            data,
            labels,
            self.reader,
            labelled=self.classifies,
            n_words=self.n_words,
            one_class_will_do=one_class_will_do,
        )
        asked = cast("str | None", self.options["features"])
        self.options = {**self.options, "features": features_for(found, asked)}
        examples = usable(found, self.pipeline()[0], skipped, named=found.names if labels else ())
        if self.classifies and not one_class_will_do and examples.n_classes < 2:
            raise ValueError(f"{labels or data}: training needs usable examples of at least two classes")
        if examples.is_corpus and not one_class_will_do and not examples.items.nnz:
            raise ValueError(f"{data}: this corpus has no words")
        return examples

    def pipeline_for(self, examples: Examples) -> Pipeline:
        """With defaults that suit these training examples, and refused if it cannot fit in memory."""
        pipeline = self.pipeline(examples.items)
        require_room(pipeline, examples.items, examples.n_classes)
        return pipeline

    def pipeline(self, items: Items = None) -> Pipeline:
        return recipe(self.method, data=items, cache=self.cache, **self.options)


def fit_in_steps(pipeline: Pipeline, examples: Examples) -> Pipeline:
    """As `pipeline.fit`, but a step that a killed run finished is not fitted again."""
    items = examples.items
    steps: list[tuple[str, BaseEstimator]] = []
    for name, step in pipeline.steps:
        if steps:
            with checkpoint_scope(f"transform-{steps[-1][0]}"):
                items = steps[-1][1].transform(items)
        fitted = step if name == "features" else checkpointed(f"fit-{name}", partial(step.fit, items, examples.labels))
        steps.append((name, fitted))
    return Pipeline(steps)


def with_more_examples(pipeline: Pipeline, examples: Examples) -> Pipeline:
    bags = pipeline[:-1].transform(examples.items)
    labels = examples.labels
    assert labels is not None
    if pipeline.classes_.dtype.kind in "iu" and all(label.removeprefix("-").isdecimal() for label in labels):
        labels = labels.astype(int)  # a model fitted in Python may have integer classes, but folder names are text
    return Pipeline([*pipeline.steps[:-1], (pipeline.steps[-1][0], copy.copy(pipeline[-1]).partial_fit(bags, labels))])
