"""Applying a fitted model to a data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bagmix.data.inputs import takes_bags
from bagmix.data.slicing import Items, chunks
from bagmix.datasets.model_input import ModelInput
from bagmix.datasets.targets import labels_and_headings, target_of_model
from bagmix.encoding.views import file_readers
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.io.models.file import load
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.plots.topic_sets import RELEVANCE, words_before
from bagmix.topics.lda import LDA
from bagmix.utils.errors import UnreadableFile
from bagmix.workflows.clustering import is_clustering
from bagmix.workflows.pipeline import Recipe

_CHUNK = 2048
_WORDS_OF_A_TOPIC = 5


def load_pipeline(path: Path, cache: Path | None = None) -> Pipeline:
    """A saved model, as a pipeline that takes a data set's items."""
    return as_pipeline(load(path), path, cache)


def as_pipeline(saved: Any, path: Path, cache: Path | None) -> Pipeline:
    if is_clustering(saved):
        raise UnreadableFile(path, "this model holds a table's clusters, and only bagmix predict applies it")
    pipeline = for_files(saved)
    try:
        ModelInput.of_model(pipeline)
    except ValueError as fault:
        raise UnreadableFile(path, str(fault)) from None
    if cache is not None:
        caching = [reader for reader in file_readers(pipeline[0]) if "cache" in reader.get_params()]
        if not caching:
            raise ValueError(f"{path}: this model computes no descriptors, so it does not use `cache`")
        for reader in caching:
            reader.set_params(cache=cache)
    return pipeline


def for_files(model: Any) -> Pipeline:
    """The model as a pipeline. One that takes bags then takes descriptor files too."""
    pipeline = model if isinstance(model, Pipeline) else Recipe([("model", model)])
    if not takes_bags(pipeline[0]):
        return pipeline
    extended = Recipe([("descriptor_files", DescriptorFiles()), *pipeline.steps])
    extended.schema_ = ModelInput.of_model(pipeline).schema
    return extended


def encoder_of(pipeline: Pipeline) -> Pipeline:
    if isinstance(pipeline[-1], GaussianMixture):
        raise ValueError("this model makes no vectors, but bagmix predict gives each input's score under it")
    if not hasattr(pipeline, "classes_") and (hasattr(pipeline, "transform") or target_of_model(pipeline) is None):
        return pipeline
    if len(pipeline) == 1 or takes_bags(pipeline[-1]):
        raise ValueError("this model makes no vectors before it classifies; try the method fisher, or lda")
    return pipeline[:-1]


def headings_of(pipeline: Pipeline) -> list[str]:
    """Of the rows that `answers` gives."""
    if isinstance(pipeline[-1], GaussianMixture):
        return ["score"]
    if target_of_model(pipeline) == "number":
        return ["value"]
    if isinstance(pipeline[-1], LDA):
        return ["topic", "words", "share"]
    if not hasattr(pipeline, "classes_"):
        raise ValueError("this model has no classifier; use bagmix encode")
    return ["label", "confidence"]


def answers(pipeline: Pipeline, items: Items) -> Iterator[tuple[object, ...]]:
    if isinstance(pipeline[-1], GaussianMixture):
        return ((_figure(score),) for score in pipeline[-1].score_bags(pipeline[:-1].transform(items)))
    if isinstance(pipeline[-1], LDA):
        return _main_topics(pipeline, items)
    if target_of_model(pipeline) == "number":
        return ((";".join(f"{value:.7g}" for value in np.ravel(row)),) for row in estimate(pipeline, items))
    if target_of_model(pipeline) == "tags":
        return (_tag_cells(pipeline, *row) for row in tag(pipeline, items))
    return ((label, _figure(confidence)) for label, confidence in classify(pipeline, items))


def classify(model: Pipeline, items: Items) -> Iterator[tuple[object, float]]:
    """Each item's label and confidence, which is NaN if the model gives no probabilities."""
    for chunk in chunks(items, _CHUNK):
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(chunk)
            labels = model.classes_[probabilities.argmax(axis=1)]
            yield from zip(labels.tolist(), probabilities.max(axis=1).tolist(), strict=True)
        else:
            yield from ((label, np.nan) for label in model.predict(chunk).tolist())


def estimate(model: Pipeline, items: Items) -> Iterator[float]:
    for chunk in chunks(items, _CHUNK):
        yield from model.predict(chunk)


def tag(model: Pipeline, items: Items) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each item's row of indicators, and each tag's probability; failing that its margin, or else NaN."""
    head = model[-1]
    strength = getattr(head, "predict_proba", None) or getattr(head, "decision_function", None)
    for chunk in chunks(items, _CHUNK):
        vectors = model[:-1].transform(chunk) if len(model) > 1 else chunk
        given = labels_and_headings(head.predict(vectors))[0]
        strengths = np.full(given.shape, np.nan) if strength is None else strength(vectors)
        if isinstance(strengths, list):  # scikit-learn's trees and neighbours give a two-column matrix for each tag
            strengths = np.column_stack([each[:, -1] for each in strengths])
        yield from zip(given, strengths, strict=True)


def _main_topics(model: Pipeline, items: Items) -> Iterator[tuple[object, ...]]:
    """A topic is given by its name, or else its number. A text with none of the model's words has none."""
    lda = model[-1]
    words = lda.top_words(_WORDS_OF_A_TOPIC, words_before(model, len(model) - 1), relevance=RELEVANCE)
    names = [name or number for number, name in enumerate(getattr(lda, "topic_names_", [""] * len(words)), 1)]
    for chunk in chunks(items, _CHUNK):
        counts = model[:-1].transform(chunk) if len(model) > 1 else chunk
        for shares, length in zip(np.asarray(lda.transform(counts)), np.ravel(counts.sum(axis=1)), strict=True):
            main = shares.argmax()
            yield (names[main], " ".join(map(str, words[main])), _figure(shares[main])) if length else ("", "", "")


def _tag_cells(model: Pipeline, given: np.ndarray, strengths: np.ndarray) -> tuple[str, str]:
    """The confidence is that of the least sure decision, whether to give a tag or to withhold it."""
    confidence = np.where(given, strengths, 1 - strengths).min() if hasattr(model, "predict_proba") else np.nan
    return ";".join(map(str, model.classes_[given > 0])), _figure(confidence)


def _figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.4f}"
