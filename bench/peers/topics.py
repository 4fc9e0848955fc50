"""LDA in other libraries. Each function converts the corpus and returns the fit, so that only the fit is timed."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln
from sklearn.base import clone
from sklearn.decomposition import LatentDirichletAllocation

from bagmix.runtime.machine import thread_count

SMOOTHING = 0.1
Fit = Callable[[], np.ndarray]


def sklearn_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    model = LatentDirichletAllocation(
        n_topics,
        doc_topic_prior=alpha,
        topic_word_prior=SMOOTHING,
        max_iter=n_iter,
        n_jobs=thread_count(),
        random_state=0,
    )
    single = counts.astype(np.float32)
    clone(model).set_params(max_iter=1).fit(single[:8])  # Starts the worker processes, which is not to be timed.
    return lambda: model.fit(single).components_


def gensim_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    corpus = list(Sparse2Corpus(counts, documents_columns=False))
    words = {word: str(word) for word in range(counts.shape[1])}
    options = {"alpha": alpha, "eta": SMOOTHING, "passes": n_iter, "eval_every": None, "random_state": 0}
    return lambda: LdaModel(corpus, n_topics, words, **options).get_topics()


def tomotopy_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    """The fit can be run once."""
    import tomotopy

    model = tomotopy.LDAModel(k=n_topics, alpha=alpha, eta=SMOOTHING, seed=0)
    model.optim_interval = 0  # Every library is scored under the same alpha.
    for document in counts:
        model.add_doc(np.repeat(document.indices, document.data.astype(int)).astype(str).tolist())

    def fit() -> np.ndarray:
        model.train(n_iter, workers=thread_count())
        topics = np.full((n_topics, counts.shape[1]), SMOOTHING)
        seen = [int(word) for word in model.used_vocabs]
        topics[:, seen] = [model.get_topic_word_dist(topic, normalize=False) for topic in range(n_topics)]
        return topics

    return fit


def numpy_bounds(counts: np.ndarray, topics: np.ndarray, alpha: float, max_sweeps: int, sweep_tol: float) -> np.ndarray:
    """Each document's bound, from float32 products over the documents that have not yet converged."""
    n_topics, lengths = len(topics), counts.sum(axis=1)
    gamma = np.repeat(alpha + lengths[:, None] / n_topics, n_topics, axis=1)
    active, active_counts = np.arange(len(counts)), counts
    for _ in range(max_sweeps):
        before = gamma[active]
        theta = np.exp(digamma(before))
        ratios = theta @ topics
        gamma[active] = after = alpha + theta * (np.divide(active_counts, ratios, out=ratios) @ topics.T)
        moving = np.abs(after - before).max(axis=1) >= sweep_tol * lengths[active]
        if not moving.any():
            break
        if not moving.all():
            active, active_counts = active[moving], active_counts[moving]
    log_theta = digamma(gamma) - digamma(gamma.sum(axis=1, keepdims=True))
    words = (counts * np.log(np.exp(log_theta) @ topics)).sum(axis=1, dtype=np.float64)
    gamma = gamma.astype(np.float64)
    prior = gammaln(n_topics * alpha) - n_topics * gammaln(alpha)
    return words + prior + ((alpha - gamma) * log_theta + gammaln(gamma)).sum(axis=1) - gammaln(gamma.sum(axis=1))
