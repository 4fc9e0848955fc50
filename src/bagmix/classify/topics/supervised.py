"""sLDA: a softmax over each document's mean topic assignment."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.classify.base import ProbabilisticClassifier
from bagmix.classify.topics.base import SharedTopicsClassifier, starting_topics
from bagmix.data.source import Source
from bagmix.runtime.memory import require_memory
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.inference import checked_alpha, posterior_under, proportions
from bagmix.topics.softmax import SoftmaxModel
from bagmix.utils import fields
from bagmix.utils.fitting import seeded
from bagmix.utils.typing import Counts, Floats, Integers, Seed
from bagmix.utils.validation import POSITIVE


class SupervisedLDA(SharedTopicsClassifier, ProbabilisticClassifier):
    """Multi-class sLDA (Wang, Blei and Fei-Fei; equations 5 and 6).

    Fitting keeps phi: four bytes for each topic and non-zero count.

    Parameters
    ----------
    n_topics : int, default=30
        The number of topics. Not used when the topics are the classes.
    alpha : float or array-like of shape (n_topics,), default=1.0
        The Dirichlet prior on a document's topic proportions.
    topics : {"joint", "unsupervised", "classes"}, default="joint"
        Learned with the softmax, learned without the labels (equation 7), or the flat model's (ts-sLDA).
    penalty : float, default=0.01
        The objective loses this times half the sum of the squared softmax weights.
    smoothing : float, default=0.01
        Added to each topic's expected count of each word.
    max_iter : int, default=100
        The most passes of EM, as for `LDA`.
    tol : float, default=1e-4
        Stop when a pass changes the objective by less than this for each word in the corpus.
    max_sweeps : int, default=1000
        The most sweeps of inference on a new document.
    sweep_tol : float, default=1e-5
        Inference on a document stops when no gamma (a topic's posterior count) moves by more than this times its
        length.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    components_ : ndarray of shape (n_topics, n_words)
        Probabilities of the words, which sum to 1 along the last axis.
    coef_ : ndarray of shape (n_classes, n_topics)
        The softmax weights, zeta.
    objectives_ : ndarray of shape (n_iter_,)
        The objective in each pass of EM.
    n_iter_ : int
        The passes of EM that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    alpha_ : ndarray of shape (n_topics,)
        The Dirichlet prior on a document's topic proportions.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.SupervisedLDA(2, random_state=0).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _parameters: ClassVar = {"penalty": POSITIVE}
    _fields: ClassVar = {**TOPICS, **EM_HISTORY, "coef": fields.array("classes", "topics")}

    def __init__(
        self,
        n_topics: int = 30,
        alpha: ArrayLike = 1.0,
        topics: str = "joint",
        *,
        penalty: float = 0.01,
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-5,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
        self.topics = topics
        self.penalty = penalty
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        n_topics, em = self._n_topics(n_classes), em_of(self)
        entries = counts.whole().nnz if counts.in_memory else 0  # a stream's are not known until it is read
        require_memory(4 * entries * max(n_topics, 16), f"sLDA's phi, for {n_topics:,} topics and {entries:,} counts,")
        self.alpha_, corpus = checked_alpha(self.alpha, n_topics), Corpus(counts, n_topics)
        start = starting_topics(self.topics, corpus, codes, self.alpha_, em, seeded(self.random_state))
        model = SoftmaxModel(corpus, self.alpha_, codes, np.zeros((n_classes, n_topics)), self.penalty)
        set_fitted_topics(self, em.run(corpus, start, model, learn_topics=self.topics == "joint"))
        self.coef_ = model.zeta

    def _score_counts(self, counts: Counts) -> Floats:
        return np.einsum("dk,ck->dc", proportions(posterior_under(self, counts).topic_counts), self.coef_)
