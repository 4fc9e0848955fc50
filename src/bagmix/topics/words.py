"""What topics say: their most probable words, and how well those go together."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bagmix.data.blocks import Block
from bagmix.data.schema import Schema
from bagmix.data.source import Source
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers
from bagmix.utils.validation import check_count

_DOCUMENTS_TOGETHER = 4096
_NAMES_OF_WORDS = "vocabulary_", "feature_names_in_"


class HasTopics:
    """An estimator whose `components_` are distributions over words, or that wraps one."""

    _fields: ClassVar = {"vocabulary": fields.labels("features").optional(), "schema": fields.record(Schema).optional()}

    def top_words(self, n_words: int = 10, vocabulary: Sequence[Hashable] | None = None) -> list[Any]:
        """Each topic's most probable words.

        Parameters
        ----------
        n_words : int, default=10
            The words to give for each topic.
        vocabulary : sequence of length n_features_in_, default=None
            The word of each column. By default, the `vocabulary_` that a recipe stores, or the columns' names
            if `fit` saw any, or else their numbers.

        Returns
        -------
        list of n_topics lists
            The most probable word comes first. For css-LDA, there is such a list for each class.
        """
        check_is_fitted(self)
        check_count("n_words", n_words)
        topics = np.asarray(self._topic_model().components_)
        words: Any = self._known_words() if vocabulary is None else vocabulary
        if words is None:
            return most_probable(topics, n_words).tolist()
        if isinstance(words, dict):  # as CountVectorizer's `vocabulary_`, or else from numbers to words
            words = sorted(words, key=words.__getitem__) if 0 not in words else [words[key] for key in sorted(words)]
        if len(words) != topics.shape[-1]:
            raise ValueError(f"the vocabulary has {len(words)} words, but the model has {topics.shape[-1]}")
        named = np.vectorize(words.__getitem__, otypes=[object])
        return named(most_probable(topics, n_words)).tolist()

    def _topic_model(self) -> Any:
        return self

    def _known_words(self) -> Sequence[Hashable] | None:
        found = (vars(each).get(name) for each in (self, self._topic_model()) for name in _NAMES_OF_WORDS)
        return next((words for words in found if words is not None), None)


def most_probable(topics: Floats, n_words: int) -> Integers:
    """The numbers of each topic's top words. Of equals, the lowest number comes first."""
    tops = []
    for topic in topics.reshape(-1, topics.shape[-1]):
        place = max(0, len(topic) - n_words)
        best = np.flatnonzero(topic >= np.partition(topic, place)[place])
        tops.append(best[np.argsort(-topic[best], kind="stable")[:n_words]])
    return np.reshape(tops, (*topics.shape[:-1], -1))


def coherence(tops: Integers, counts: Source) -> Floats:
    """For each row of `tops`, the mean over its pairs of words of log(p(a, b) / p(a) p(b)) / -log p(a, b).

    That is the normalised pointwise mutual information (Bouma, 2009), and p is a share of the documents.
    """
    together = counts.sum(partial(_documents_with_both, tops)) / len(counts)
    first, second = np.triu_indices(tops.shape[1], 1)
    both, apart = together[:, first, second], together[:, first, first] * together[:, second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = np.log(both / apart) / -np.log(both)
    return np.where(both == 0, -1, np.where(both == 1, 1, pairs)).mean(axis=1)


def _documents_with_both(tops: Integers, block: Block) -> Floats:
    """[topics, words, words]. A word's documents are a set of bits."""
    words, places = np.unique(tops, return_inverse=True)
    columns, total = block.values[:, words], np.zeros((*tops.shape, tops.shape[1]))
    for first in range(0, columns.shape[0], _DOCUMENTS_TOGETHER):
        bits = np.packbits((columns[first : first + _DOCUMENTS_TOGETHER] > 0).T.toarray(), axis=1)
        own = bits[places.reshape(tops.shape)]
        for word in range(tops.shape[1]):
            total[:, word] += np.bitwise_count(own & own[:, word, None]).sum(axis=2)
    return total
