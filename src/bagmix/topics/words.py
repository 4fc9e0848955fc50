"""What topics say: their most probable words, and how well those go together."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bagmix.data.blocks import Block
from bagmix.data.schema import Schema
from bagmix.data.source import Source
from bagmix.topics.kernels import LEAST_PROBABILITY
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers
from bagmix.utils.validation import AMOUNT, Rule, check_count

_DOCUMENTS_TOGETHER = 4096
_NAMES_OF_WORDS = "vocabulary_", "feature_names_in_"
_RELEVANCE = Rule("a number from 0 to 1", lambda value: AMOUNT.allows(value) and value <= 1)


class HasTopics:
    """An estimator whose `components_` are distributions over words, or that wraps one."""

    _fields: ClassVar = {"vocabulary": fields.labels("features").optional(), "schema": fields.record(Schema).optional()}

    def top_words(
        self, n_words: int = 10, vocabulary: Sequence[Hashable] | None = None, relevance: float = 1.0
    ) -> list[Any]:
        """Each topic's most probable words, or its most relevant.

        Parameters
        ----------
        n_words : int, default=10
            The words to give for each topic.
        vocabulary : sequence of length n_features_in_, default=None
            The word of each column. By default, the `vocabulary_` that a recipe stores, or the columns' names
            if `fit` saw any, or else their numbers.
        relevance : float, default=1.0
            Sievert and Shirley's weight. 1 ranks words by their probability in the topic, and 0 by its ratio to their
            overall probability. About 0.6 keeps out the words that all topics share.

        Returns
        -------
        list of n_topics lists
            The best word comes first. For css-LDA, there is such a list for each class.
        """
        check_is_fitted(self)
        check_count("n_words", n_words)
        tops, size = self._top_columns(n_words, relevance), np.shape(self._topic_model().components_)[-1]
        words: Any = self._known_words() if vocabulary is None else vocabulary
        if words is None:
            return tops.tolist()
        if isinstance(words, dict):  # as CountVectorizer's `vocabulary_`, or else from numbers to words
            words = sorted(words, key=words.__getitem__) if 0 not in words else [words[key] for key in sorted(words)]
        if len(words) != size:
            raise ValueError(f"the vocabulary has {len(words)} words, but the model has {size}")
        named = np.vectorize(words.__getitem__, otypes=[object])
        return named(tops).tolist()

    def _top_columns(self, n_words: int, relevance: float) -> Integers:
        model = self._topic_model()
        sizes = getattr(model, "_topic_totals", None)
        return most_probable(relevances(np.asarray(model.components_), relevance, sizes), n_words)

    def _topic_model(self) -> Any:
        return self

    def _known_words(self) -> Sequence[Hashable] | None:
        found = (vars(each).get(name) for each in (self, self._topic_model()) for name in _NAMES_OF_WORDS)
        return next((words for words in found if words is not None), None)


def relevances(topics: Floats, relevance: float, sizes: Floats | None = None) -> Floats:
    """p(word | topic) / p(word) ** (1 - relevance), whose log is Sievert and Shirley's (2014) relevance.

    p(word) is the mean over all the topics, weighted by their `sizes` if those are known.
    """
    _RELEVANCE.check("relevance", relevance)
    weights = sizes if sizes is not None and sizes.any() else None
    overall = np.average(topics.reshape(-1, topics.shape[-1]), axis=0, weights=weights)
    return topics / np.maximum(overall, LEAST_PROBABILITY) ** (1 - relevance)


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
