"""Topics with a Dirichlet posterior, held as its parameters: expected counts plus the prior (Hoffman et al., 2010).

Documents are then inferred under exp E[log probability], in place of a probability.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from bagmix.data.source import Source
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import Expectation
from bagmix.topics.inference import posterior_of
from bagmix.topics.kernels import Sweeps
from bagmix.topics.topics import GivenTopics
from bagmix.utils.typing import Counts, Floats, Integers

_LEAST_WEIGHT = np.float64(1e-300)


@dataclass
class PseudoCounts:
    values: Floats  # [topics, words]
    alpha: float
    prior: float
    sweeps: Sweeps
    weights: Floats | None = None  # to infer under, if not exp E[log probability]

    def expected_logs(self, words: Integers | slice = slice(None)) -> Floats:
        totals = self.values.sum(axis=1, keepdims=True, dtype=np.float64)
        return digamma(self.values[:, words], dtype=np.float64) - digamma(totals)

    def infer(self, counts: Counts) -> tuple[Floats, float]:
        """Each document's gamma, and the sum of their evidence lower bounds."""
        _, narrowed, topics, log_scales = self._for_words_of(counts)
        found = posterior_of(narrowed, topics, self.alpha, self.sweeps)
        lost = (narrowed.sum(axis=0, dtype=np.float64) * log_scales).sum()
        return found.topic_counts + self.alpha, float(found.bounds.sum() + lost)

    def divergence(self) -> float:
        """Of the topics' posterior from their prior (Kullback-Leibler)."""
        values, (count, n_words) = self.values.astype(np.float64, copy=False), self.values.shape
        normalisers = gammaln(values.sum(axis=1)).sum() - count * gammaln(n_words * self.prior)
        each = (values - self.prior) * self.expected_logs() - gammaln(values) + gammaln(self.prior)
        return float(normalisers + each.sum())

    def learn(self, counts: Counts, n_documents: float, step: float) -> None:
        """Moves this fraction of the way to the posterior after `n_documents` like these."""
        words, narrowed, topics, _ = self._for_words_of(counts)
        expectation = Expectation(np.full(topics.count, self.alpha), first_sweeps=self.sweeps)
        expected = Corpus(Source.of(narrowed), topics.count).sum(topics, expectation).expected
        assert expected is not None
        self.values *= 1 - step
        self.values += step * self.prior
        self.values[:, words[expected.words]] += step * n_documents / counts.shape[0] * expected.values.T

    def _for_words_of(self, counts: Counts) -> tuple[Integers, Counts, GivenTopics, Floats]:
        """The words that occur; the counts and the topics over just those; and the log of each word's scale.

        A word's weights are divided by their largest, or a rare one's would underflow. That changes only the bound.
        """
        words = np.flatnonzero(np.bincount(np.append(counts.indices, 0)))
        places = np.searchsorted(words, counts.indices).astype(np.int32)
        narrowed = sparse.csr_array((counts.data, places, counts.indptr), (counts.shape[0], len(words)))
        logs = self.expected_logs(words) if self.weights is None else np.log(self.weights[:, words] + _LEAST_WEIGHT)
        largest = logs.max(axis=0)
        return words, narrowed, GivenTopics(np.exp(logs - largest)), largest
