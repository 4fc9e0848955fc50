"""A start for variational EM, which from random topics stops far short of what a Gibbs sampler finds.

Collapsed passes over a sample of the documents close that gap, with three aids. Alpha starts large and cools, so
documents commit to topics late. The counts get noise like a sampler's, to leave poor optima. And they get momentum.
"""

import numpy as np

from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.progress import progress
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import Expectation
from bagmix.topics.inference import Sweeps, Topics, infer_all, padded

_MOST_DOCUMENTS = 20_000
_MOST_PASSES = 200
_SWEEPS = Sweeps(2, collapsed=True)
_MOMENTUM = 0.85
_NOISE = 0.5
# Alpha's starting sum, as a share of a document's length. The first suits real corpora, but can melt faint topics.
_HEATS = (0.8, 0.2, 0.05, 0.4)
_CHEAP_TERMS = 5_000_000


def seed_topics(corpus: Corpus, alpha: np.ndarray, smoothing: float, max_iter: int, rng: np.random.Generator) -> Topics:
    """Takes two passes for each that EM is allowed."""
    count, passes = len(alpha), min(2 * max_iter, _MOST_PASSES) * (len(alpha) > 1)
    chosen = rng.choice(corpus.n_documents, min(corpus.n_documents, max(_MOST_DOCUMENTS, 50 * count)), replace=False)
    sample = Corpus(corpus.take(np.sort(chosen)), count)
    # Tries cost little on a small corpus. With few documents a topic, the best would just be the most overfitted.
    if passes < 20 or sample.counts.nnz * count > _CHEAP_TERMS or sample.n_documents < 10 * count:
        return _anneal(sample, alpha, smoothing, passes, _HEATS[0], rng)
    tries = [_anneal(sample, alpha, smoothing, passes, heat, rng) for heat in _HEATS]
    return max(tries, key=lambda topics: infer_all(topics, sample.counts, alpha, Sweeps(30, 1e-4)).bounds.sum())


def _anneal(
    sample: Corpus, alpha: np.ndarray, smoothing: float, passes: int, warmth: float, rng: np.random.Generator
) -> Topics:
    count = len(alpha)
    sample.forget()
    topics = _blurred_documents(sample, count, rng)
    # A short run has no time to cool, so it is heated less.
    patience = min(1.0, passes / 100)
    heat = (
        np.maximum(warmth * sample.counts.data.sum(dtype=np.float64) / (sample.n_documents * count) / alpha, 1)
        ** patience
    )
    size = topics.table.size
    noise, previous = (rng.random(2 * size, np.float32) - 0.5) * np.float32(12**0.5), None
    with progress("Seeding the topics", passes) as advance:
        for done in np.arange(passes) / passes:
            expected = sample.total(Expectation(topics, alpha * heat ** (1 - done), _SWEEPS)).expected
            if previous is None:
                previous = expected.copy()
            elif done < 0.95:
                amount = _NOISE * patience * (done < 0.85)
                kernels.shake(expected, previous, noise[rng.integers(size) :], _MOMENTUM, amount, thread_count())
            topics = Topics.from_counts(expected, count, smoothing)
            advance(1)
    return topics


def _blurred_documents(sample: Corpus, count: int, rng: np.random.Generator) -> Topics:
    drawn = sample.take(rng.permutation(max(count, sample.n_documents))[:count] % sample.n_documents).toarray().T
    usual = drawn.mean(axis=1, keepdims=True) + drawn.mean()
    start = 10 * drawn + usual * (0.5 + rng.random(drawn.shape, np.float32))
    return Topics.from_counts(padded(start).astype(np.float64), count, 0)
