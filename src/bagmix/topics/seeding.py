"""A start for variational EM, which from random topics stops far short of what a Gibbs sampler finds.

Collapsed passes over a sample of the documents close that gap. cext/kernels/topics/collapsed/words.hpp derives them.
Alpha and the smoothing are annealed from large values down to their own, so that documents and words commit to topics
late, and the counts get momentum.

A stream goes on from its earlier topics. It makes passes in proportion to the documents that are new, so all its
seedings together cost little more than one.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus
from bagmix.topics.dirichlet import concentration_from_pairs
from bagmix.topics.em import DirichletModel, Expectation, TopicFit, VariationalEM
from bagmix.topics.kernels import SPARSE_ALPHA, CollapsedCounts, PackedCounts, collapsed_counts
from bagmix.topics.topics import CHECKPOINTED_TOPICS, Topics, WordCounts
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed
from bagmix.utils.typing import Counts, Floats, Integers

_EMPTY_SHARE = 0.05  # of a mean topic's count
_REVIVALS = 3
_ALPHA_ROUNDS = 40
_MOMENTUM = 0.9
_SETTLING_PASSES = 3
_TEMPERATURES = (1, 0.25, 0.06, 0.5)  # of each try. The first suits real corpora, but can blur faint topics
_CHEAP_TERMS = 2**22  # non-zero counts times topics, over all the tries
_DOCUMENTS_TO_TRUST = 20  # for each topic. With fewer, a fresh start is a little safer, and is made if it is cheap
_FEWEST_DOCUMENTS = 0.5  # for each topic. With fewer, most topics are copies of each other
_NEGLIGIBLE_COUNT = 0.05  # of a token, in the earlier topics
_FEWEST_PASSES = 12  # the first two only find each document's topics
_ANNEALING_SHARE = 0.35  # of the passes, that a resumed run needs to anneal alpha at full strength
_HASTE = 1.8  # over the number of passes, is added to the momentum: a short run has no time to gather speed
# The smoothing's weight, as a share of a mean topic's, when going on from earlier topics.
_REHEATED_SHARE = 0.3  # lets words leave the topics that a few documents gave them
_COOLED_SHARE = 0.08  # at most. More would starve topics that later documents need


@dataclass
class Earlier:
    """Topics to begin with, in place of random documents. If few documents made them, only their order is kept."""

    counts: Counts  # [topics, words]
    n_documents: int  # that have words

    @classmethod
    def of(cls, counts: Floats, documents: Counts) -> "Earlier":
        """From the expected counts, [words, topics], of these documents. The smallest are left out, to save time."""
        least = _NEGLIGIBLE_COUNT * documents.data.min(initial=1)
        words, topics = np.divmod(np.flatnonzero(counts > least), counts.shape[1])
        kept = sparse.csc_array((counts[words, topics], (topics, words)), counts.T.shape)
        return cls(kept, int(np.count_nonzero(np.diff(documents.indptr))))


@dataclass
class Start:
    topics: Topics
    topic_counts: Counts | None = None  # each document's, if the sample was the whole corpus
    alpha: float | None = None  # its mean, if that was learned


_CHECKPOINTED_START = fields.Field(
    lambda stored, _: Start(CHECKPOINTED_TOPICS.load(stored[0], {}), *stored[1:]),
    lambda start: (CHECKPOINTED_TOPICS.dump(start.topics), start.topic_counts, start.alpha),
)


def sample_size(n_topics: int) -> int:
    """The most documents that seeding reads."""
    return max(20_000, 50 * n_topics)


def seed_topics(
    corpus: Corpus,
    alpha: Floats,
    em: VariationalEM,
    rng: np.random.Generator,
    earlier: Earlier | None = None,
    *,
    revives: bool = False,
    learns_alpha: bool = False,
) -> Start:
    """If it `revives`, topics that end up empty begin again. The classifiers keep the topics that they get."""

    def seed() -> Start:
        size = min(corpus.n_documents, sample_size(len(alpha)))
        counts = corpus.rows_at(np.sort(rng.choice(corpus.n_documents, size, replace=False)))
        start = _Annealing(counts, alpha, em, rng, learns_alpha).best(earlier, revives)
        return start if size == corpus.n_documents else replace(start, topic_counts=None)

    return checkpointed("start", seed, rng, _CHECKPOINTED_START)


def plain_lda(corpus: Corpus, alpha: Floats, em: VariationalEM, rng: np.random.Generator) -> TopicFit:
    with checkpoint_scope("plain-lda"):
        start = seed_topics(corpus, alpha, em, rng)
        model = DirichletModel(Expectation(alpha, start=start.topic_counts), corpus.n_documents)
        return em.run(corpus, start.topics, model)


class _Schedule(NamedTuple):
    """Alpha and the smoothing fall geometrically from `first` to `last`."""

    first: Floats
    last: Floats
    n_passes: int
    n_cooling: float  # passes until they reach `last`
    momentum: float
    n_settling: int  # passes at the end with no momentum, so that the result does not overshoot


def _heavy_words(excess: WordCounts | None, counts: Counts, n_topics: int) -> Counts:
    """[topics, words]: how much more of the prior a topic has than the word's least topic, for words that occur."""
    heavy = sparse.lil_array((n_topics, counts.shape[1]))
    if excess:
        occurs = counts.sum(axis=0)[excess.words, None] > 0
        heavy[:, excess.words] = (occurs * (excess.values - excess.values.min(axis=1, keepdims=True))).T
    return heavy.tocsr()


