"""What a page says of a model's topics."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from bagmix.classify.topics.flat import FlatClassifier, TopicSupervisedLDA
from bagmix.data.source import Source
from bagmix.topics.flat import flat_model
from bagmix.topics.inference import posterior_of, proportions, sweeps_of, topics_of
from bagmix.topics.kernels import Sweeps
from bagmix.topics.words import HasTopics, coherence, most_probable, relevances
from bagmix.utils.typing import Counts, Floats, Integers

_TOP_WORDS = 10
_TYPICAL = 2
RELEVANCE = 0.6  # at which Sievert and Shirley's readers named topics best


@dataclass
class TopicSet:
    """Some topics, as some documents use them."""

    topics: Floats
    flat: Floats  # the documents' own distribution of words
    shares: Floats  # of the documents' words
    tops: Integers  # each topic's most relevant words
    coherence: Floats
    typical: Integers  # each topic's most typical documents

    @classmethod
    def of(cls, model: Any, counts: Counts, number: int = 0) -> Self:
        """`number` chooses a class of css-LDA."""
        is_flat = isinstance(model, FlatClassifier)
        alpha = 1.0 if is_flat else np.atleast_2d(model.alpha_).mean(axis=0)  # cLDA has one for each class
        sweeps = Sweeps(100, 1e-4) if is_flat else sweeps_of(model)
        used = posterior_of(counts, topics_of(model)[number], alpha, sweeps).topic_counts
        # A very short document can be all of one topic by chance, so each counts as a little longer than it is.
        lengths = used.sum(axis=1, keepdims=True)
        typical = _typical_documents(counts, used / (lengths + np.median(lengths) / 2 + 1e-9))
        topics = np.asarray(model.components_).reshape(-1, *np.shape(model.components_)[-2:])[number]
        tops = most_probable(relevances(topics, RELEVANCE, used.sum(axis=0)), _TOP_WORDS)
        scores = coherence(tops, Source.of(counts)) if tops.shape[1] > 1 else np.zeros(len(tops))
        flat = flat_model(counts, np.min(model.smoothing))
        return cls(topics, flat, proportions(used.sum(axis=0)), tops, scores, typical)


def topic_step(pipeline: Pipeline) -> int | None:
    """The place of the step that has topics."""
    return next((place for place, step in enumerate(pipeline) if isinstance(step, HasTopics)), None)


def words_before(pipeline: Pipeline, place: int) -> Any:
    """The vocabulary of the step that has topics. A pipeline that is no recipe keeps it in the vectorizer."""
    if place and isinstance(pipeline[place - 1], CountVectorizer):
        return pipeline[place - 1].get_feature_names_out()
    return pipeline[place]._known_words()


def topic_titles(model: Any) -> list[str]:
    """For css-LDA, one class's after another's."""
    numbers = range(1, np.shape(model.components_)[-2] + 1)
    if np.ndim(model.components_) == 3:
        return [f"{label}, topic {number}" for label in model.classes_ for number in numbers]
    if isinstance(model, FlatClassifier | TopicSupervisedLDA) or getattr(model, "topics", None) == "classes":
        return [f"Topic {number} ({label})" for number, label in zip(numbers, model.classes_, strict=True)]
    names = getattr(model, "topic_names_", [""] * len(numbers))
    return [f"Topic {number}" + f" ({name})" * bool(name) for number, name in zip(numbers, names, strict=True)]


def _typical_documents(counts: Counts, typicality: Floats) -> Integers:
    """For each topic, the first few that differ in their words, so that a text and its copy are not both shown."""
    rows = (counts.indices[start:end].tobytes() for start, end in pairwise(counts.indptr))
    firsts: dict[bytes, int] = {}
    for place, words in enumerate(rows):
        firsts.setdefault(words, place)
    distinct = np.array(list(firsts.values()))
    return distinct[np.argsort(-typicality[distinct], axis=0, kind="stable")[:_TYPICAL].T]
