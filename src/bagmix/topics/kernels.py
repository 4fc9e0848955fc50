"""The line between topic models and their compiled kernels: pack the topics, and pass over a batch of documents.

docs/topic-equations.md has the notation. Padded layouts stay behind this line.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from bagmix.runtime.machine import kernels, thread_count
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils import fields
from bagmix.utils.typing import Counts, Floats, Integers

Documents: TypeAlias = kernels.Documents

LEAST_PROBABILITY = 1e-25  # so that a word that no topic has still gets a finite score
_BATCH_TERMS = 2**25  # non-zero counts times topics


def checked_components(components: Floats) -> Floats:
    if components.ndim != 2 or not components.size or not ((components >= 0) & (components <= 1.001)).all():
        raise ValueError("the topics must be a 2-D array of probabilities, a row for each topic")
    return components


class Topics:
    def __init__(self, packed: kernels.PackedTopics) -> None:
        self._packed, self.count = packed, packed.n_topics

    @classmethod
    def of(cls, components: Floats) -> "Topics":
        return cls(kernels.PackedTopics(np.maximum(checked_components(components).T, LEAST_PROBABILITY)))

    @classmethod
    def from_counts(cls, expected: Floats, smoothing: float) -> "Topics":
        """The M step, from [words, topics] expected counts."""
        return cls(kernels.PackedTopics.from_counts(expected, smoothing, LEAST_PROBABILITY, thread_count()))

    @property
    def by_word(self) -> Floats:
        """[words, topics] probabilities, in float32."""
        return self._packed.probabilities

    def components(self) -> Floats:
        components = np.ascontiguousarray(self.by_word.T, np.float64)
        return components / components.sum(axis=1, keepdims=True)

    def log_prior(self, smoothing: float) -> float:
        """What the smoothing adds to the objective that EM climbs."""
        return smoothing * float(np.log(self.by_word).sum(dtype=np.float64))


CHECKPOINTED_TOPICS = fields.Field(
    lambda stored, _: Topics(kernels.PackedTopics(stored)), lambda topics: topics.by_word
)


@dataclass
class DocumentBatch:
    span: slice  # of the documents in their corpus
    documents: Documents


def batches_of(counts: Counts, terms_an_entry: int, first: int = 0) -> Iterator[DocumentBatch]:
    """Batches that each take a fraction of a second, where a non-zero count costs this many multiplications."""
    work = (counts.indptr + 4 * np.arange(len(counts.indptr))) // max(1, _BATCH_TERMS // max(terms_an_entry, 32))
    edges = np.unique([0, *(np.flatnonzero(np.diff(work)) + 1), counts.shape[0]]).tolist()
    for start, end in pairwise(edges):
        entries = slice(counts.indptr[start], counts.indptr[end])
        starts = counts.indptr[start : end + 1] - entries.start
        documents = Documents(starts, counts.indices[entries], counts.data[entries], counts.shape[1])
        yield DocumentBatch(slice(first + start, first + end), documents)


@dataclass(frozen=True)
class Sweeps:
    """When a document's coordinate ascent stops, and whether it takes the collapsed update."""

    most: int
    tolerance: float = 0.0
    collapsed: bool = False


@dataclass
class TopicPosterior:
    """For a batch of documents. phi_dwk = beta_kw weights_dk ratios_dw / n_dw, and gamma = alpha + topic_counts."""

    topic_counts: Floats
    bounds: Floats
    weights: Floats
    ratios: Floats


def infer(
    topics: Topics,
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
        start = np.broadcast_to(documents.lengths[:, None] / topics.count, (documents.size, topics.count))
    alphas, how = _clipped(np.atleast_2d(alpha)), (sweeps.most, sweeps.tolerance, sweeps.collapsed, thread_count())
    return TopicPosterior(*kernels.infer_topics(documents, topics._packed, alphas, groups, tilts, start, *how))


def expected_counts(topics: Topics, documents: Documents, posterior: TopicPosterior) -> Floats:
    """[words, topics]: the sum over the documents of n_dw phi_dwk."""
    return kernels.expected_counts(documents, topics._packed, posterior.weights, posterior.ratios, thread_count())


class LabelledPosterior(NamedTuple):
    """For a batch of documents under sLDA, where phi must be kept."""

    topic_counts: Floats
    bounds: Floats
    phi: Floats  # only for handing back to the functions here
    gradients: Floats  # [documents, classes, topics]: of each bound in zeta, if there were sweeps


def infer_labelled(
    topics: Topics,
    documents: Documents,
    alpha: Floats,
    zeta: Floats,
    codes: Integers,
    start: Floats,
    phi: Floats | None,
    sweeps: int,
) -> LabelledPosterior:
    """`phi` is updated in place. If it is None, it follows from the topic counts in `start`."""
    model = topics._packed, _clipped(alpha), zeta
    return LabelledPosterior(
        *kernels.infer_softmax(documents, *model, codes, phi, start, sweeps, sweeps > 0, thread_count())
    )


def expected_counts_of_phi(topics: Topics, documents: Documents, phi: Floats) -> Floats:
    return kernels.expected_counts_of_phi(documents, topics._packed, phi, thread_count())


def solve_margin(rows: Floats, codes: Integers, C: float, multipliers: Floats, rng: np.random.Generator) -> Floats:
    """Crammer and Singer's SVM. Improves `multipliers` in place, and returns the weights, [columns, classes]."""
    weights = np.ascontiguousarray(np.einsum("dk,dc->kc", rows, multipliers))
    for _ in range(300):
        order = rng.permutation(len(rows)).astype(np.int32)
        if kernels.max_margin_pass(rows, codes, order, C, multipliers, weights) < 1e-2:
            break
    return weights


class Perturbation:
    """Adds momentum to expected counts, and noise like that of a Gibbs sampler's counts."""

    def __init__(self, topics: Topics, rng: np.random.Generator) -> None:
        # Fresh noise would cost more than a pass, so each pass reads this at a random offset. Its variance is 1.
        self._rng, self._size = rng, topics._packed.size
        self._noise = (rng.random(2 * self._size, np.float32) - 0.5) * np.float32(12**0.5)
        self._previous: Floats | None = None

    def apply(self, expected: Floats, momentum: float, amount: float) -> None:
        if self._previous is None:
            self._previous = expected.copy()
        else:
            noise = self._noise[self._rng.integers(self._size) :]
            kernels.perturb(expected, self._previous, noise, momentum, amount, thread_count())


def _clipped(alpha: Floats) -> Floats:
    """Past these limits alpha acts as zero or as infinity, and the bound would only lose digits."""
    return np.clip(alpha, 1e-30, 1e9)
