"""Latent Dirichlet allocation."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.data.blocks import Block
from bagmix.data.counts import document_lengths
from bagmix.data.inputs import as_count_matrix, as_counts
from bagmix.data.source import Source
from bagmix.runtime.checkpoints import checkpoint_scope
from bagmix.runtime.progress import progress, shown_if
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, for_counts, require_room_for_topics, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.dirichlet import fit_alpha
from bagmix.topics.em import DirichletModel, Expectation, TopicFit
from bagmix.topics.inference import checked_alpha, posterior_under, proportions, topics_of
from bagmix.topics.kernels import Sweeps, Topics
from bagmix.topics.seeding import seed_topics
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.typing import CountsLike, Floats, Seed
from bagmix.utils.validation import check_choice, check_count

_ONLINE_DOCUMENTS = 128
_ONLINE_SWEEPS = Sweeps(30, 1e-3)


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Latent Dirichlet allocation, fitted by variational EM. Counts are dense or sparse, a row a document.

    Parameters
    ----------
    n_topics : int, default=10
        The number of topics.
    alpha : float or array-like of shape (n_topics,), default=0.1
        The Dirichlet prior on a document's topic proportions.
    learn_alpha : bool or "symmetric", default=False
        Learn a value for each topic, or one for all, starting from `alpha`.
    smoothing : float, default=0.1
        Added to each topic's expected count of each word.
    max_iter : int, default=100
        The most passes of EM. Seeding first takes twice as many cheaper passes, up to 200.
    tol : float, default=1e-4
        Stop when a pass changes the objective by less than this for each word in the corpus, and a learned alpha has
        settled.
    n_init : int, default=1
        Seedings to try. The fit of highest objective is kept.
    warm_start : bool, default=False
        Start from the last fit, or from `from_parameters`, in place of seeding.
    max_sweeps : int, default=1000
        The most sweeps of inference on a new document.
    sweep_tol : float, default=1e-6
        Inference on a document stops when no gamma (a topic's posterior count) moves by more than this times its
        length.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    components_ : ndarray of shape (n_topics, n_words)
        Each row sums to 1.
    alpha_ : ndarray of shape (n_topics,)
        The Dirichlet prior on a document's topic proportions.
    objectives_ : ndarray of shape (n_iter_,)
        In each pass, the evidence lower bound plus `smoothing` times the sum of log `components_`.
    n_iter_ : int
        The passes of EM that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> lda = bagmix.LDA(2, random_state=0).fit(counts)
    >>> lda.transform(counts).shape
    (4, 2)
    >>> sorted(sorted(words) for words in lda.top_words(2, ["wave", "sand", "tree", "leaf"]))
    [['leaf', 'tree'], ['sand', 'wave']]
    """

    components_: Floats
    alpha_: Floats
    _topic_totals: Floats | None = None  # each topic's expected number of words so far, for `partial_fit`
    _documents_seen: int | None = None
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
        alpha: ArrayLike = 0.1,
        *,
        learn_alpha: bool | str = False,
        smoothing: float = 0.1,
        max_iter: int = 100,
        tol: float = 1e-4,
        n_init: int = 1,
        warm_start: bool = False,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-6,
        random_state: Seed = None,
        verbose: bool = False,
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
        self.verbose = verbose

    @classmethod
    def from_parameters(cls, components: ArrayLike, alpha: ArrayLike, **options: Any) -> Self:
        """A fitted model with these topics, each scaled to sum to 1.

        Parameters
        ----------
        components : array-like of shape (n_topics, n_words)
            Each topic's weight on each word.
        alpha : float or array-like of shape (n_topics,)
            The Dirichlet prior on a document's topic proportions.
        **options : dict
            Further arguments of the constructor.

        Returns
        -------
        LDA
            Ready to use, with no `fit`.
        """
        topics = np.asarray(components, np.float64)
        if topics.ndim != 2 or not ((topics >= 0) & (topics < np.inf)).all() or not topics.any(axis=1).all():
            raise ValueError(
                "components must be a 2-D array with no negative, NaN or infinite entry and no row of zeros"
            )
        model = cls(len(topics), alpha, **options)
        model.components_, model.alpha_ = proportions(topics), checked_alpha(alpha, len(topics))
        model.n_features_in_, model.n_iter_, model.converged_ = topics.shape[1], 0, True
        return model

    def fit(self, X: CountsLike, y: object = None) -> Self:
        """Seeds the topics on a sample of the documents, and runs EM over all of them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        with undone_on_failure(self), shown_if(self.verbose):
            self._fit(X)
        return self

    def _fit(self, X: CountsLike) -> None:
        check_count("n_init", self.n_init)
        warm = self.warm_start and hasattr(self, "components_")
        if warm and self.n_topics != len(self.components_):
            raise ValueError(f"warm_start goes on from {len(self.components_)} topics, but n_topics is {self.n_topics}")
        corpus, em, rng = self._corpus(X, reset=not warm), em_of(self), seeded(self.random_state)
        alpha = checked_alpha(self.alpha_ if warm else self.alpha, self.n_topics)

        def attempt(number: int) -> tuple[TopicFit, DirichletModel]:
            model = DirichletModel(alpha, corpus.n_documents, self._learning())
            with checkpoint_scope(f"try-{number}"):
                start = topics_of(self)[0] if warm else seed_topics(corpus, alpha, em, rng)
                return em.run(corpus, start, model), model

        fit, model = max(map(attempt, range(1 if warm else self.n_init)), key=lambda each: each[0].objectives[-1])
        self.alpha_, self._topic_totals, self._documents_seen = model.alpha[0], fit.topic_totals, corpus.n_documents
        set_fitted_topics(self, fit)

    def partial_fit(self, X: CountsLike, y: object = None) -> Self:
        """Learns from one more batch of documents, by online EM. The first batch seeds the topics.

        Older documents count for less, so batches should come in random order.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        with undone_on_failure(self), shown_if(self.verbose):
            self._learning()
            return self._next_batch(X) if hasattr(self, "components_") else self._first_batch(X)

    def _next_batch(self, X: CountsLike) -> Self:
        counts, smoothing = as_count_matrix(self, X, reset=False), em_of(self).smoothing
        require_room_for_topics(*self.components_.shape)
        topics, n_topics = topics_of(self)[0], len(self.components_)
        self.alpha_ = checked_alpha(self.alpha_, n_topics)
        topic_totals, before = self._topic_totals, self._documents_seen
        if topic_totals is None or before is None:  # given topics count for as much as this batch
            topic_totals, before = np.full(n_topics, counts.data.sum(dtype=np.float64) / n_topics), counts.shape[0]
        smoothed = self.components_.T * (topic_totals + smoothing * self.n_features_in_)
        expected = np.maximum(smoothed - smoothing, 0).astype(np.float32).astype(np.float64, order="C")
        with progress("Updating the topics", counts.shape[0]) as advance:
            for first in range(0, counts.shape[0], _ONLINE_DOCUMENTS):
                batch = Corpus(Source.of(counts[first : first + _ONLINE_DOCUMENTS]), n_topics)
                totals = batch.sum(Expectation(topics, self.alpha_[None], _ONLINE_SWEEPS, sum_log_proportions=True))
                # A document's weight grows with its place in the stream. The total is kept at that of all those seen.
                seen = before + batch.n_documents
                step = 1 - (before / seen) ** 3
                expected *= (1 - step) * seen / before
                expected += totals.expected * (step * seen / batch.n_documents)
                topics, before = Topics.from_counts(expected, smoothing), seen
                if learning := self._learning():
                    best = fit_alpha(self.alpha_, totals.sums[0] / batch.n_documents, learning)
                    self.alpha_ = (1 - step) * self.alpha_ + step * best
                advance(batch.n_documents, totals.bound / (totals.n_tokens or 1))
        self.components_, self._topic_totals, self._documents_seen = topics.components(), expected.sum(axis=0), before
        return self

    def transform(self, X: CountsLike) -> Floats:
        """Each document's expected topic proportions: gamma over its sum.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.

        Returns
        -------
        ndarray of shape (n_documents, n_topics)
            A row for each document.
        """
        return proportions(self._per_document(_topic_counts, X) + self.alpha_)

    def score_samples(self, X: CountsLike) -> Floats:
        """Each document's evidence lower bound, on the log-probability of its words in order.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.

        Returns
        -------
        ndarray of shape (n_documents,)
            In nats.
        """
        return self._per_document(_bounds_and_lengths, X)[:, 0]

    def score(self, X: CountsLike, y: object = None) -> float:
        """The sum of the documents' bounds.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.
        y : None, default=None
            Ignored.

        Returns
        -------
        float
            In nats. Higher is better.
        """
        return float(self.score_samples(X).sum())

    def perplexity(self, X: CountsLike) -> float:
        """exp(-bound / words). It has no term for the topics, so it is the same however documents are batched.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            Each document's count of each word.

        Returns
        -------
        float
            Lower is better.
        """
        bound, length = self._per_document(_bounds_and_lengths, X).sum(axis=0)
        return float(np.exp(-bound / (length or 1)))

    def top_words(self, n_words: int = 10, vocabulary: Sequence[Hashable] | None = None) -> list[list[Hashable]]:
        """Each topic's most probable words, as numbers or as entries of `vocabulary`.

        Parameters
        ----------
        n_words : int, default=10
            The words to give for each topic.
        vocabulary : sequence of length n_features_in_, default=None
            The word of each column. By default, the columns' names if `fit` saw any, or else their numbers.

        Returns
        -------
        list of n_topics lists
            The most probable word comes first.
        """
        check_is_fitted(self)
        check_count("n_words", n_words)
        if vocabulary is None:
            vocabulary = getattr(self, "feature_names_in_", range(self.n_features_in_))
        if len(vocabulary) != self.n_features_in_:
            raise ValueError(f"the vocabulary has {len(vocabulary)} words, but the model has {self.n_features_in_}")
        return [
            [vocabulary[word] for word in np.argsort(-topic, kind="stable")[:n_words]] for topic in self.components_
        ]

    def _first_batch(self, X: CountsLike) -> Self:
        corpus, alpha = self._corpus(X, reset=True), checked_alpha(self.alpha, self.n_topics)
        start = seed_topics(corpus, alpha, em_of(self), seeded(self.random_state))
        expected = corpus.sum(Expectation(start, alpha, _ONLINE_SWEEPS)).expected
        self.components_ = Topics.from_counts(expected, self.smoothing).components()
        self.alpha_, self.n_iter_, self.converged_ = alpha, 0, False
        self._topic_totals, self._documents_seen = expected.sum(axis=0), corpus.n_documents
        return self

    def _corpus(self, X: CountsLike, reset: bool) -> Corpus:
        counts = as_counts(self, X, reset=reset)
        return Corpus(counts, self._plan(counts.n_columns))

    def _learning(self) -> str | None:
        check_choice("learn_alpha", self.learn_alpha, (False, True, "symmetric"))
        if self.learn_alpha == "symmetric" and np.ptp(np.asarray(self.alpha)) > 0:
            raise ValueError("learn_alpha='symmetric' needs one alpha for all topics")
        return {False: None, True: "asymmetric", "symmetric": "symmetric"}[self.learn_alpha]

    def _per_document(self, work: Callable[["LDA", Block], Floats], X: CountsLike) -> Floats:
        check_is_fitted(self)
        return as_counts(self, X, reset=False).map(partial(work, self))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self.n_topics, n_features)
        return self.n_topics

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _topic_counts(model: LDA, block: Block) -> Floats:
    return posterior_under(model, block.values).topic_counts


def _bounds_and_lengths(model: LDA, block: Block) -> Floats:
    return np.column_stack([posterior_under(model, block.values).bounds, document_lengths(block.values)])
