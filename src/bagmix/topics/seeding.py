"""A start for variational EM, which from random topics stops far short of what a Gibbs sampler finds.

Collapsed passes over a sample of the documents close that gap, with three aids. Alpha is annealed from a large value
down to its own, so that documents commit to topics late. The expected counts get noise like a sampler's, to escape
poor optima. And they get momentum.
"""

from functools import partial

import numpy as np

from bagmix.data.source import Source
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Expectation, TopicFit, VariationalEM
from bagmix.topics.inference import posterior_of
from bagmix.topics.kernels import CHECKPOINTED_TOPICS, Perturbation, Sweeps, Topics
from bagmix.utils.typing import Counts, Floats

_MOST_DOCUMENTS = 20_000
_MOST_PASSES = 200
_SWEEPS = Sweeps(2, collapsed=True)
_MOMENTUM = 0.85
_NOISE = 0.5
# Alpha's sum when annealing starts, over a document's length. The first suits real corpora, but can blur faint topics.
_TEMPERATURES = (0.8, 0.2, 0.05, 0.4)
_CHEAP_TERMS = 5_000_000


def seed_topics(corpus: Corpus, alpha: Floats, em: VariationalEM, rng: np.random.Generator) -> Topics:
    """Takes two passes for each that EM is allowed."""

    def seed() -> Topics:
        count, passes = len(alpha), min(2 * em.max_iter, _MOST_PASSES) * (len(alpha) > 1)
        size = min(corpus.n_documents, max(_MOST_DOCUMENTS, 50 * count))
        counts = corpus.counts.rows_at(np.sort(rng.choice(corpus.n_documents, size, replace=False)))
        anneal = partial(_annealed, Corpus(Source.of(counts), count), alpha, em.smoothing, passes, rng)
        # Tries cost little on a small corpus. But with few documents a topic, the best would be the most overfitted.
        if passes < 20 or counts.nnz * count > _CHEAP_TERMS or size < 10 * count:
            return anneal(_TEMPERATURES[0])
        tries = map(anneal, _TEMPERATURES)
        return max(tries, key=lambda topics: posterior_of(counts, topics, alpha, Sweeps(30, 1e-4)).bounds.sum())

    return checkpointed("start", seed, rng, CHECKPOINTED_TOPICS)


def plain_lda(corpus: Corpus, alpha: Floats, em: VariationalEM, rng: np.random.Generator) -> TopicFit:
    with checkpoint_scope("plain-lda"):
        return em.run(corpus, seed_topics(corpus, alpha, em, rng), DirichletModel(alpha, corpus.n_documents))


def _annealed(
    sample: Corpus, alpha: Floats, smoothing: float, passes: int, rng: np.random.Generator, temperature: float
) -> Topics:
    sample.forget_states()
    counts, n_topics = sample.counts.whole(), len(alpha)
    topics = _blurred_documents(counts, n_topics, rng)
    strength = min(1.0, passes / 100)  # a short run has no time to cool, so it starts cooler and gets less noise
    first_alpha = temperature * counts.data.sum(dtype=np.float64) / (sample.n_documents * n_topics)
    first_factor, perturbation = np.maximum(first_alpha / alpha, 1) ** strength, Perturbation(topics, rng)
    with progress("Seeding the topics", passes) as advance:
        for done in np.arange(passes) / passes:
            expected = sample.sum(Expectation(topics, alpha * first_factor ** (1 - done), _SWEEPS)).expected
            if done < 0.95:
                perturbation.apply(expected, _MOMENTUM, _NOISE * strength * (done < 0.85))
            topics = Topics.from_counts(expected, smoothing)
            advance(1)
    return topics


def _blurred_documents(counts: Counts, n_topics: int, rng: np.random.Generator) -> Topics:
    n_documents = counts.shape[0]
    drawn = counts[rng.permutation(max(n_topics, n_documents))[:n_topics] % n_documents].toarray().T
    usual = drawn.mean(axis=1, keepdims=True) + drawn.mean()
    start = 10 * drawn + usual * (0.5 + rng.random(drawn.shape, np.float32))
    return Topics.from_counts(np.ascontiguousarray(start, np.float64), 0)
