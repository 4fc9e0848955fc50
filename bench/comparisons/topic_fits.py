"""The default `LDA.fit` against other libraries, and how its cost grows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

import bagmix
from bagmix.benchmark import quality
from bench import datasets, jobs
from bench.comparisons.measuring import Row, at_most, interleaved, once
from bench.datasets import sized
from bench.peers import topics as peers


class Outcome(NamedTuple):
    seconds: float
    perplexity: float
    npmi: float


class Peer(NamedTuple):
    name: str
    prepare: Callable[..., peers.Fit]
    n_iter: int
    target: float | None
    most_topics: int = 1000


PEERS = {
    "tomotopy": Peer("tomotopy, 200 sweeps", peers.tomotopy_lda, 200, 5),
    "long-tomotopy": Peer("tomotopy, 1,000 sweeps", peers.tomotopy_lda, 1000, None),
    "warp": Peer("WarpLDA, 300 sweeps", peers.warp_lda, 300, 1),
    "scikit-learn": Peer("scikit-learn's default", peers.sklearn_lda, 10, 30, 100),
    "gensim": Peer("gensim's `LdaMulticore`, 10 passes", peers.gensim_lda, 10, None, 20),
}
# Long runs of more topics than these would take hours.
_MOST_TOPICS_IN_A_LONG_RUN = {"ap": 500, "news": 100, "few posts": 500, "scenes": 0}


def alpha_for(corpus: str, n_topics: int) -> float:
    return 1.0 if corpus == "scenes" else min(0.1, 5 / n_topics)


def our_lda(corpus: str, n_topics: int) -> bagmix.LDA:
    return bagmix.LDA(n_topics, alpha_for(corpus, n_topics), smoothing=peers.SMOOTHING, random_state=0)


def judged(corpus: str, seconds: float, topics: np.ndarray) -> Outcome:
    training, held_out = datasets.counts(corpus)
    perplexity = quality.completion_perplexity(held_out, topics, alpha_for(corpus, len(topics)))
    return Outcome(seconds, perplexity, quality.npmi(training, topics))


def peer_outcome(key: str, corpus: str, n_topics: int) -> Outcome:
    peer = PEERS[key]
    fit = peer.prepare(datasets.counts(corpus)[0], n_topics, alpha_for(corpus, n_topics), sized(peer.n_iter, 1))
    return judged(corpus, *once(fit))


def peers_at(corpus: str, n_topics: int) -> list[str]:
    keys = [key for key, peer in PEERS.items() if n_topics <= peer.most_topics and (key != "gensim" or corpus == "ap")]
    return [key for key in keys if key != "long-tomotopy" or n_topics <= _MOST_TOPICS_IN_A_LONG_RUN[corpus]]


def default_fit(corpus: str, n_topics: int, keys: list[str] | None = None):
    n_topics, training = sized(n_topics, 3), datasets.counts(corpus)[0]
    [timed] = interleaved(lambda: our_lda(corpus, n_topics).fit(training).components_, rounds=3)
    ours = judged(corpus, *timed)
    for key in keys or peers_at(corpus, n_topics):
        peer, theirs, is_long = PEERS[key], peer_outcome(key, corpus, n_topics), key == "long-tomotopy"
        holds = ours.perplexity <= theirs.perplexity * (1.01 if is_long else 1)
        holds &= not is_long or ours.npmi >= theirs.npmi - 0.01
        scores = f"perplexity {ours.perplexity:.0f} against {theirs.perplexity:.0f}; "
        scores += f"NPMI {ours.npmi:.3f} against {theirs.npmi:.3f}"
        work = f"`LDA.fit`, {corpus}, {n_topics:,} topics"
        target = None if corpus == "scenes" else 1 if is_long else peer.target  # the targets are for text
        yield Row(work, ours.seconds, peer.name, theirs.seconds, target, scores, holds)


def with_more_words(counts: sparse.csr_matrix, factor: int) -> sparse.csr_matrix:
    """The same tokens, where each document spells each word in one of `factor` ways."""
    words = counts.indices * factor + np.random.default_rng(0).integers(factor, size=counts.nnz)
    return sparse.csr_matrix((counts.data, words, counts.indptr), (counts.shape[0], counts.shape[1] * factor))


def growth():
    few, many = sized(100, 3), sized(1000, 6)
    for corpus in "ap", "news":
        fits = [partial(our_lda(corpus, count).fit, datasets.counts(corpus)[0]) for count in (many, few)]
        yield at_most(3, f"`LDA.fit`, {corpus}, 1,000 topics", "100 topics", *fits)
    training, held_out = datasets.counts("ap")
    wide, wide_held_out = with_more_words(training, 10), with_more_words(held_out, 10)
    for count in few, many:
        fits = [partial(our_lda("ap", count).fit, counts) for counts in (wide, training)]
        yield at_most(2, f"`LDA.fit`, ap with ten times the words, {count:,} topics", "ap", *fits)

    model, documents = our_lda("ap", few).fit(wide), list(wide_held_out)
    alone, together = interleaved(lambda: [*map(model.transform, documents)], partial(model.transform, wide_held_out))
    each, in_batch = alone.seconds / len(documents), together.seconds / len(documents)
    work = "`LDA.transform` of one document, 100 topics, 104,730 words"
    yield Row(work, each, "one document of a batch", in_batch, in_batch / (3 * in_batch + 2e-4))

    models = [(our_lda("ap", few).fit(counts), counts[:256]) for counts in (wide, training)]
    steps = [partial(model.partial_fit(batch).partial_fit, batch) for model, batch in models]
    yield at_most(2, "`LDA.partial_fit` of 256 documents, ap with ten times the words", "ap", *steps)


def one_pass(corpus: str):
    training, n_topics = datasets.counts(corpus)[0], sized(100, 3)
    online = jobs.online_lda(training, n_topics, alpha_for(corpus, n_topics), peers.SMOOTHING)
    whole = judged(corpus, *once(lambda: our_lda(corpus, n_topics).fit(training).components_))
    ours = judged(corpus, *once(online))
    scores = f"perplexity {ours.perplexity:.0f} against {whole.perplexity:.0f}"
    holds = ours.perplexity < 1.03 * whole.perplexity
    yield Row(
        f"One pass of `LDA.partial_fit`, {corpus}, 100 topics",
        ours.seconds,
        "`fit`",
        whole.seconds,
        None,
        scores,
        holds,
    )
