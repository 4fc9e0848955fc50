"""The jobs of `bagmix bench`. Both libraries run at their defaults, on the same inputs, and one score judges both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, decomposition, mixture
from sklearn.frozen import FrozenEstimator

from bagmix.benchmark import generated, quality
from bagmix.encoding.fisher import FisherVector
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.mixture.kmeans import KMeans
from bagmix.topics.lda import LDA

_HELD_OUT_ROWS = 4000
_HELD_OUT_DOCUMENTS = 200
_ROWS_A_BAG = 1000
_SPREAD = 0.7  # The blobs overlap, as real clusters do.


@dataclass(frozen=True)
class Contest:
    """One job at one size. `judge` scores what either side returns."""

    work: str
    ours: Callable[[], Any]
    peer: Callable[[], Any] | None
    judge: Callable[[Any], float]


@dataclass(frozen=True)
class Case:
    name: str
    measure: str
    higher_is_better: bool
    contest: Callable[[int], Contest]
    least_size: int
    most_size: int


def _rows_and_held_out(n_rows: int, n_columns: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """There are twice as many blobs as components, so that no fit is exact."""
    values = generated.correlated_blobs(n_rows + _HELD_OUT_ROWS, n_columns, 2 * count, _SPREAD)
    return values[:n_rows], values[n_rows:]


def _mixture(kind: str, n_columns: int, count: int, n_rows: int) -> Contest:
    rows, held_out = _rows_and_held_out(n_rows, n_columns, count)
    ours = GaussianMixture(count, covariance_type=kind, random_state=0)
    peer = mixture.GaussianMixture(count, covariance_type=kind, random_state=0)
    log_likelihood = quality.log_likelihood if kind == "diag" else quality.full_log_likelihood

    def judge(model: Any) -> float:
        return log_likelihood(held_out, model.weights_, model.means_, model.covariances_)

    work = f"{n_rows:,} x {n_columns}, {count} components"
    return Contest(work, partial(ours.fit, rows), partial(peer.fit, rows), judge)


def _kmeans(n_rows: int) -> Contest:
    n_columns, count = 64, 256
    rows, held_out = _rows_and_held_out(n_rows, n_columns, count)
    ours = KMeans(count, random_state=0)
    peer = cluster.KMeans(count, random_state=0)

    def judge(model: Any) -> float:
        return quality.inertia(held_out, model.cluster_centers_)

    work = f"{n_rows:,} x {n_columns}, {count} centres"
    return Contest(work, partial(ours.fit, rows), partial(peer.fit, rows), judge)


def _lda(n_documents: int) -> Contest:
    n_words, n_topics, alpha, smoothing = 2000, 20, 0.1, 0.01
    counts = generated.documents(n_documents + _HELD_OUT_DOCUMENTS, n_words, n_topics, alpha, length=150)
    training, held_out = counts[:n_documents], counts[n_documents:]
    ours = LDA(n_topics, alpha, smoothing=smoothing, random_state=0)
    peer = decomposition.LatentDirichletAllocation(
        n_topics, doc_topic_prior=alpha, topic_word_prior=smoothing, random_state=0
    )

    def judge(model: Any) -> float:
        return quality.completion_perplexity(held_out, model.components_, alpha)

    work = f"{n_documents:,} documents, {n_words:,} words, {n_topics} topics"
    return Contest(work, partial(ours.fit, training), partial(peer.fit, training), judge)


def _fisher_vectors(n_bags: int) -> Contest:
    n_columns, count = 64, 128
    rows, others = _rows_and_held_out(n_bags * _ROWS_A_BAG, n_columns, count)
    bags = np.split(rows, n_bags)
    model = GaussianMixture(count, random_state=0).fit(others)
    encoder = FisherVector(FrozenEstimator(model))

    def judge(vectors: np.ndarray) -> float:
        checked = bags[:8]
        exact = [quality.fisher_vector(bag, model.weights_, model.means_, model.variances_) for bag in checked]
        return quality.least_cosine(vectors[: len(checked)], np.array(exact))

    work = f"{n_bags:,} bags of {_ROWS_A_BAG:,} x {n_columns}, {count} components"
    return Contest(work, partial(encoder.transform, bags), None, judge)


_LIKELIHOOD = "held-out log-likelihood"
CASES = (
    Case("Diagonal mixture", _LIKELIHOOD, True, partial(_mixture, "diag", 64, 64), 2000, 256_000),
    Case("Full mixture", _LIKELIHOOD, True, partial(_mixture, "full", 16, 16), 2000, 256_000),
    Case("k-means", "held-out inertia a row", False, _kmeans, 2000, 256_000),
    Case("LDA", "held-out perplexity", False, _lda, 125, 16_000),
    Case("Fisher vectors", "least cosine with float64 equations", True, _fisher_vectors, 4, 256),
)
