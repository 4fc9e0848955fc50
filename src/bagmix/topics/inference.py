"""Inference on new documents, under a fitted model's topics."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bagmix.runtime.derived import derived
from bagmix.topics.kernels import Documents, Sweeps, TopicPosterior, Topics, batches_of, infer
from bagmix.utils.typing import Counts, Floats
from bagmix.utils.validation import check_amount, check_count

_SWEEPS_A_CALL = 100


def checked_alpha(alpha: ArrayLike, n_topics: int) -> Floats:
    values = np.asarray(alpha, np.float64)
    if values.shape not in ((), (n_topics,)) or not ((values > 0) & (values < np.inf)).all():
        raise ValueError(f"alpha must be a positive number, or one for each of the {n_topics} topics, not {alpha!r}")
    return np.broadcast_to(values, n_topics).copy()


def sweeps_of(estimator: BaseEstimator) -> Sweeps:
    check_count("max_sweeps", estimator.max_sweeps, highest=2**30)
    check_amount("sweep_tol", estimator.sweep_tol)
    return Sweeps(estimator.max_sweeps, estimator.sweep_tol)


def topics_of(estimator: BaseEstimator) -> list[Topics]:
    """Each set of topics in `components_`, of which css-LDA has one for each class. They are packed anew if edited."""
    current = np.asarray(estimator.components_, np.float64)

    def build() -> tuple[Floats, list[Topics]]:
        return current.copy(), [Topics.of(each) for each in (current if current.ndim == 3 else [current])]

    return derived(estimator, build, lambda form: np.array_equal(form[0], current))[1]


def posterior_of(counts: Counts, topics: Topics, alpha: ArrayLike, sweeps: Sweeps) -> TopicPosterior:
    alpha = checked_alpha(alpha, topics.count)
    parts = [infer(topics, documents, alpha, sweeps) for documents in _short_batches(counts, topics.count, sweeps)]
    topic_counts, *others = map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
    return TopicPosterior(topic_counts.astype(np.float64), *others)


def posterior_under(estimator: BaseEstimator, counts: Counts, topic_set: int = 0) -> TopicPosterior:
    return posterior_of(counts, topics_of(estimator)[topic_set], estimator.alpha_, sweeps_of(estimator))


def bounds_under(counts: Counts, models: Iterable[tuple[Topics, ArrayLike]], sweeps: Sweeps) -> Floats:
    """[documents, models]: the evidence lower bound under each pair of topics and alpha."""
    pairs = [(topics, checked_alpha(alpha, topics.count)) for topics, alpha in models]
    bounds = [
        np.column_stack([infer(topics, documents, alpha, sweeps).bounds for topics, alpha in pairs])
        for documents in _short_batches(counts, pairs[0][0].count, sweeps)
    ]
    return np.concatenate(bounds)


def proportions(amounts: Floats) -> Floats:
    totals = amounts.sum(axis=-1, keepdims=True)
    return amounts / np.where(totals > 0, totals, 1)


def _short_batches(counts: Counts, n_topics: int, sweeps: Sweeps) -> Iterator[Documents]:
    """Batches that take a fraction of a second even if every sweep is used."""
    return (batch.documents for batch in batches_of(counts, max(n_topics, 32) * (1 + sweeps.most // _SWEEPS_A_CALL)))
