"""scikit-learn's latent Dirichlet allocation."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np
from sklearn import decomposition
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bagmix.compat.base import checked_by_sklearn, on_kernels, result_type
from bagmix.data.inputs import as_count_matrix
from bagmix.data.source import Source
from bagmix.runtime.config import config_context
from bagmix.runtime.machine import thread_count
from bagmix.topics.base import require_room_for_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Expectation, VariationalEM
from bagmix.topics.inference import proportions
from bagmix.topics.kernels import Sweeps
from bagmix.topics.pseudo_counts import PseudoCounts
from bagmix.topics.seeding import seed_topics
from bagmix.topics.topics import CountedTopics, Topics
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import Counts, CountsLike, Floats

_NOMINAL_LENGTH = 1000  # our sweeps stop on a change for each word of the document, and scikit-learn's on a plain one


class LatentDirichletAllocation(decomposition.LatentDirichletAllocation):
    """`sklearn.decomposition.LatentDirichletAllocation`, on bagmix's kernels.

    Examples
    --------
    >>> from bagmix.compat import LatentDirichletAllocation
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 0, 0], [0, 0, 8, 9], [0, 0, 7, 6]])
    >>> lda = LatentDirichletAllocation(2, random_state=0).fit(counts)
    >>> lda.components_.sum(axis=0).round().tolist()  # each word's count, and twice the prior of 0.5
    [16.0, 16.0, 16.0, 16.0]
    """

    @on_kernels
    def fit(self, X: CountsLike, y: object = None) -> Self:
        """Seeds the topics, and makes `max_iter` passes over the documents, or stops once the perplexity settles."""
        checked_by_sklearn(self)
        with undone_on_failure(self), self._threads():
            counts, last = self._begin(X), math.inf
            passes = self._online_passes(counts) if self.learning_method == "online" else self._batch_passes(counts)
            topics = next(passes)
            for number, topics in enumerate(islice(passes, self.max_iter), 1):
                report, change = f"pass {number} of {self.max_iter}", math.inf
                if self.evaluate_every > 0 and number % self.evaluate_every == 0:
                    perplexity = _perplexity(self._posterior(topics), counts)
                    report, change, last = f"{report}: perplexity {perplexity:.4f}", abs(perplexity - last), perplexity
                if self.verbose:
                    print(report)
                if change < self.perp_tol:
                    break
                self.n_iter_ = number
            self._take_up(self._posterior(topics), X)
            self.bound_ = _perplexity(self._posterior(self.components_), counts)
        return self

    @on_kernels
    def partial_fit(self, X: CountsLike, y: object = None) -> Self:
        """Learns from more documents by online variational Bayes, as if they were a sample of `total_samples`."""
        checked_by_sklearn(self)
        with undone_on_failure(self), self._threads():
            if hasattr(self, "components_"):
                counts, posterior = (
                    as_count_matrix(self, X, reset=False),
                    self._posterior(self.components_.astype(float)),
                )
            else:
                posterior = self._online_start(counts := self._begin(X))
            self._learn(posterior, counts, self.total_samples)
            self._take_up(posterior, X)
        return self

    @on_kernels
    def transform(self, X: CountsLike, *, normalize: bool = True) -> Floats:
        """Each document's expected topic proportions or, without `normalize`, its Dirichlet posterior."""
        with self._threads():
            gammas = self._fitted().infer(as_count_matrix(self, X, reset=False))[0]
        return (proportions(gammas) if normalize else gammas).astype(result_type(X), copy=False)

    @on_kernels
    def score(self, X: CountsLike, y: object = None) -> float:
        """The evidence lower bound of the documents and the topics together."""
        with self._threads():
            posterior = self._scored()
            return np.float64(posterior.infer(as_count_matrix(self, X, reset=False))[1] - posterior.divergence())

    @on_kernels
    def perplexity(self, X: CountsLike, sub_sampling: bool = False) -> float:
        """exp(-score / words). With `sub_sampling`, the documents stand for `total_samples` of them."""
        with self._threads():
            posterior, counts = self._scored(), as_count_matrix(self, X, reset=False)
            return _perplexity(posterior, counts, self.total_samples / counts.shape[0] if sub_sampling else 1)

    def _begin(self, X: CountsLike) -> Counts:
        counts = as_count_matrix(self, X, reset=True)
        require_room_for_topics(self.n_components, counts.shape[1])
        self.doc_topic_prior_ = self.doc_topic_prior or 1 / self.n_components
        self.topic_word_prior_ = self.topic_word_prior or 1 / self.n_components
        self.random_state_, self.n_iter_, self.n_batch_iter_ = check_random_state(self.random_state), 0, 1
        return counts

    def _threads(self) -> AbstractContextManager[None]:
        return config_context(threads=min(self.n_jobs, thread_count()) if self.n_jobs and self.n_jobs > 0 else None)

    def _batch_passes(self, counts: Counts) -> Iterator[Topics | Floats]:
        """The topics after seeding, and then after each pass."""
        corpus, alpha = Corpus(Source.of(counts), self.n_components), np.full(self.n_components, self.doc_topic_prior_)
        em = VariationalEM(self.topic_word_prior_, max(self.max_iter, 1), tol=0)
        start = seed_topics(corpus, alpha, em, seeded(self.random_state_))
        model = DirichletModel(Expectation(alpha, exact=False, start=start.topic_counts), corpus.n_documents)
        for fit in em.passes(corpus, start.topics, model):
            self.n_batch_iter_ = 1 + len(fit.objectives)
            yield fit.topics

    def _online_passes(self, counts: Counts) -> Iterator[Topics | Floats]:
        posterior = self._online_start(counts)
        while True:
            yield posterior.values
            self._learn(posterior, counts, counts.shape[0])

    def _online_start(self, counts: Counts) -> PseudoCounts:
        """Every word begins with about one count in every topic, or a topic could never take up a new word."""
        posterior = self._posterior(next(self._batch_passes(counts)))
        posterior.values += self.random_state_.gamma(100, 0.01, posterior.values.shape)
        return posterior

    def _learn(self, posterior: PseudoCounts, counts: Counts, n_documents: float) -> None:
        for first in range(0, counts.shape[0], self.batch_size):
            step = (self.learning_offset + self.n_batch_iter_) ** -self.learning_decay
            posterior.learn(counts[first : first + self.batch_size], n_documents, step)
            self.n_batch_iter_ += 1

    def _posterior(self, topics: Topics | Floats) -> PseudoCounts:
        if not isinstance(topics, np.ndarray):
            assert isinstance(topics, CountedTopics)
            topics = topics.components() * (topics.totals + topics.smoothing * topics.counts.n_words)[:, None]
        sweeps = Sweeps(self.max_doc_update_iter, self.mean_change_tol / _NOMINAL_LENGTH)
        return PseudoCounts(topics, self.doc_topic_prior_, self.topic_word_prior_, sweeps)

    def _fitted(self) -> PseudoCounts:
        """As in scikit-learn, documents are inferred under `exp_dirichlet_component_`, whatever `components_` is."""
        check_is_fitted(self, ["components_", "exp_dirichlet_component_"])
        return replace(self._posterior(np.asarray(self.components_)), weights=np.asarray(self.exp_dirichlet_component_))

    def _scored(self) -> PseudoCounts:
        """The bound follows `components_`, in which a rare word's weight has not underflowed."""
        return replace(self._fitted(), weights=None)

    def _take_up(self, posterior: PseudoCounts, X: CountsLike) -> None:
        self.components_ = np.ascontiguousarray(posterior.values, result_type(X))
        self.exp_dirichlet_component_ = np.ascontiguousarray(np.exp(posterior.expected_logs()), result_type(X))


def _perplexity(posterior: PseudoCounts, counts: Counts, copies: float = 1) -> np.float64:
    bound = copies * posterior.infer(counts)[1] - posterior.divergence()
    with np.errstate(over="ignore"):
        return np.float64(np.exp(-bound / (copies * counts.data.sum(dtype=np.float64) or 1)))
