"""Latent Dirichlet allocation."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.runtime.checkpoints import checkpoint_scope
from bagmix.topics.base import EM_HISTORY, TOPICS, TopicModel
from bagmix.topics.corpus import Corpus, check_counts
from bagmix.topics.dirichlet import fit_alpha
from bagmix.topics.em import DirichletModel, Expectation, Fit
from bagmix.topics.inference import Sweeps, Topics, checked_alpha, padded, proportions, topics_of
from bagmix.topics.sources import corpus_of, counts_from, per_document
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.validation import check_choice, check_count

_ONLINE_DOCUMENTS = 128
_ONLINE_SWEEPS = Sweeps(30, 1e-3)


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TopicModel):
    """Latent Dirichlet allocation, fitted by variational EM. Counts are dense or sparse, a row a document.

    Parameters
    ----------
    n_topics : int
    alpha : float or array of shape (n_topics,)
        The Dirichlet prior on a document's topic proportions.
    learn_alpha : bool or "symmetric"
        Learn a value for each topic, or one for all, starting from `alpha`.
    smoothing : float
        Added to each topic's expected count of each word.
    max_iter : int
        The most passes of EM. Seeding first takes twice as many cheaper passes, up to 200.
    tol : float
        Stop when a pass changes the objective by less than this for each word in the corpus, and a learned
        alpha has settled.
    n_init : int
        Seedings to try. The fit of highest objective is kept.
    warm_start : bool
        Start from the last fit, or from `from_parameters`, in place of seeding.
    max_sweeps, sweep_tol : int, float
        Inference on a new document stops after this many sweeps, or when no gamma moves by more than `sweep_tol`
        times its length.
    random_state : int, optional

    Attributes
    ----------
    components_ : array of shape (n_topics, n_words)
        Each row sums to 1.
    alpha_ : array of shape (n_topics,)
    objectives_ : array with a value for each pass
        In each pass, the evidence lower bound plus `smoothing` times the sum of log `components_`.
    n_iter_ : int
    converged_ : bool
    """

    alpha_: np.ndarray
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        **TOPICS,
        **EM_HISTORY,
        "topic_totals": fields.array("topics", lowest=0).at("_topic_totals").optional(),
        "documents_seen": fields.count(1).at("_documents_seen").optional(),
    }

    def __init__(
        self,
        n_topics: int = 10,
        alpha: Any = 0.1,
        *,
        learn_alpha: bool | str = False,
        smoothing: float = 0.1,
        max_iter: int = 100,
        tol: float = 1e-4,
        n_init: int = 1,
        warm_start: bool = False,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-6,
        random_state: Any = None,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
        self.learn_alpha = learn_alpha
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.warm_start = warm_start
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol
        self.random_state = random_state

    @classmethod
    def from_parameters(cls, components: Any, alpha: Any, **options: Any) -> Self:
        """A fitted model with these topics, each scaled to sum to 1. `options` go to the constructor."""
        topics = np.asarray(components, np.float64)
        if topics.ndim != 2 or not ((topics >= 0) & (topics < np.inf)).all() or not topics.any(axis=1).all():
            raise ValueError(
                "components must be a 2-D array with no negative, NaN or infinite entry and no row of zeros"
            )
        model = cls(len(topics), alpha, **options)
        model.components_, model.alpha_ = proportions(topics), checked_alpha(alpha, len(topics))
        model.n_features_in_, model.n_iter_, model.converged_ = topics.shape[1], 0, True
        return model

    def fit(self, X: Any, y: Any = None) -> Self:
        """Seeds the topics on a sample of the documents, and runs EM over all of them."""
        with undone_on_failure(self):
            self._fit(X)
        return self

    def _fit(self, X: Any) -> None:
        check_count("n_init", self.n_init)
        warm = self.warm_start and hasattr(self, "components_")
        if warm and self.n_topics != len(self.components_):
            raise ValueError(f"warm_start goes on from {len(self.components_)} topics, but n_topics is {self.n_topics}")
        corpus = self._corpus(X, reset=not warm)
        alpha, rng = checked_alpha(self.alpha_ if warm else self.alpha, self.n_topics), seeded(self.random_state)

        def attempt(number: int) -> tuple[Fit, DirichletModel]:
            model = DirichletModel(alpha, corpus.n_documents, self._learning())
            with checkpoint_scope(f"try-{number}"):
                return self._em(corpus, topics_of(self)[0] if warm else self._seed(corpus, alpha, rng), model), model

        fit, model = max(map(attempt, range(1 if warm else self.n_init)), key=lambda each: each[0].objectives[-1])
        self.alpha_ = model.alpha[0]
        self._topic_totals, self._documents_seen = fit.expected.sum(axis=0)[: fit.topics.count], corpus.n_documents
        self._adopt(fit)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learns from one more batch of documents, by online EM. The first batch seeds the topics.

        Older documents count for less, so batches should come in random order.
        """
        with undone_on_failure(self):
            self._learning()
            return self._next_batch(X) if hasattr(self, "components_") else self._first_batch(X)

    def _next_batch(self, X: Any) -> Self:
        counts = check_counts(self, X, reset=False)
        self._check_fitting(*self.components_.shape)
        topics, count = topics_of(self)[0], len(self.components_)
        self.alpha_ = checked_alpha(self.alpha_, count)
        if not hasattr(self, "_topic_totals"):  # given topics count for as much as this batch
            self._topic_totals = np.full(count, counts.data.sum(dtype=np.float64) / count)
            self._documents_seen = counts.shape[0]
        smoothed = self.components_.T * (self._topic_totals + self.smoothing * self.n_features_in_)
        expected = padded(np.maximum(smoothed - self.smoothing, 0)).astype(np.float64)
        for first in range(0, counts.shape[0], _ONLINE_DOCUMENTS):
            batch = Corpus(counts[first : first + _ONLINE_DOCUMENTS], count)
            totals = batch.total(Expectation(topics, self.alpha_[None], _ONLINE_SWEEPS, sum_log_proportions=True))
            # A document's weight grows with its place in the stream. The total is kept at that of all those seen.
            seen = self._documents_seen + batch.n_documents
            step = 1 - (self._documents_seen / seen) ** 3
            expected *= (1 - step) * seen / self._documents_seen
            expected += totals.expected * (step * seen / batch.n_documents)
            topics, self._documents_seen = Topics.from_counts(expected, count, self.smoothing), seen
            if learning := self._learning():
                best = fit_alpha(self.alpha_, totals.sums[0] / batch.n_documents, learning)
                self.alpha_ = (1 - step) * self.alpha_ + step * best
        self.components_, self._topic_totals = topics.components(), expected.sum(axis=0)[:count]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each document's expected topic proportions: gamma over its sum."""
        return proportions(self._per_document(_topic_counts, X) + self.alpha_)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each document's evidence lower bound, on the log-probability of its words in order."""
        return self._per_document(_bounds_and_lengths, X)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The sum of the documents' bounds."""
        return float(self.score_samples(X).sum())

    def perplexity(self, X: Any) -> float:
        """exp(-bound / words). It has no term for the topics, so it is the same however documents are batched."""
        bound, length = self._per_document(_bounds_and_lengths, X).sum(axis=0)
        return float(np.exp(-bound / (length or 1)))

    def top_words(self, n_words: int = 10, vocabulary: Sequence[Any] | None = None) -> list[list[Any]]:
        """Each topic's most probable words, as numbers or as entries of `vocabulary`."""
        check_is_fitted(self)
        check_count("n_words", n_words)
        if vocabulary is None:
            vocabulary = getattr(self, "feature_names_in_", range(self.n_features_in_))
        if len(vocabulary) != self.n_features_in_:
            raise ValueError(f"the vocabulary has {len(vocabulary)} words, but the model has {self.n_features_in_}")
        return [
            [vocabulary[word] for word in np.argsort(-topic, kind="stable")[:n_words]] for topic in self.components_
        ]

    def _first_batch(self, X: Any) -> Self:
        corpus = self._corpus(X, reset=True)
        alpha = checked_alpha(self.alpha, self.n_topics)
        start = self._seed(corpus, alpha, seeded(self.random_state))
        expected = corpus.total(Expectation(start, alpha, _ONLINE_SWEEPS)).expected
        self.components_ = Topics.from_counts(expected, self.n_topics, self.smoothing).components()
        self.alpha_, self.n_iter_, self.converged_ = alpha, 0, False
        self._topic_totals, self._documents_seen = expected.sum(axis=0)[: self.n_topics], corpus.n_documents
        return self

    def _corpus(self, X: Any, reset: bool) -> Corpus:
        corpus = corpus_of(counts_from(self, X, reset=reset), self.n_topics)
        self._check_fitting(self.n_topics, corpus.n_words)
        return corpus

    def _learning(self) -> str | None:
        check_choice("learn_alpha", self.learn_alpha, (False, True, "symmetric"))
        if self.learn_alpha == "symmetric" and np.ptp(self.alpha) > 0:
            raise ValueError("learn_alpha='symmetric' needs one alpha for all topics")
        return {False: None, True: "asymmetric", "symmetric": "symmetric"}[self.learn_alpha]

    def _per_document(self, work: Callable[["LDA", sparse.csr_array], np.ndarray], X: Any) -> np.ndarray:
        check_is_fitted(self)
        return per_document(counts_from(self, X, reset=False), partial(work, self))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _topic_counts(model: LDA, counts: sparse.csr_array) -> np.ndarray:
    return model._inference()(counts, model.alpha_).topic_counts


def _bounds_and_lengths(model: LDA, counts: sparse.csr_array) -> np.ndarray:
    return np.column_stack([model._inference()(counts, model.alpha_).bounds, counts.sum(axis=1, dtype=np.float64)])
