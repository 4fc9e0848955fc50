"""Topics, as expected counts or as given probabilities.

Nothing here is as large as the vocabulary unless the documents' words are. A pass packs the topics for the words
that its block has, and gathers counts of those alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from bagmix.topics.kernels import LEAST_PROBABILITY, PackedTopics, pack_counts, sum_counts
from bagmix.utils import fields
from bagmix.utils.typing import Floats, Integers

_LEAST_SMOOTHING = 1e-30


@dataclass
class WordCounts:
    """Each topic's expected count of some of the words. The others have none."""

    words: Integers  # rising
    values: Floats  # [words, topics], in float32
    n_words: int  # in the whole vocabulary

    @classmethod
    def zeros(cls, words: Integers, n_topics: int, n_words: int) -> Self:
        return cls(words, np.zeros((len(words), n_topics), np.float32), n_words)

    def times(self, factor: float) -> Self:
        return type(self)(self.words, np.float32(factor) * self.values, self.n_words)

    def rows_of(self, words: Integers) -> Integers:
        """A word that has no counts gets the row past the last."""
        if len(self.words) == self.n_words:
            return words
        rows = np.searchsorted(self.words, words).clip(max=len(self.words) - 1)
        return np.where(self.words[rows] == words, rows, len(self.words))

    def __add__(self, other: Self) -> Self:
        total = self.zeros(np.union1d(self.words, other.words), self.values.shape[1], self.n_words)
        for part in self, other:
            total.values[total.rows_of(part.words)] += part.values
        return total

    def __iadd__(self, other: Self) -> Self:
        """A running total takes every word at once, so that a stream's many blocks do not each copy it."""
        if len(self.words) < self.n_words:
            whole = self.zeros(np.arange(self.n_words), self.values.shape[1], self.n_words)
            whole.values[self.words] = self.values
            self.words, self.values = whole.words, whole.values
        self.values[other.words] += other.values
        return self


class Topics(Protocol):
    @property
    def count(self) -> int: ...

    def packed(self, words: Integers) -> PackedTopics:
        """These words' probabilities, as the kernels read them."""

    def at(self, words: Integers) -> Floats:
        """These words' probabilities, [words, topics]. They must have counts."""

    def components(self) -> Floats:
        """[topics, words], in float64."""

    def log_prior(self, smoothing: float) -> float:
        """What the smoothing adds to the objective that EM climbs."""


class CountedTopics(Topics):
    """The M step: in proportion to the counts plus the smoothing. A topic with no mass at all is uniform."""

    def __init__(
        self, counts: WordCounts, smoothing: float, excess: WordCounts | None = None, totals: Floats | None = None
    ) -> None:
        """`excess` is the prior's, over `smoothing`. `totals` must be given if `counts` lacks words that have some."""
        self.counts, self.smoothing, self.excess = counts, float(smoothing), excess
        self._with_excess = counts + excess if excess else counts
        fixed = excess.values.sum(axis=0, dtype=np.float64) if excess else 0
        self.totals = np.maximum(self._sums[0] - fixed, 0) if totals is None else totals
        sizes = self.totals + fixed + smoothing * counts.n_words
        self._added = np.where(sizes > _LEAST_SMOOTHING, smoothing, 1.0)
        self._scale = 1 / (self.totals + fixed + self._added * counts.n_words)

    @property
    def count(self) -> int:
        return len(self.totals)

    def packed(self, words: Integers) -> PackedTopics:
        return pack_counts(self._with_excess.values, self._with_excess.rows_of(words), self._added, self._scale)

    def at(self, words: Integers) -> Floats:
        return self._probabilities(self._with_excess.values[self._with_excess.rows_of(words)])

    def components(self) -> Floats:
        """It lies word by word in memory, which is how it is made here and read by inference."""
        counts, size = self._with_excess, max(1, 2**15 // self.count)
        by_word = np.empty((counts.n_words, self.count))
        by_word[np.setdiff1d(np.arange(counts.n_words), counts.words, assume_unique=True)] = self._probabilities(0.0)
        for first in range(0, len(counts.words), size):  # a part at a time, so that the temporaries stay in cache
            by_word[counts.words[first : first + size]] = self._probabilities(counts.values[first : first + size])
        return by_word.T

    def log_prior(self, smoothing: float) -> float:
        log_floors = np.log(max(self.smoothing, _LEAST_SMOOTHING) * self._scale)
        return smoothing * float(self.counts.n_words * log_floors.sum() + self._sums[1])

    def _probabilities(self, counts: Floats | float) -> Floats:
        probabilities = counts + self._added
        probabilities *= self._scale
        return np.maximum(probabilities, LEAST_PROBABILITY, out=probabilities)

    @cached_property
    def _sums(self) -> tuple[Floats, float]:
        return sum_counts(self._with_excess.values, max(self.smoothing, _LEAST_SMOOTHING))


class GivenTopics(Topics):
    """It reads the array in place, and only at the words asked for. So an edit takes effect, and costs nothing."""

    def __init__(self, components: Floats) -> None:
        self._components = components
        checked_components(components[..., :1])  # the rest are checked as they are read

    @property
    def count(self) -> int:
        return len(self._components)

    def packed(self, words: Integers) -> PackedTopics:
        return PackedTopics(_checked(self._components.T[words].astype(np.float32)))

    def at(self, words: Integers) -> Floats:
        return np.maximum(self._components.T[words], LEAST_PROBABILITY)

    def components(self) -> Floats:
        return np.maximum(self._components, LEAST_PROBABILITY)

    def log_prior(self, smoothing: float) -> float:
        return smoothing * self._sum_of_logs

    @cached_property
    def by_word(self) -> Floats:
        """[words, topics], in float32, as inference reads them."""
        return _checked(self._components.T.astype(np.float32, order="C"))

    @cached_property
    def _sum_of_logs(self) -> float:
        return float(np.log(self.components()).sum())


def checked_components(components: Floats) -> Floats:
    if components.ndim != 2 or not components.size or not (components.min() >= 0 and components.max() <= 1.001):
        raise ValueError("the topics must be a 2-D array of probabilities, a row for each topic")
    return components


def _checked(probabilities: Floats) -> Floats:
    return np.maximum(checked_components(probabilities), LEAST_PROBABILITY, out=probabilities)


CHECKPOINTED_TOPICS = fields.Field(
    lambda stored, _: CountedTopics(WordCounts(**stored[0]), stored[1], stored[2] and WordCounts(**stored[2])),
    lambda topics: (vars(topics.counts), topics.smoothing, topics.excess and vars(topics.excess)),
)
