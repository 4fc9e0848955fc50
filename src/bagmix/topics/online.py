"""Online EM: one look at each document, at a cost that follows its words and not the vocabulary."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from bagmix.data.source import Source
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus, Totals
from bagmix.topics.dirichlet import expected_log_proportions, fit_alpha
from bagmix.topics.em import Expectation, VariationalEM
from bagmix.topics.kernels import PackedCounts, Sweeps
from bagmix.topics.topics import CountedTopics, WordCounts
from bagmix.utils.typing import Counts, Floats

_DOCUMENTS_A_STEP = 128
_SWEEPS = Sweeps(30, 1e-3)
_ALPHA_ROUNDS = 12
_FEWEST_FOR_ALPHA = 32
_GROWTH = 1.3
_MOST_EARLY_ENTRIES = 2**22


@dataclass(frozen=True)
class EarlyDocuments:
    """A stream's first documents. One pass cannot undo a poor start, so the topics are seeded again as these grow."""

    wanted: int
    parts: tuple[Counts, ...] = ()
    seeded_on: int = 0

    def after(self, counts: Counts) -> tuple["EarlyDocuments | None", Counts | None]:
        """What to hold after this batch, and the documents to seed from, if it is time to."""
        parts = (*self.parts, counts.copy())
        held = sum(part.shape[0] for part in parts)
        is_full = held >= self.wanted or sum(part.nnz for part in parts) >= _MOST_EARLY_ENTRIES
        if held < _GROWTH * self.seeded_on and not is_full:
            return replace(self, parts=parts), None
        joined = sparse.vstack(parts, format="csr")
        return None if is_full else EarlyDocuments(self.wanted, (joined,), held), joined


@dataclass
class RunningCounts:
    """The expected counts so far are `unit` times `counts`. Forgetting lowers the unit, and touches no word."""

    counts: WordCounts  # of every word
    totals: Floats  # of the expected counts
    n_documents: int
    smoothing: float  # of the last step
    excess: WordCounts | None  # likewise
    unit: float = 1.0

    @classmethod
    def of(cls, components: Floats, totals: Floats, n_documents: int, em: VariationalEM) -> Self:
        """Undoes the M step."""
        n_words = components.shape[1]
        excess = em.excess or WordCounts.zeros(np.arange(0), len(totals), n_words)
        sizes = totals + em.smoothing * n_words + excess.values.sum(axis=0, dtype=np.float64)
        values = np.multiply(components.T, sizes, out=np.empty(components.T.shape, np.float32))
        values[excess.words] -= excess.values
        np.maximum(values - np.float32(em.smoothing), 0, out=values)
        counts = WordCounts(np.arange(n_words), values, n_words)
        return cls(counts, values.sum(axis=0, dtype=np.float64), n_documents, em.smoothing, em.excess)

    @classmethod
    def of_topics(cls, topics: CountedTopics, n_documents: int) -> Self:
        n_words = topics.counts.n_words
        counts = WordCounts.zeros(np.arange(n_words), topics.count, n_words)
        counts.values[topics.counts.words] = topics.counts.values
        return cls(counts, topics.totals, n_documents, topics.smoothing, topics.excess)

    def topics(self) -> CountedTopics:
        excess = self.excess and self.excess.times(1 / self.unit)
        return CountedTopics(self.counts, self.smoothing / self.unit, excess, self.totals / self.unit)

    def learn(
        self, documents: Counts, step: Expectation, em: VariationalEM, learn_alpha: str | None, forgets: bool
    ) -> Floats:
        """Returns the new alpha. If it `forgets`, a document counts as the square of its place in the stream."""
        words, alpha = PackedCounts(documents).words, step.alpha
        # The work is done on a copy of the batch's words, so that an interruption changes nothing.
        own = replace(self.counts, words=words, values=self.counts.values[words])
        now = replace(self, counts=own, smoothing=em.smoothing, excess=em.excess)
        with progress("Updating the topics", documents.shape[0]) as advance:
            for first in range(0, documents.shape[0], _DOCUMENTS_A_STEP):
                batch = Corpus(Source.of(documents[first : first + _DOCUMENTS_A_STEP]), len(alpha))
                step = replace(step, alpha=alpha[None], first_sweeps=_SWEEPS, sum_log_proportions=bool(learn_alpha))
                totals = batch.sum(topics := now.topics(), step)
                best = _alpha_of_batch(batch, topics, step, totals, learn_alpha) if learn_alpha else alpha
                share = now._add(totals, batch.n_documents, forgets)
                alpha = alpha + min(1, share * max(1, _FEWEST_FOR_ALPHA / batch.n_documents)) * (best - alpha)
                advance(batch.n_documents, totals.bound / (totals.n_tokens or 1))
        self.counts.values = np.require(self.counts.values, requirements="W")  # it may be mapped from a file
        self.counts.values[words] = now.counts.values
        vars(self).update(vars(now), counts=self.counts)
        return alpha

    def _add(self, batch: Totals, size: int, forgets: bool) -> float:
        """The counts keep the size of all the documents seen. Returns the batch's share of them."""
        assert batch.expected is not None
        seen, fresh = self.n_documents + size, batch.expected
        share = 1 - (self.n_documents / seen) ** (3 if forgets else 1)
        kept, weight = (1 - share) * seen / self.n_documents, share * seen / size
        self.unit, self.n_documents = self.unit * kept, seen
        self.counts.values[self.counts.rows_of(fresh.words)] += np.float32(weight / self.unit) * fresh.values
        self.totals = kept * self.totals + weight * fresh.values.sum(axis=0, dtype=np.float64)
        return share


def _alpha_of_batch(batch: Corpus, topics: CountedTopics, step: Expectation, totals: Totals, kind: str) -> Floats:
    """One M step moves a small alpha only a little of the way, so the two steps take turns.

    The best alpha for one document is infinite. So a small batch is filled up with documents typical of alpha now.
    """
    size = max(batch.n_documents, _FEWEST_FOR_ALPHA)
    filling = (size - batch.n_documents) * expected_log_proportions(step.alpha)[0]
    alpha = fit_alpha(step.alpha[0], (totals.sums[0] + filling) / size, kind)
    for _ in range(_ALPHA_ROUNDS):
        sums = batch.sum(topics, replace(step, alpha=alpha[None]), count_words=False).sums
        alpha = fit_alpha(alpha, (sums[0] + filling) / size, kind)
    return alpha
