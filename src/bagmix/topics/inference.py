"""The one variational inference, which every topic model uses or extends."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.runtime.derived import derived
from bagmix.runtime.machine import kernels, thread_count, whole_vectors
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.topics.corpus import batches_of
from bagmix.utils.validation import check_amount, check_count

LEAST_PROBABILITY = 1e-25  # so that a word that no topic has still gets a finite score
_SWEEPS_A_CALL = 100


def padded(values: np.ndarray) -> np.ndarray:
    """Float32, with the last axis filled out with zeros to whole vectors."""
    result = np.zeros((*values.shape[:-1], whole_vectors(values.shape[-1])), np.float32)
    result[..., : values.shape[-1]] = values
    return result


def checked_components(components: np.ndarray) -> np.ndarray:
    if components.ndim != 2 or not components.size or not ((components >= 0) & (components <= 1.001)).all():
        raise ValueError("the topics must be a 2-D array of probabilities, a row for each topic")
    return components


@dataclass(frozen=True)
class Topics:
    table: np.ndarray  # [words, padded topics]
    count: int

    @classmethod
    def of(cls, components: np.ndarray) -> "Topics":
        return cls(padded(np.maximum(checked_components(components).T, LEAST_PROBABILITY)), len(components))

    @classmethod
    def from_counts(cls, expected: np.ndarray, count: int, smoothing: float) -> "Topics":
        """The M step, from [words, padded topics] expected counts."""
        return cls(kernels.normalise_topics(expected, count, smoothing, LEAST_PROBABILITY, thread_count()), count)

    def components(self) -> np.ndarray:
        components = np.ascontiguousarray(self.table[:, : self.count].T, np.float64)
        return components / components.sum(axis=1, keepdims=True)

    def log_prior(self, smoothing: float) -> float:
        """What the smoothing adds to the objective that EM climbs."""
        return smoothing * float(np.log(self.table[:, : self.count]).sum(dtype=np.float64))


def topics_of(owner: Any) -> list[Topics]:
    """Each set of topics in the owner's `components_`, packed again only if those have changed."""
    current = np.asarray(owner.components_, np.float64)

    def build() -> tuple[np.ndarray, list[Topics]]:
        return current.copy(), [Topics.of(each) for each in (current if current.ndim == 3 else [current])]

    return derived(owner, build, lambda form: np.array_equal(form[0], current))[1]


def checked_alpha(alpha: Any, n_topics: int) -> np.ndarray:
    values = np.asarray(alpha, np.float64)
    if values.shape not in ((), (n_topics,)) or not ((values > 0) & (values < np.inf)).all():
        raise ValueError(f"alpha must be a positive number, or one for each of the {n_topics} topics, not {alpha!r}")
    return np.broadcast_to(values, n_topics).copy()


def packed_alpha(alpha: np.ndarray) -> np.ndarray:
    # Past these limits alpha acts as zero or as infinity, and the bound would only lose digits.
    return padded(np.clip(alpha, 1e-30, 1e9))


@dataclass(frozen=True)
class Sweeps:
    most: int
    tolerance: float = 0.0
    collapsed: bool = False

    @classmethod
    def of(cls, estimator: Any) -> "Sweeps":
        check_count("max_sweeps", estimator.max_sweeps, highest=2**30)
        check_amount("sweep_tol", estimator.sweep_tol)
        return cls(estimator.max_sweeps, estimator.sweep_tol)


@dataclass
class Posterior:
    """For a batch of documents. phi_dwk = beta_kw weights_dk ratios_dw / n_dw, and gamma = alpha + topic_counts."""

    topic_counts: np.ndarray
    bounds: np.ndarray
    weights: np.ndarray
    ratios: np.ndarray


def even_start(documents: Any, n_topics: int) -> np.ndarray:
    return padded(np.broadcast_to(documents.lengths[:, None] / n_topics, (documents.size, n_topics)))


def infer(
    topics: Topics,
    documents: Any,
    alpha: np.ndarray,
    sweeps: Sweeps,
    start: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    tilts: np.ndarray | None = None,
) -> Posterior:
    """`alpha` has a row for each group of documents, or is one row. `start` is left as it is."""
    stop_if_abandoned()
    topic_counts = even_start(documents, topics.count) if start is None else start.copy()
    alphas = packed_alpha(np.atleast_2d(alpha))
    how = (sweeps.most, sweeps.tolerance, sweeps.collapsed, thread_count())
    return Posterior(
        topic_counts,
        *kernels.infer_topics(documents, topics.table, topics.count, alphas, groups, tilts, topic_counts, *how),
    )


def short_batches(counts: sparse.csr_array, n_topics: int, sweeps: Sweeps) -> Iterator[Any]:
    """Batches that take a fraction of a second even if every sweep is used."""
    return (batch.documents for batch in batches_of(counts, max(n_topics, 32) * (1 + sweeps.most // _SWEEPS_A_CALL)))


def infer_all(topics: Topics, counts: sparse.csr_array, alpha: np.ndarray, sweeps: Sweeps) -> Posterior:
    """The topic counts and weights come without their padding."""
    parts = [infer(topics, documents, alpha, sweeps) for documents in short_batches(counts, topics.count, sweeps)]
    topic_counts, bounds, weights, ratios = map(
        np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)
    )
    return Posterior(topic_counts[:, : topics.count].astype(np.float64), bounds, weights[:, : topics.count], ratios)


def proportions(amounts: np.ndarray) -> np.ndarray:
    totals = amounts.sum(axis=-1, keepdims=True)
    return amounts / np.where(totals > 0, totals, 1)
