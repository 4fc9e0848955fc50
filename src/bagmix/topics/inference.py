"""Inference on new documents, under a fitted model's topics."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from bagmix.topics.kernels import Documents, PackedCounts, Sweeps, infer
from bagmix.topics.topics import GivenTopics, Topics
from bagmix.utils.typing import Counts, Floats
from bagmix.utils.validation import check_parameters

_SWEEPS_A_CALL = 100


def checked_alpha(alpha: ArrayLike, n_topics: int) -> Floats:
    values = np.asarray(alpha, np.float64)
    if values.shape not in ((), (n_topics,)) or not ((values > 0) & (values < np.inf)).all():
        raise ValueError(f"alpha must be a positive number, or one for each of the {n_topics} topics, not {alpha!r}")
    return np.broadcast_to(values, n_topics).copy()


def sweeps_of(estimator: BaseEstimator) -> Sweeps:
    check_parameters(estimator, "max_sweeps", "sweep_tol")
    return Sweeps(estimator.max_sweeps, estimator.sweep_tol, getattr(estimator, "exact", True))


def topics_of(estimator: BaseEstimator) -> list[GivenTopics]:
    """Each set of topics in `components_`, of which css-LDA has one for each class."""
    components = np.asarray(estimator.components_)
    if components.shape[-1:] != (estimator.n_features_in_,):
        raise ValueError(f"the topics have shape {components.shape}, but there are {estimator.n_features_in_} words")
    return [GivenTopics(each) for each in (components if components.ndim == 3 else [components])]


class Inferred(NamedTuple):
    """gamma = alpha + topic_counts, and phi_dwk = beta_kw weights_dk ratios_dw / n_dw."""

    topic_counts: Floats
    bounds: Floats
    weights: Floats
    ratios: Floats


def posterior_of(counts: Counts, topics: Topics, alpha: ArrayLike, sweeps: Sweeps) -> Inferred:
    alpha, documents = checked_alpha(alpha, topics.count), PackedCounts(counts)
    packed = topics.packed(documents.words)
    found = (infer(packed, each, alpha, sweeps) for each in _short_batches(documents, topics.count, sweeps))
    parts = [(each.topic_counts, each.bounds, each.factors.weights, each.factors.ratios) for each in found]
    topic_counts, *others = map(np.concatenate, zip(*parts, strict=True))
    return Inferred(topic_counts.astype(np.float64), *others)


def posterior_under(estimator: BaseEstimator, counts: Counts, topic_set: int = 0) -> Inferred:
    return posterior_of(counts, topics_of(estimator)[topic_set], estimator.alpha_, sweeps_of(estimator))


def bounds_under(counts: Counts, topic_sets: Sequence[Topics], alphas: ArrayLike, sweeps: Sweeps) -> Floats:
    """[documents, models]: the evidence lower bound under each set of topics with each row of `alphas`."""
    documents, n_topics = PackedCounts(counts), topic_sets[0].count
    batches = list(_short_batches(documents, n_topics, sweeps))
    checked = [checked_alpha(alpha, n_topics) for alpha in np.asarray(alphas)]
    bounds = [
        np.concatenate([infer(packed, each, alpha, sweeps).bounds for each in batches])
        for packed in (topics.packed(documents.words) for topics in topic_sets)
        for alpha in checked
    ]
    return np.column_stack(bounds)


def proportions(amounts: Floats) -> Floats:
    totals = amounts.sum(axis=-1, keepdims=True)
    return amounts / np.where(totals > 0, totals, 1)


def _short_batches(counts: PackedCounts, n_topics: int, sweeps: Sweeps) -> Iterator[Documents]:
    """Batches that take a fraction of a second even if every sweep is used."""
    return (batch.documents for batch in counts.batches(max(n_topics, 32) * (1 + sweeps.most // _SWEEPS_A_CALL)))
