"""The flat model, and the topic-supervised LDA whose topics are its classes."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.classify.base import CLASS_PRIOR, ProbabilisticClassifier, log_prior
from bagmix.classify.topics.base import CountClassifier
from bagmix.data.source import Source
from bagmix.topics.flat import class_word_probabilities
from bagmix.topics.inference import checked_alpha, posterior_under
from bagmix.topics.kernels import LEAST_PROBABILITY
from bagmix.topics.topics import checked_components
from bagmix.utils import fields
from bagmix.utils.typing import Counts, Floats, Integers


class FlatClassifier(CountClassifier, ProbabilisticClassifier):
    """One distribution over the words for each class (equation 2): multinomial naive Bayes.

    Parameters
    ----------
    smoothing : float, default=0.01
        Added to each class's count of each word.
    class_prior : {"uniform", "empirical"} or array-like of shape (n_classes,), default="uniform"
        The classes' prior probabilities: equal, as in the training labels, or as given.
    calibrate : bool, default=False
        Make `predict_proba` as sure as held-out training examples bear out, in place of the model's own posterior. It
        changes no label.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    components_ : ndarray of shape (n_classes, n_words)
        Probabilities of the words, which sum to 1 along the last axis.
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
    >>> model = bagmix.FlatClassifier().fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _fields: ClassVar = {**CLASS_PRIOR, "components": fields.probabilities("classes", "features")}

    def __init__(
        self, *, smoothing: float = 0.01, class_prior: str | ArrayLike = "uniform", calibrate: bool = False
    ) -> None:
        self.smoothing = smoothing
        self.class_prior = class_prior
        self.calibrate = calibrate

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        self.class_log_prior_ = log_prior(self.class_prior, np.bincount(codes))
        self.components_ = class_word_probabilities(counts, codes, self.smoothing)

    def _score_counts(self, counts: Counts) -> Floats:
        logs = np.log(np.maximum(checked_components(self.components_), LEAST_PROBABILITY))
        return counts @ logs.T + self.class_log_prior_


class TopicSupervisedLDA(CountClassifier, ProbabilisticClassifier):
    """ts-LDA: each class's flat model is a topic, and a document takes the class of its largest gamma.

    Its probabilities are the document's topic proportions.

    Parameters
    ----------
    alpha : float or array-like of shape (n_classes,), default=1.0
        The Dirichlet prior on a document's topic proportions.
    smoothing : float, default=0.01
        Added to each class's count of each word.
    max_sweeps : int, default=1000
        The most sweeps of inference on a new document.
    sweep_tol : float, default=1e-6
        Inference on a document stops when no gamma (a topic's posterior count) moves by more than this times its
        length.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    components_ : ndarray of shape (n_classes, n_words)
        Probabilities of the words, which sum to 1 along the last axis.
    alpha_ : ndarray of shape (n_classes,)
        The Dirichlet prior on a document's topic proportions.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.TopicSupervisedLDA().fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _fields: ClassVar = {
        "components": fields.probabilities("classes", "features"),
        "alpha": fields.array("classes", lowest=1e-300),
    }

    def __init__(
        self, alpha: ArrayLike = 1.0, *, smoothing: float = 0.01, max_sweeps: int = 1000, sweep_tol: float = 1e-6
    ) -> None:
        self.alpha = alpha
        self.smoothing = smoothing
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        self.alpha_ = checked_alpha(self.alpha, n_classes)
        self.components_ = class_word_probabilities(counts, codes, self.smoothing)

    def _score_counts(self, counts: Counts) -> Floats:
        gamma = posterior_under(self, counts).topic_counts + self.alpha_
        return np.log(gamma / gamma.sum(axis=1, keepdims=True))
