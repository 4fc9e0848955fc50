"""scikit-learn's latent Dirichlet allocation."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from bagmix.compat.arrays import result_type
from bagmix.data.inputs import as_count_matrix
from bagmix.data.source import Source
from bagmix.runtime.config import config_context
from bagmix.runtime.machine import thread_count
from bagmix.topics.base import for_counts, require_room_for_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Expectation, VariationalEM
from bagmix.topics.inference import proportions
from bagmix.topics.kernels import Sweeps
from bagmix.topics.pseudo_counts import PseudoCounts
from bagmix.topics.seeding import seed_topics
from bagmix.topics.topics import CountedTopics, Topics
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Counts, CountsLike, Floats, Seed
from bagmix.utils.validation import check_amount, check_choice, check_count

_NOMINAL_LENGTH = 1000  # our sweeps stop on a change for each word of the document, and scikit-learn's on a plain one


class LatentDirichletAllocation(ClassNamePrefixFeaturesOutMixin, KeepsIndex, BaseEstimator):
    """A topic model, with the arguments and attributes of `sklearn.decomposition.LatentDirichletAllocation`.

    Examples
    --------
    >>> from bagmix.compat import LatentDirichletAllocation
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 0, 0], [0, 0, 8, 9], [0, 0, 7, 6]])
    >>> lda = LatentDirichletAllocation(2, random_state=0).fit(counts)
    >>> lda.components_.sum(axis=0).round().tolist()  # each word's count, and twice the prior of 0.5
    [16.0, 16.0, 16.0, 16.0]
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 10,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 0.1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: CountsLike, y: object = None) -> Self:
        """Seeds the topics, and makes `max_iter` passes over the documents, or stops once the perplexity settles."""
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
            self.bound_ = _perplexity(self._fitted(), counts)
        return self

    def partial_fit(self, X: CountsLike, y: object = None) -> Self:
        """Learns from more documents by online variational Bayes, as if they were a sample of `total_samples`."""
        with undone_on_failure(self), self._threads():
            if hasattr(self, "components_"):
                self._check_arguments()
                counts, posterior = (
                    as_count_matrix(self, X, reset=False),
                    self._posterior(self.components_.astype(float)),
                )
            else:
                posterior = self._online_start(counts := self._begin(X))
            self._learn(posterior, counts, self.total_samples)
            self._take_up(posterior, X)
        return self

    def transform(self, X: CountsLike, *, normalize: bool = True) -> Floats:
        """Each document's expected topic proportions or, without `normalize`, its Dirichlet posterior."""
        with self._threads():
            gammas = self._fitted().infer(as_count_matrix(self, X, reset=False))[0]
        return (proportions(gammas) if normalize else gammas).astype(result_type(X), copy=False)

    def fit_transform(self, X: CountsLike, y: object = None, *, normalize: bool = True) -> Floats:
        """`fit`, then `transform` on the same documents."""
        return self.fit(X).transform(X, normalize=normalize)

    def score(self, X: CountsLike, y: object = None) -> float:
        """The evidence lower bound of the documents and the topics together."""
        with self._threads():
            posterior = self._fitted()
            return posterior.infer(as_count_matrix(self, X, reset=False))[1] - posterior.divergence()

    def perplexity(self, X: CountsLike, sub_sampling: bool = False) -> float:
        """exp(-score / words). With `sub_sampling`, the documents stand for `total_samples` of them."""
        with self._threads():
            posterior, counts = self._fitted(), as_count_matrix(self, X, reset=False)
            return _perplexity(posterior, counts, self.total_samples / counts.shape[0] if sub_sampling else 1)

    def _check_arguments(self) -> None:
        check_choice("learning_method", self.learning_method, ("batch", "online"))
        lowest_counts = {"n_components": 1, "max_iter": 0, "batch_size": 1, "max_doc_update_iter": 1}
        for name, lowest in (lowest_counts | {"evaluate_every": -(2**31)}).items():
            check_count(name, getattr(self, name), lowest)
        for name in "learning_decay", "learning_offset", "perp_tol", "mean_change_tol":
            check_amount(name, getattr(self, name))
        for name in "total_samples", "doc_topic_prior", "topic_word_prior":
            if getattr(self, name) is not None:
                check_amount(name, getattr(self, name), positive=True)

    def _begin(self, X: CountsLike) -> Counts:
        self._check_arguments()
        counts = as_count_matrix(self, X, reset=True)
        require_room_for_topics(self.n_components, counts.shape[1])
        self.doc_topic_prior_ = self.doc_topic_prior or 1 / self.n_components
        self.topic_word_prior_ = self.topic_word_prior or 1 / self.n_components
        self.random_state_, self.n_iter_, self.n_batch_iter_ = check_random_state(self.random_state), 0, 1
        return counts

    def _threads(self) -> AbstractContextManager[None]:
        if self.n_jobs is not None:
            check_count("n_jobs", self.n_jobs, -1024)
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
        check_is_fitted(self, "components_")
        return self._posterior(np.asarray(self.components_))

    def _take_up(self, posterior: PseudoCounts, X: CountsLike) -> None:
        self.components_ = np.ascontiguousarray(posterior.values, result_type(X))
        self.exp_dirichlet_component_ = np.ascontiguousarray(np.exp(posterior.expected_logs()), result_type(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _perplexity(posterior: PseudoCounts, counts: Counts, copies: float = 1) -> float:
    bound = copies * posterior.infer(counts)[1] - posterior.divergence()
    with np.errstate(over="ignore"):
        return float(np.exp(-bound / (copies * counts.data.sum(dtype=np.float64) or 1)))
