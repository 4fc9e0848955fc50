"""The fit of a pipeline that ends in LDA: to passages of its texts, and from the seeds of its named topics."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bagmix.data.schema import schema_of
from bagmix.text.stop_lists import as_words
from bagmix.text.vectorizer import TextVectorizer
from bagmix.topics.lda import LDA
from bagmix.topics.priors import seeded_smoothing


def finds_topics_of_words(pipeline: Pipeline) -> bool:
    """Whether it is LDA, on counts or after a `TextVectorizer`."""
    *before, last = (step for _, step in pipeline.steps)
    return isinstance(last, LDA) and len(before) < 2 and all(isinstance(step, TextVectorizer) for step in before)


def fit_topics(pipeline: Pipeline, items: Any, seeds: Mapping[str, Sequence[str]] | None) -> None:
    lda, is_text = pipeline[-1], len(pipeline) == 2
    counts = pipeline[0]._fit_passages(items) if is_text else items
    if seeds:
        words = pipeline[0].get_feature_names_out() if is_text else getattr(schema_of(items), "vocabulary", None)
        if words is None:
            raise ValueError("`seed_words` needs the corpus's words; give `vocabulary`")
        columns = _columns_of(seeds, {word: column for column, word in enumerate(words)})
        lda.smoothing = seeded_smoothing(counts, columns, lda.n_topics, float(np.min(lda.smoothing)))
    lda.fit(counts)
    if seeds:
        lda.topic_names_ = np.array([*seeds, *[""] * (lda.n_topics - len(seeds))])


def _columns_of(seeds: Mapping[str, Sequence[str]], vocabulary: Mapping[str, int]) -> list[list[int]]:
    def columns(seed: str) -> list[int]:
        return [vocabulary[word] for word in ([seed] if seed in vocabulary else as_words([seed])) if word in vocabulary]

    remedy = "check the spelling, `min_df`, `max_df` and `stop_words`"
    for name, words in seeds.items():
        if not any(map(columns, words)):
            raise ValueError(f"no seed of the topic {name!r} is in the vocabulary: {', '.join(words)}; {remedy}")
    if unknown := [word for words in seeds.values() for word in words if not columns(word)]:
        warnings.warn(f"these seeds are not in the vocabulary: {', '.join(unknown)}; {remedy}", stacklevel=4)
    return [sorted({column for word in words for column in columns(word)}) for words in seeds.values()]