def _unit_rows(counts: Counts) -> Counts:
    return sparse.diags_array(1 / np.maximum(counts.sum(axis=1, dtype=np.float64), 1e-30)) @ counts.tocsr()


class _Annealing:
    def __init__(
        self, counts: Counts, alpha: Floats, em: VariationalEM, rng: np.random.Generator, learns_alpha: bool
    ) -> None:
        self.learns_alpha = learns_alpha
        self.counts, self.alpha, self.em, self.rng = counts, alpha, em, rng
        self.heavy = _heavy_words(em.excess, counts, len(alpha))
        packed = PackedCounts(counts)
        self.words, self.documents = packed.words, packed.documents(0, counts.shape[0])
        self.n_topics, self.n_tokens = len(alpha), float(self.documents.lengths.sum())
        unit = min(1, self.n_tokens / max(counts.nnz, 1))
        self.priors = np.clip([alpha.mean(), em.smoothing], 1e-3 * unit, 1e9)
        # Annealing spreads each document over many topics. Among few topics that is free, and is worth most.
        is_dense = alpha.mean() > SPARSE_ALPHA
        self.strength = 1 if is_dense else min(1, (32 / self.n_topics) ** 2)
        self.n_passes = min(
            2 + 2 * em.max_iter, 10 + 2 * counts.shape[0], 70 if is_dense else round(26 + 20 * self.strength)
        )

    def best(self, earlier: Earlier | None, revives: bool) -> Start:
        """Tries cost little on a small corpus. They are judged on each token given the others, which cannot overfit."""
        if not self.n_tokens:
            nothing = WordCounts.zeros(self.words, self.n_topics, self.counts.shape[1])
            return Start(self.em.topics_from(nothing))
        is_plenty = self.documents.size >= 10 * self.n_topics
        n_tries = max(1, is_plenty * _CHEAP_TERMS // (self.counts.nnz * self.n_topics))
        goes_on = earlier is not None and self._is_worth_resuming(earlier)
        if earlier is not None and goes_on:
            found = self._annealed(earlier.counts[:, self.words], self._resumed_schedule(earlier))
        else:
            schedules = map(self._fresh_schedule, _TEMPERATURES[:n_tries])
            tries = (self._annealed(self._random_documents(), schedule) for schedule in schedules)
            found = max(tries, key=CollapsedCounts.log_likelihood) if n_tries > 1 else next(tries)
        if revives:
            found = self._revived(found)
        alpha = self._learned_alpha(found) if self.learns_alpha else None
        values, topic_counts = found.word_counts(), found.topic_counts()
        np.maximum(topic_counts, 0, out=topic_counts)
        if not goes_on and (order := self._order(found, values, earlier)) is not None:
            values, topic_counts = values.take(order, axis=1), topic_counts[:, order]
        if self.heavy.nnz:
            order = self._order_of_heavy_words(values)
            values, topic_counts = values.take(order, axis=1), topic_counts[:, order]
        counts = WordCounts(self.words, values, self.counts.shape[1])
        return Start(self.em.topics_from(counts), sparse.csr_array(topic_counts), alpha)

    def _revived(self, found: CollapsedCounts) -> CollapsedCounts:
        """Annealing can starve a topic. Each empty one takes a part of one of the largest, and the passes go on."""
        for _ in range(_REVIVALS):
            totals = found.totals()
            order = np.argsort(totals)
            n_empty = min(np.count_nonzero(totals < _EMPTY_SHARE * totals.mean()), self.n_topics // 2)
            if not n_empty:
                break
            values, used = found.word_counts(), np.maximum(found.topic_counts(), 0)
            for empty, large in zip(order[:n_empty], order[::-1], strict=False):
                values[:, empty] = values[:, large] * self._shares_of_a_half(used[:, large])
                values[:, large] -= values[:, empty]
            schedule = _Schedule(
                self._cooled_priors(), self._cooled_priors(), _FEWEST_PASSES, 1, _MOMENTUM, _SETTLING_PASSES
            )
            found = self._annealed(sparse.csr_array(values.T), schedule)
        return found

    def _shares_of_a_half(self, used: Floats) -> Floats:
        """Each word's share in the half of a topic's documents that is most like one of them, drawn at random."""
        documents = np.flatnonzero(used >= 0.01 * used.max())
        rows, used = _unit_rows(self.counts[documents][:, self.words]), used[documents]
        whole = np.maximum(used @ rows, 1e-30)
        half = np.arange(len(used)) == np.argmax(used / self.rng.exponential(size=len(used)))
        for _ in range(5):
            order = np.argsort(-(rows @ ((used * half) @ rows / whole)))
            half[order] = np.cumsum(used[order]) - used[order] / 2 < used.sum() / 2
        return (used * half) @ rows / whole

    def _learned_alpha(self, found: CollapsedCounts) -> float:
        """Alpha and the counts take turns, at the model's own smoothing."""
        (alpha, smoothing), documents = self.priors, self.counts[:, self.words]
        for _ in range(_ALPHA_ROUNDS):
            total, before = concentration_from_pairs(documents, found.word_counts()), alpha
            alpha = total / self.n_topics if total else alpha
            if abs(alpha / before - 1) < 0.003:
                break
            for _ in range(3):
                stop_if_abandoned()
                found.update(alpha, smoothing, self.counts.shape[1], 0.5, True, draw_seed(self.rng))
        return float(alpha)

    def _is_worth_resuming(self, earlier: Earlier) -> bool:
        is_cheap = len(_TEMPERATURES) * self.counts.nnz * self.n_topics < _CHEAP_TERMS
        needed = _DOCUMENTS_TO_TRUST if is_cheap else _FEWEST_DOCUMENTS
        return earlier.n_documents >= needed * self.n_topics

    def _order(self, found: CollapsedCounts, values: Floats, earlier: Earlier | None) -> Integers | None:
        if np.ptp(self.alpha):  # the passes took its mean, so the largest topic gets the largest
            return np.argsort(found.totals())[np.argsort(np.argsort(self.alpha))]
        if earlier is None:
            return None
        before = earlier.counts[:, self.words].sqrt()
        overlaps = (before @ np.sqrt(np.maximum(values, 0))).astype(np.float64)
        sizes = np.outer(earlier.counts.sum(axis=1, dtype=np.float64), found.totals())
        return linear_sum_assignment(overlaps / np.sqrt(np.maximum(sizes, 1e-300)), maximize=True)[1]

    def _order_of_heavy_words(self, values: Floats) -> Integers:
        """The passes know only the prior's least value, so topics can trade places. This order suits the rest best."""
        smoothed = np.maximum(values, 0) + self.priors[1]
        log_priors = self.heavy[:, self.words] @ np.log(smoothed / smoothed.sum(axis=0))
        staying = 1e-9 * self.heavy.max() * np.eye(self.n_topics)  # for the topics that have no heavy words
        return linear_sum_assignment(log_priors + staying, maximize=True)[1]

    def _random_documents(self) -> Counts:
        """A topic with no heavy words starts as one document, drawn by its length and shaken, so no two are equal."""
        lengths = self.documents.lengths
        order = np.argsort(self.rng.exponential(size=len(lengths)) / np.maximum(lengths, 1e-30))
        chosen = np.resize(order[: np.count_nonzero(lengths)], self.n_topics)
        drawn = self.counts[chosen].astype(np.float64)
        drawn.data *= self.rng.uniform(0.5, 1.5, drawn.nnz)
        is_free = self.heavy.sum(axis=1) == 0
        size = self.n_tokens / self.n_topics
        start = sparse.diags_array(is_free * size / lengths[chosen]) @ drawn + size * self._documents_of_heavy_words()
        return start[:, self.words]

    def _documents_of_heavy_words(self) -> Counts:
        """[topics, words]: the mean document in which a topic's heavy words occur. A rare one has as much say."""
        words = np.unique(self.heavy.indices)
        weights = self.heavy[:, words] @ _unit_rows(self.counts[:, words].T)
        documents = np.unique(weights.indices)
        return _unit_rows(weights[:, documents] @ _unit_rows(self.counts[documents]))

    def _fresh_schedule(self, temperature: float) -> _Schedule:
        # At first the priors weigh as much as a document, and half as much as a topic.
        shares = temperature * self.strength * np.array([1 / self.documents.size, 0.5 / self.counts.shape[1]])
        first = np.maximum(shares * self.n_tokens / self.n_topics, self.priors)
        return _Schedule(first, self.priors, self.n_passes, 0.8 * self.n_passes, _MOMENTUM, _SETTLING_PASSES)

    def _resumed_schedule(self, earlier: Earlier) -> _Schedule:
        new_share = 1 - earlier.n_documents / np.count_nonzero(self.documents.lengths)
        work = max(new_share, _ANNEALING_SHARE * self.strength)
        n_passes = min(self.n_passes, max(_FEWEST_PASSES, round(work * self.n_passes)))
        n_settling = min(_SETTLING_PASSES, 1 + n_passes // 8)
        mean_count = self.n_tokens / self.n_topics / self.counts.shape[1]
        hot_alpha = self._fresh_schedule(_TEMPERATURES[0]).first[0]
        first = np.array([hot_alpha, _REHEATED_SHARE * mean_count])
        momentum = _MOMENTUM + _HASTE / max(n_passes, _FEWEST_PASSES)
        return _Schedule(first, self._cooled_priors(), n_passes, n_passes + 1 - n_settling, momentum, n_settling)

    def _cooled_priors(self) -> Floats:
        mean_count = self.n_tokens / self.n_topics / self.counts.shape[1]
        return np.minimum(self.priors, [np.inf, _COOLED_SHARE * mean_count])

    def _annealed(self, start: Counts, schedule: _Schedule) -> CollapsedCounts:
        state, n_words = collapsed_counts(self.documents, start.tocoo()), self.counts.shape[1]
        with progress("Seeding the topics", schedule.n_passes) as advance:
            for number in range(schedule.n_passes):
                stop_if_abandoned()
                heat = max(0, 1 - number / schedule.n_cooling)
                alpha, smoothing = schedule.last * (schedule.first / schedule.last) ** heat
                is_under_way = number > 1  # the first counts are the seeds', and not the tokens' own
                is_settling = number >= schedule.n_passes - schedule.n_settling
                momentum = schedule.momentum if is_under_way and not is_settling else 0
                state.update(alpha, smoothing, n_words, momentum, is_under_way, draw_seed(self.rng))
                advance(1)
        return state
