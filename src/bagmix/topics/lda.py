"""Latent Dirichlet allocation."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bagmix.data.blocks import Block
from bagmix.data.counts import document_lengths
from bagmix.data.inputs import as_count_matrix, as_counts
from bagmix.data.source import Source
from bagmix.runtime.checkpoints import checkpoint_scope
from bagmix.runtime.progress import shown_if
from bagmix.topics.base import (
    EM_HISTORY,
    TOPIC_PARAMETERS,
    TOPICS,
    for_counts,
    require_room_for_topics,
    set_fitted_topics,
)
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Expectation, TopicFit, VariationalEM
from bagmix.topics.inference import Inferred, checked_alpha, posterior_of, proportions, sweeps_of, topics_of
from bagmix.topics.lengths import length_limit, shortened
from bagmix.topics.online import EarlyDocuments, RunningCounts
from bagmix.topics.priors import split_smoothing
from bagmix.topics.seeding import Earlier, Start, sample_size, seed_topics
from bagmix.topics.topics import CountedTopics, Topics
from bagmix.topics.words import HasTopics, coherence
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, undone_on_failure
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import Counts, CountsLike, Floats, Seed
from bagmix.utils.validation import AMOUNT, COUNT, NUMBERS, Rule, check_count, check_parameters, choice

# EM after a stream is seeded again. Two passes sharpen the rare words' topics. More pay only among few topics.
_FEWEST_EM_PASSES = 2
_EM_PASSES_TIMES_TOPICS = 200
_AMOUNTS = Rule(
    "an array of such numbers",
    lambda value: NUMBERS.allows(value) and np.size(value) > 0 and 0 <= np.min(value) <= np.max(value) < np.inf,
)


class LDA(HasTopics, ClassNamePrefixFeaturesOutMixin, KeepsIndex, BaseEstimator):
    """Latent Dirichlet allocation, fitted by variational EM. Counts are dense or sparse, a row a document.

    Parameters
    ----------
    n_topics : int, default=10
        The number of topics.
    alpha : float or array-like of shape (n_topics,), default=0.1
        The Dirichlet prior on a document's topic proportions.
    learn_alpha : bool or "symmetric", default=False
        Learn a value for each topic, or one for all, starting from `alpha`. Seeding finds their sum.
    smoothing : float or array-like of shape (n_topics, n_words), default=0.1
        Added to each topic's expected count of each word. Large values in a topic's row seed it with those words.
    max_iter : int, default=100
        The most passes of EM. Seeding first takes about twice as many collapsed passes, up to a limit of its own.
    tol : float or None, default=None
        Stop when a pass changes the objective by less than this for each word in the corpus, and a learned alpha has
        settled. By default it is 0.0001, or more where there are so many topics and words that EM would fit noise.
    n_init : int, default=1
        Seedings to try. The fit of highest objective is kept.
    warm_start : bool, default=False
        Start from the last fit, or from `from_parameters`, in place of seeding.
    max_sweeps : int, default=1000
        The most sweeps of inference on a new document.
    sweep_tol : float, default=1e-6
        Inference on a document stops when no gamma (a topic's posterior count) moves by more than this times its
        length.
    exact : bool, default=False
        Visit every topic in every sweep. Otherwise a document drops topics that together hold under 0.1% of it.
        It also fits a very long document at its full weight, and learns alpha from the bound alone.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    components_ : ndarray of shape (n_topics, n_words)
        Each row sums to 1. It is stored column by column, since inference reads a word's topics together.
    alpha_ : ndarray of shape (n_topics,)
        The Dirichlet prior on a document's topic proportions.
    objectives_ : ndarray of shape (n_iter_,)
        In each pass, the evidence lower bound plus the sum of `smoothing` times log `components_`. After
        `partial_fit` there are none.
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

    alpha_: Floats
    _topic_totals: Floats | None = None  # each topic's expected number of words so far, for `partial_fit`
    _documents_seen: int | None = None
    _running: RunningCounts | None = None
    _early: EarlyDocuments | None = None
    _not_saved = ("_running", "_early")
    _parameters: ClassVar = {
        **TOPIC_PARAMETERS,
        "learn_alpha": choice(False, True, "symmetric"),
        "n_init": COUNT,
        "smoothing": AMOUNT | _AMOUNTS,
    }
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        **TOPICS,
        **EM_HISTORY,
        "topic_names": fields.array("topics", kinds="UO").optional(),
        "topic_totals": fields.array("topics", lowest=0).at("_topic_totals").optional(),
        "documents_seen": fields.count(1).at("_documents_seen").optional(),
    }

    def __init__(
        self,
        n_topics: int = 10,
        alpha: ArrayLike = 0.1,
        *,
        learn_alpha: bool | str = False,
        smoothing: ArrayLike = 0.1,
        max_iter: int = 100,
        tol: float | None = None,
        n_init: int = 1,
        warm_start: bool = False,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-6,
        exact: bool = False,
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
        self.exact = exact
        self.random_state = random_state
        self.verbose = verbose

    @cached_property
    def components_(self) -> Floats:
        """After `partial_fit` this is worked out when it is first read. From then on it is the model, even edited."""
        if self._running is None:
            raise AttributeError("this LDA has no components_, since it is not fitted")
        return self._running.topics().components()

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
        check_parameters(self)
        with undone_on_failure(self), shown_if(self.verbose):
            warm = self.warm_start and self.__sklearn_is_fitted__()
            if warm:
                self._check_same_topics("warm_start")
            corpus, rng = self._corpus(X, reset=not warm), seeded(self.random_state)
            alpha, em = checked_alpha(self.alpha_ if warm else self.alpha, self.n_topics), self._em()

            def attempt(number: int) -> tuple[TopicFit, Floats]:
                with checkpoint_scope(f"try-{number}"):
                    start = Start(topics_of(self)[0]) if warm else self._seeded(corpus, alpha, rng)
                    return self._run_em(em, corpus, start, alpha)

            fit, alpha = max(map(attempt, range(1 if warm else self.n_init)), key=lambda each: each[0].objectives[-1])
            set_fitted_topics(self, fit)
            assert isinstance(fit.topics, CountedTopics)
            self.alpha_, self._topic_totals, self._documents_seen = alpha, fit.topics.totals, corpus.n_documents
            self._running = self._early = None
        return self

    def _check_same_topics(self, what: str) -> None:
        found = len(self.components_ if "components_" in vars(self) else self.alpha_)
        if self.n_topics != found:
            raise ValueError(
                f"{what} goes on from {found} topics, but n_topics is {self.n_topics}; start from a new estimator"
            )

    def _em(self) -> VariationalEM:
        least, excess = split_smoothing(self.smoothing, self.n_topics, self.n_features_in_)
        return VariationalEM(least, self.max_iter, self.tol, excess)

    def _seeded(self, corpus: Corpus, alpha: Floats, rng: np.random.Generator, earlier: Earlier | None = None) -> Start:
        learns = bool(self.learn_alpha) and not self.exact
        return seed_topics(corpus, alpha, self._em(), rng, earlier, revives=True, learns_alpha=learns)

    def _run_em(self, em: VariationalEM, corpus: Corpus, start: Start, alpha: Floats) -> tuple[TopicFit, Floats]:
        learning = self._learning()
        if start.alpha is not None:  # the bound misjudges alpha's sum, so EM keeps the one that seeding found
            alpha = np.full_like(alpha, start.alpha)
            learning = "proportions" if learning == "asymmetric" else None
        step = Expectation(alpha, exact=self.exact, start=start.topic_counts)
        model = DirichletModel(step, corpus.n_documents, learning)
        return em.run(corpus, start.topics, model), model.alpha[0]

    def partial_fit(self, X: CountsLike, y: object = None) -> Self:
        """Learns from one more batch of documents, by online EM. The first documents seed the topics.

        Up to 20,000 of them are held, and the topics are seeded again each time that they have grown by 30%. After
        those, older documents count for less, so batches should come in random order.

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
        check_parameters(self)
        with undone_on_failure(self), shown_if(self.verbose):
            is_first = not self.__sklearn_is_fitted__()
            counts, enough = as_count_matrix(self, X, reset=is_first), None
            if is_first:
                self.alpha_ = checked_alpha(self.alpha, self._plan(self.n_features_in_))
                self._early = EarlyDocuments(sample_size(self.n_topics))
            else:
                self._check_same_topics("partial_fit")
            self.n_iter_, self.converged_ = 0, False
            self.__dict__.pop("objectives_", None)  # they were those of other topics
            if self._early is not None:
                self._early, enough = self._early.after(counts)
            if enough is None:
                self._learn_online(counts)
            else:
                self._seed_again(enough, None if is_first else self._running_counts(counts))
        return self

    def _seed_again(self, counts: Counts, before: RunningCounts | None) -> None:
        corpus, earlier = self._limited(Source.of(counts)), None
        # An alpha that was learned from a few documents can be so large that no topics would form under it.
        alpha = checked_alpha(self.alpha, corpus.n_topics) if self.learn_alpha else self.alpha_
        em = self._em()
        if before is not None:
            earlier = Earlier.of(before.counts.values, counts[: before.n_documents])
        start = self._seeded(corpus, alpha, seeded(self.random_state), earlier)
        if before is not None and not self.learn_alpha:  # alpha needs many passes to settle
            n_passes = max(_FEWEST_EM_PASSES, _EM_PASSES_TIMES_TOPICS // corpus.n_topics)
            em = replace(em, max_iter=min(em.max_iter, n_passes))
        fit, self.alpha_ = self._run_em(em, corpus, start, alpha)
        assert isinstance(fit.topics, CountedTopics)
        self._keep_running(RunningCounts.of_topics(fit.topics, corpus.n_documents))

    def _learn_online(self, counts: Counts) -> None:
        running = self._running_counts(counts)
        if not self.exact:
            counts = shortened(
                counts, length_limit(document_lengths(counts), running.totals.sum(), running.n_documents)
            )
        step = Expectation(checked_alpha(self.alpha_, len(running.totals)), exact=self.exact)
        self.alpha_ = running.learn(counts, step, self._em(), self._learning(), forgets=self._early is None)
        self._keep_running(running)

    def _keep_running(self, running: RunningCounts) -> None:
        self._running, self._topic_totals, self._documents_seen = running, running.totals, running.n_documents
        self.__dict__.pop("components_", None)

    def _running_counts(self, batch: Counts) -> RunningCounts:
        if self._running is not None and "components_" not in vars(self):
            return self._running
        components, totals, seen = topics_of(self)[0].by_word.T, self._topic_totals, self._documents_seen
        require_room_for_topics(*components.shape)
        if totals is None or seen is None:  # given topics count for as much as this batch
            totals, seen = np.full(len(components), batch.data.sum(dtype=np.float64) / len(components)), batch.shape[0]
        return RunningCounts.of(components, totals, seen, self._em())

    def _topics(self) -> Topics:
        if self._running is not None and "components_" not in vars(self):
            return self._running.topics()
        return topics_of(self)[0]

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

    def coherence(self, X: CountsLike, n_words: int = 10, relevance: float = 1.0) -> Floats:
        """How often each topic's top words occur together: their mean normalised pointwise mutual information (NPMI).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_words)
            The documents to count in, usually the training ones.
        n_words : int, default=10
            The top words of each topic. The mean is over their pairs.
        relevance : float, default=1.0
            How the top words are chosen, as in `top_words`.

        Returns
        -------
        ndarray of shape (n_topics,)
            From -1, if no pair shares a document, through 0 for chance, to 1 if the words never occur apart.
        """
        check_is_fitted(self)
        check_count("n_words", n_words, 2)
        if self.n_features_in_ < 2:
            raise ValueError("coherence compares words, but the model has only one")
        return coherence(self._top_columns(n_words, relevance), as_counts(self, X, reset=False))

    def _corpus(self, X: CountsLike, reset: bool) -> Corpus:
        counts = as_counts(self, X, reset=reset)
        self._plan(counts.n_columns)
        return self._limited(counts)

    def _limited(self, counts: Source) -> Corpus:
        return Corpus(counts, self.n_topics, np.inf if self.exact else length_limit(counts.map(_lengths)))

    def _check_parameters(self) -> None:
        if self.learn_alpha == "symmetric" and np.ptp(np.asarray(self.alpha)) > 0:
            raise ValueError("learn_alpha='symmetric' needs one alpha for all topics")

    def _learning(self) -> str | None:
        return {False: None, True: "asymmetric", "symmetric": "symmetric"}[self.learn_alpha]

    def _per_document(self, work: Callable[["LDA", Block], Floats], X: CountsLike) -> Floats:
        check_is_fitted(self)
        return as_counts(self, X, reset=False).map(partial(work, self))

    @property
    def _n_features_out(self) -> int:
        return self._topics().count

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self.n_topics, n_features)
        return self.n_topics

    def __copy__(self) -> Self:
        """`partial_fit` changes the running counts in place, so a copy has its own."""
        copied = object.__new__(type(self))
        copied.__dict__.update(vars(self), _running=deepcopy(self._running))
        return copied

    def __sklearn_is_fitted__(self) -> bool:
        return "components_" in vars(self) or self._running is not None

    def __sklearn_tags__(self) -> Tags:
        tags = for_counts(super().__sklearn_tags__())
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _lengths(block: Block) -> Floats:
    return document_lengths(block.values)


def _posterior(model: LDA, block: Block) -> Inferred:
    return posterior_of(block.values, model._topics(), model.alpha_, sweeps_of(model))


def _topic_counts(model: LDA, block: Block) -> Floats:
    return _posterior(model, block).topic_counts


def _bounds_and_lengths(model: LDA, block: Block) -> Floats:
    return np.column_stack([_posterior(model, block).bounds, document_lengths(block.values)])
