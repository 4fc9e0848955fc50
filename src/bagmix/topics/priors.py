"""A prior for each topic and word. It is held as its least value, and the excess over that as fixed counts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bagmix.topics.topics import WordCounts
from bagmix.utils.typing import Counts, Floats

_SEEDS_SHARE = 0.05  # of a mean topic's count, for the seeds of one topic together


def split_smoothing(smoothing: ArrayLike, n_topics: int, n_words: int) -> tuple[float, WordCounts | None]:
    """The least value, and the excess of the words that have any."""
    values = np.asarray(smoothing, np.float64)
    if values.shape not in ((), (n_topics, n_words)):
        raise ValueError(
            f"`smoothing` must be a number, or have a row for each of the {n_topics} topics and a column for each of "
            f"the {n_words} words, but its shape is {values.shape}"
        )
    least = float(values.min())
    if values.max() == least:
        return least, None
    words = np.flatnonzero(values.max(axis=0) > least)
    return least, WordCounts(words, np.ascontiguousarray(values.T[words] - least, np.float32), n_words)


def seeded_smoothing(counts: Counts, seeds: Sequence[Sequence[int]], n_topics: int, smoothing: float) -> Floats:
    """[topics, words]: a prior that draws topic k to the columns `seeds[k]`. Topics with no seeds are free."""
    if len(seeds) > n_topics:
        raise ValueError(f"there are seed words for {len(seeds)} topics, but only {n_topics} topics; ask for more")
    prior = np.full((n_topics, counts.shape[1]), smoothing, np.float64)
    strength = _SEEDS_SHARE * counts.sum(dtype=np.float64) / n_topics
    for topic, columns in enumerate(map(set, seeds)):
        prior[topic, list(columns)] += strength / max(len(columns), 1)
    return prior
