"""From a data set to a fitted model, and what there is to say of it."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bagmix.classify.bayes.adapted import AdaptedGMMClassifier
from bagmix.data.schema import Content
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.digests import digests_of
from bagmix.datasets.targets import target_of_model
from bagmix.encoding.views import left_out_views
from bagmix.features.cache import file_digest
from bagmix.io.models.checkpoint import digest_of
from bagmix.plots.topic_sets import RELEVANCE, topic_step, topic_titles
from bagmix.text.vectorizer import TextVectorizer
from bagmix.workflows.recipes.sizes import require_room
from bagmix.workflows.recipes.table import recipe


def planned(method: str, dataset: Dataset, **options: Any) -> Pipeline:
    """The method's unfitted pipeline. Whatever would stop its fit late is refused now."""
    pipeline = recipe(method, data=dataset, **options)
    if dataset.schema.content is Content.COUNTS and not dataset.items.nnz:
        raise ValueError("this corpus has no words")
    n_classes = 0
    if (target := target_of_model(pipeline)) is not None:
        if dataset.labels is None:
            unlabelled = "lda" if dataset.schema.content in (Content.TEXTS, Content.COUNTS) else "fisher"
            raise ValueError(
                f'{method} needs labels, though `method="{unlabelled}"` does not. {dataset._why_unlabelled}'
            )
        n_classes = _n_outputs(dataset, target)
    require_room(pipeline, dataset.items, n_classes)
    return pipeline


def _n_outputs(dataset: Dataset, target: str) -> int:
    """Refuses labels that leave nothing to learn."""
    if target == "classes":
        if (n_classes := len(np.unique(dataset.labels))) < 2:
            raise ValueError(f"training needs usable examples of at least two classes, and has {dataset._headline()}")
        return n_classes
    values = dataset._numbers()[:, None] if target == "number" else dataset._tags()[0]
    if (values == values[0]).all():
        raise ValueError(f"every example has the same {target}, so there is nothing to learn")
    return values.shape[1]


def check_extendable(pipeline: Pipeline) -> None:
    if not isinstance(pipeline[-1], AdaptedGMMClassifier):
        raise ValueError('examples can be added only to a model of `method="agmm"` or `method="agmm-sp"`')


def with_more_examples(pipeline: Pipeline, dataset: Dataset) -> Pipeline:
    labels = dataset._required_labels()
    if pipeline.classes_.dtype.kind in "iu" and all(label.removeprefix("-").isdecimal() for label in labels):
        labels = labels.astype(int)  # a model fitted in Python may have integer classes, but folder names are text
    name, classifier = pipeline.steps[-1]
    extended = copy.copy(pipeline)
    bags = pipeline[:-1].transform(dataset.items)
    extended.steps = [*pipeline.steps[:-1], (name, copy.copy(classifier).partial_fit(bags, labels))]
    return extended


def identity_of(dataset: Dataset) -> str:
    """Changes with anything in the data set that a result could depend on."""
    if dataset.schema.content is Content.DESCRIPTORS:  # their positions count too
        contents: list[Any] = [file_digest(Path(item)) for item in dataset.items]
    else:
        contents = digests_of(dataset)
    columns = [None if column is None else column.tolist() for column in (dataset.labels, dataset.groups)]
    return digest_of(contents, columns, getattr(dataset.items, "shape", None))


def choices_made(model: Pipeline) -> Iterator[str]:
    """What the steps found in the training data."""
    if isinstance(model[0], TextVectorizer) and model[0]._report:
        yield model[0]._report
    for view in left_out_views(model[0]):
        yield f"The pictures give the view {view} too little to learn from, so the model does without it"
    if shares := getattr(model[0], "shares_", None):
        parts = (f"{name} {share:.0%}" for name, share in sorted(shares.items(), key=lambda pair: -pair[1]))
        yield f"Cross-validation weighed the summaries: {', '.join(parts)}"


def what_it_predicts(model: Pipeline) -> str:
    """The end of a sentence about the model."""
    target = target_of_model(model)
    if target == "number":
        return ", which predicts a number"
    return "" if target is None else f", which has {len(model.classes_)} {target}"


def topic_lines(pipeline: Pipeline) -> Iterator[str]:
    """A line for each topic, if the model has topics and knows their words."""
    place = topic_step(pipeline)
    if place is None or pipeline[place]._known_words() is None:
        return
    tops = np.array(pipeline[place].top_words(relevance=RELEVANCE), object)
    for title, words in zip(
        topic_titles(pipeline[place]._topic_model()), tops.reshape(-1, tops.shape[-1]), strict=True
    ):
        yield f"{title}: {' '.join(words)}\n"
