"""cLDA: shared topics, and a Dirichlet prior for each class."""

from itertools import product
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.source import Source
from bagmix.generative.base import CLASS_PRIOR, ProbabilisticClassifier, log_prior
from bagmix.generative.counts import TOPIC_SOURCES, CountClassifier, starting_topics
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, require_room_for_topics, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import DirichletModel
from bagmix.topics.inference import bounds_under, sweeps_of, topics_of
from bagmix.utils import fields
from bagmix.utils.fitting import seeded
from bagmix.utils.typing import Counts, Floats, Integers, Seed
from bagmix.utils.validation import check_amount, check_choice


class ClassLDA(CountClassifier, ProbabilisticClassifier):
    """cLDA (equations 3 and 4). A document takes the class under whose alpha its bound is highest.

    Parameters
    ----------
    n_topics : int
        Not used when the topics are the classes.
    topics : "joint", "unsupervised" or "classes"
        Learned with the alphas, learned without the labels (equation 7), or the flat model's (ts-cLDA).
    concentration : float, optional
        Fix the sum of each class's alpha, and learn only its proportions. The sum of highest likelihood is small,
        and with few topics it leaves the classes' bounds too alike.
    class_prior : "uniform", "empirical" or array of shape (n_classes,)
    smoothing, max_iter, tol, max_sweeps, sweep_tol, random_state
        As for `LDA`.
    calibrate : bool
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_topics, n_words)
    alpha_ : array of shape (n_classes, n_topics)
    objectives_, n_iter_, converged_
        As for `LDA`.
    """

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
        if self.concentration is not None:
            check_amount("concentration", self.concentration, positive=True)
        n_topics, em = self._n_topics(n_classes), em_of(self)
        self.class_log_prior_ = log_prior(self.class_prior, np.bincount(codes))
        corpus = Corpus(counts, n_topics)
        start = starting_topics(self.topics, corpus, codes, np.ones(n_topics), em, seeded(self.random_state))
        total, learn = (n_topics, "asymmetric") if self.concentration is None else (self.concentration, "proportions")
        model = DirichletModel(np.full(n_topics, total / n_topics), np.bincount(codes), learn, codes)
        set_fitted_topics(self, em.run(corpus, start, model, learn_topics=self.topics == "joint"))
        self.alpha_ = model.alpha

    def _score_counts(self, counts: Counts) -> Floats:
        return bounds_under(counts, product(topics_of(self), self.alpha_), sweeps_of(self)) + self.class_log_prior_

    def _n_topics(self, n_classes: int) -> int:
        check_choice("topics", self.topics, TOPIC_SOURCES)
        return n_classes if self.topics == "classes" else self.n_topics

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self._n_topics(n_classes), n_features)
        return n_classes
