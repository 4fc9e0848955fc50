"""cLDA: shared topics, and a Dirichlet prior for each class."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.classify.base import CLASS_PRIOR, ProbabilisticClassifier, log_prior
from bagmix.classify.topics.base import SharedTopicsClassifier, starting_topics
from bagmix.data.source import Source
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel, Expectation
from bagmix.topics.inference import bounds_under, sweeps_of, topics_of
from bagmix.utils import fields
from bagmix.utils.fitting import seeded
from bagmix.utils.typing import Counts, Floats, Integers, Seed
from bagmix.utils.validation import NONE, POSITIVE


class ClassLDA(SharedTopicsClassifier, ProbabilisticClassifier):
    """cLDA (equations 3 and 4). A document takes the class under whose alpha its bound is highest.

    Parameters
    ----------
    n_topics : int, default=30
        The number of topics. Not used when the topics are the classes.
    topics : {"joint", "unsupervised", "classes"}, default="joint"
        Learned with the alphas, learned without the labels (equation 7), or the flat model's (ts-cLDA).
    concentration : float, default=None
        Fix the sum of each class's alpha, and learn only its proportions. The sum of highest likelihood is small, and
        with few topics it leaves the classes' bounds too alike.
    class_prior : {"uniform", "empirical"} or array-like of shape (n_classes,), default="uniform"
        The classes' prior probabilities: equal, as in the training labels, or as given.
    smoothing : float, default=0.01
        Added to each topic's expected count of each word.
    max_iter : int, default=100
        The most passes of EM, as for `LDA`.
    tol : float, default=1e-4
        Stop when a pass changes the objective by less than this for each word in the corpus.
    max_sweeps : int, default=100
        The most sweeps of inference on a new document.
    sweep_tol : float, default=1e-4
        Inference on a document stops when no gamma (a topic's posterior count) moves by more than this times its
        length.
    random_state : int, Generator or RandomState, default=None
        Seeds every random choice. Give an int for the same result each time.
    calibrate : bool, default=False
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.
    verbose : bool, default=False
        Show a progress bar, with the current score, on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    components_ : ndarray of shape (n_topics, n_words)
        Probabilities of the words, which sum to 1 along the last axis.
    alpha_ : ndarray of shape (n_classes, n_topics)
        Each class's Dirichlet prior on the topic proportions.
    objectives_ : ndarray of shape (n_iter_,)
        The objective in each pass of EM.
    n_iter_ : int
        The passes of EM that were made.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    sharpness_ : float or None
        The inverse temperature that calibration found, which multiplies the scores. None without `calibrate`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The logarithm of each class's prior probability.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.ClassLDA(2, random_state=0).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _parameters: ClassVar = {"concentration": POSITIVE | NONE}
    _fields: ClassVar = {
        **TOPICS,
        **EM_HISTORY,
        **CLASS_PRIOR,
        "alpha": fields.array("classes", "topics", lowest=1e-300),
    }

    def __init__(
        self,
        n_topics: int = 30,
        topics: str = "joint",
        *,
        concentration: float | None = None,
        class_prior: str | ArrayLike = "uniform",
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_sweeps: int = 100,
        sweep_tol: float = 1e-4,
        random_state: Seed = None,
        calibrate: bool = False,
        verbose: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.topics = topics
        self.concentration = concentration
        self.class_prior = class_prior
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol
        self.random_state = random_state
        self.calibrate = calibrate
        self.verbose = verbose

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        n_topics, em = self._n_topics(n_classes), em_of(self)
        self.class_log_prior_ = log_prior(self.class_prior, np.bincount(codes))
        corpus = Corpus(counts, n_topics)
        start = starting_topics(self.topics, corpus, codes, np.ones(n_topics), em, seeded(self.random_state))
        total, learn = (n_topics, "asymmetric") if self.concentration is None else (self.concentration, "proportions")
        model = DirichletModel(Expectation(np.full(n_topics, total / n_topics), codes), np.bincount(codes), learn)
        set_fitted_topics(self, em.run(corpus, start, model, learn_topics=self.topics == "joint"))
        self.alpha_ = model.alpha

    def _score_counts(self, counts: Counts) -> Floats:
        return bounds_under(counts, topics_of(self), self.alpha_, sweeps_of(self)) + self.class_log_prior_
