"""The line between topic models and their compiled kernels: pack the topics, and pass over a batch of documents.

docs/topic-equations.md has the notation. Padded layouts stay behind this line.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Counts, Floats, Integers

Documents: TypeAlias = kernels.Documents
PackedTopics: TypeAlias = kernels.PackedTopics
TopicFactors: TypeAlias = kernels.TopicFactors
CollapsedCounts: TypeAlias = kernels.CollapsedCounts
LEAST_PROBABILITY = 1e-25  # so that a word that no topic has still gets a finite score
_BATCH_TERMS = 2**25  # non-zero counts times topics
_NEGLIGIBLE = 1e-3  # of a document
SPARSE_ALPHA = 0.25  # under a larger one, a topic that has dwindled can come back
_FEWEST_TO_DROP = 48


def pack_counts(counts: Floats, rows: Integers, added: Floats, scale: Floats) -> PackedTopics:
    narrow = rows.astype(np.int32), added.astype(np.float32), scale.astype(np.float32)
    return PackedTopics.from_counts(counts, *narrow, LEAST_PROBABILITY, thread_count())


def sum_counts(counts: Floats, smoothing: float) -> tuple[Floats, float]:
    """Each topic's total, and the sum of log(1 + count / smoothing)."""
    return kernels.sum_counts(counts, smoothing, thread_count())


@dataclass
class DocumentBatch:
    span: slice  # of the documents in their corpus
    documents: Documents


class PackedCounts:
    """Documents over the words that they have. In the kernels a word's number is its place in `words`."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        if counts.shape[1] > 8 * counts.nnz:
            self.words, self._places = np.unique(counts.indices, return_inverse=True)
        else:
            present = np.zeros(counts.shape[1], bool)
            present[counts.indices] = True
            self.words, self._places = np.flatnonzero(present), np.cumsum(present, dtype=np.int32)[counts.indices] - 1
        if not len(self.words):  # no table may be empty
            self.words = np.zeros(1, int)

    def documents(self, start: int, end: int) -> Documents:
        starts = self._counts.indptr[start : end + 1]
        entries = slice(starts[0], starts[-1])
        return Documents(starts - starts[0], self._places[entries], self._counts.data[entries], len(self.words))

    def batches(self, terms_an_entry: int, first: int = 0) -> Iterator[DocumentBatch]:
        """Batches that each take a fraction of a second, where a non-zero count costs this many multiplications."""
        starts, most = self._counts.indptr, max(1, _BATCH_TERMS // max(terms_an_entry, 32))
        edges = [0, len(starts) - 1]
        if starts[-1] + 4 * len(starts) > most:
            work = (starts + 4 * np.arange(len(starts))) // most
            edges = np.union1d(edges, np.flatnonzero(np.diff(work)) + 1).tolist()
        for start, end in pairwise(edges):
            yield DocumentBatch(slice(first + start, first + end), self.documents(start, end))


def collapsed_counts(documents: Documents, start: sparse.coo_array) -> CollapsedCounts:
    """`start` is [topics, words]. A word that has no room for all its topics keeps its largest counts."""
    order = np.argsort(-start.data, kind="stable")
    words, topics = start.col[order].astype(np.int32), start.row[order].astype(np.int32)
    return CollapsedCounts(documents, start.shape[0], words, topics, as_float32(start.data[order]), thread_count())


@dataclass(frozen=True)
class Sweeps:
    """When a document's coordinate ascent stops, and whether it must visit even the topics that have dwindled."""

    most: int
    tolerance: float = 0.0
    exact: bool = True


class TopicPosterior(NamedTuple):
    """For a batch of documents. gamma = alpha + topic_counts."""

    topic_counts: Floats
    bounds: Floats
    factors: TopicFactors


def infer(
    topics: PackedTopics,
    documents: Documents,
    alpha: Floats,
    sweeps: Sweeps,
    start: Floats | None = None,
    groups: Integers | None = None,
    tilts: Floats | None = None,
) -> TopicPosterior:
    """`alpha` is one row, or has a row for each of the `groups`. `start` is the topic counts to go on from."""
    stop_if_abandoned()
    if start is None:
        start = np.broadcast_to(documents.lengths[:, None] / topics.n_topics, (documents.size, topics.n_topics))
    drops = not sweeps.exact and topics.n_topics >= _FEWEST_TO_DROP and alpha.max() <= SPARSE_ALPHA
    alphas, how = _clipped(np.atleast_2d(alpha)), (sweeps.most, sweeps.tolerance, _NEGLIGIBLE * drops, thread_count())
    return TopicPosterior(*kernels.infer_topics(documents, topics, alphas, groups, tilts, start, *how))


def count_words(posterior: TopicPosterior, counts: Floats) -> None:
    """Adds the sum over the documents of n_dw phi_dwk to `counts`, [words, topics]."""
    posterior.factors.count_words(counts, thread_count())


class LabelledPosterior(NamedTuple):
    """For a batch of documents under sLDA, where phi must be kept."""

    topic_counts: Floats
    bounds: Floats
    phi: Floats  # only for handing back to the functions here
    gradients: Floats  # [documents, classes, topics]: of each bound in zeta, if there were sweeps


def infer_labelled(
    topics: PackedTopics,
    documents: Documents,
    alpha: Floats,
    zeta: Floats,
    codes: Integers,
    start: Floats,
    phi: Floats | None,
    sweeps: int,
) -> LabelledPosterior:
    """`phi` is updated in place. If it is None, it follows from the topic counts in `start`."""
    model = topics, _clipped(alpha), zeta
    return LabelledPosterior(
        *kernels.infer_softmax(documents, *model, codes, phi, start, sweeps, sweeps > 0, thread_count())
    )


def count_words_of_phi(topics: PackedTopics, documents: Documents, phi: Floats, counts: Floats) -> None:
    kernels.count_words_of_phi(documents, topics, phi, counts, thread_count())


def solve_margin(
    rows: Floats, codes: Integers, C: float, multipliers: Floats, rng: np.random.Generator, most_passes: int = 300
) -> Floats:
    """Crammer and Singer's SVM. Improves `multipliers` in place, and returns the weights, [columns, classes]."""
    weights = np.ascontiguousarray(np.einsum("dk,dc->kc", rows, multipliers))
    for _ in range(most_passes):
        order = rng.permutation(len(rows)).astype(np.int32)
        if kernels.max_margin_pass(rows, codes, order, C, multipliers, weights) < 1e-2:
            break
    return weights


def _clipped(alpha: Floats) -> Floats:
    """Past these limits alpha acts as zero or as infinity, and the bound would only lose digits."""
    return np.clip(alpha, 1e-30, 1e9)
