"""LDA in other libraries. Each function converts the corpus and returns the fit, so that only the fit is timed."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln
from sklearn.decomposition import LatentDirichletAllocation

from bagmix.runtime.machine import thread_count

SMOOTHING = 0.01
Fit = Callable[[], np.ndarray]


def sklearn_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int = 10) -> Fit:
    """Its default fit, under the same priors."""
    options = {"doc_topic_prior": alpha, "topic_word_prior": SMOOTHING, "max_iter": n_iter, "random_state": 0}
    return lambda: LatentDirichletAllocation(n_topics, **options).fit(counts).components_


def gensim_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaMulticore

    corpus = list(Sparse2Corpus(counts, documents_columns=False))
    words = {word: str(word) for word in range(counts.shape[1])}
    options = {"alpha": alpha, "eta": SMOOTHING, "passes": n_iter, "eval_every": None, "random_state": 0}
    options |= {"workers": thread_count(), "chunksize": 500}  # so that each worker has a part of a small corpus
    return lambda: LdaMulticore(corpus, n_topics, words, **options).get_topics()


def tomotopy_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    """Each call of the fit goes on for `n_iter` more sweeps."""
    import tomotopy

    model = tomotopy.LDAModel(k=n_topics, alpha=alpha, eta=SMOOTHING, seed=0)
    model.optim_interval = 0  # Every library is scored under the same alpha.
    for tokens in _tokens(counts):
        model.add_doc(tokens)

    def fit() -> np.ndarray:
        model.train(n_iter, workers=thread_count())
        topics = np.full((n_topics, counts.shape[1]), SMOOTHING)
        seen = [int(word) for word in model.used_vocabs]
        topics[:, seen] = [model.get_topic_word_dist(topic, normalize=False) for topic in range(n_topics)]
        return topics

    return fit


def warp_lda(counts: sparse.csr_matrix, n_topics: int, alpha: float, n_iter: int) -> Fit:
    """topica's WarpLDA, with one last sample and no draws kept, so that only the sweeps are timed."""
    import topica

    options = {"alpha_sum": alpha * n_topics, "beta": SMOOTHING, "optimize_interval": 0, "seed": 0}
    model, documents = topica.LDA(n_topics, sampler="warp", num_threads=thread_count(), **options), _tokens(counts)

    def fit() -> np.ndarray:
        model.fit(documents, iters=n_iter, num_samples=1, sample_interval=1, keep_theta_draws=False, progress=False)
        found = np.asarray(model.topic_word)
        topics = np.repeat(found.min(axis=1, keepdims=True), counts.shape[1], axis=1)
        topics[:, [int(word) for word in model.vocabulary]] = found
        return topics

    return fit


def _tokens(counts: sparse.csr_matrix) -> list[list[str]]:
    return [np.repeat(each.indices, each.data.astype(int)).astype(str).tolist() for each in counts if each.nnz]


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
