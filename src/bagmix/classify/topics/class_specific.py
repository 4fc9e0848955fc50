"""css-LDA: a set of topics for each class."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bagmix.classify.base import CLASS_PRIOR, ProbabilisticClassifier, log_prior
from bagmix.classify.topics.base import CountClassifier
from bagmix.data.source import Source
from bagmix.runtime.checkpoints import checkpointed_series
from bagmix.runtime.parallel import spread
from bagmix.runtime.progress import progress
from bagmix.topics.base import TOPICS, em_of, require_room_for_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.em import VariationalEM
from bagmix.topics.inference import bounds_under, checked_alpha, sweeps_of, topics_of
from bagmix.topics.seeding import plain_lda
from bagmix.utils import fields
from bagmix.utils.fitting import seeded, warn_unconverged
from bagmix.utils.typing import Counts, Floats, Integers, Seed

_ClassFit: TypeAlias = tuple[Floats, Floats, bool]  # the topics, the objectives, and whether EM converged


class ClassSpecificLDA(CountClassifier, ProbabilisticClassifier):
    """css-LDA (equations 8 to 10). A document takes the class under whose topics its bound is highest.

    Parameters
    ----------
    n_topics : int, default=30
        The number of topics for each class.
    alpha : float or array-like of shape (n_topics,), default=1.0
        The Dirichlet prior on a document's topic proportions.
    class_prior : {"uniform", "empirical"} or array-like of shape (n_classes,), default="uniform"
        The classes' prior probabilities: equal, as in the training labels, or as given.
    smoothing : float, default=0.01
        Added to each topic's expected count of each word.
    max_iter : int, default=100
        The most passes of EM, as for `LDA`.
    tol : float or None, default=None
        Stop when a pass changes the objective by less than this for each word in the class. By default it is 0.0001,
        or more where there are so many topics and words that EM would fit noise.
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
    components_ : ndarray of shape (n_classes, n_topics, n_words)
        Probabilities of the words, which sum to 1 along the last axis.
    objectives_ : list of n_classes ndarrays
        Each class's objective in each pass, as for `LDA`.
    n_iter_ : int
        The most passes of EM that any class took.
    converged_ : bool
        Whether `tol` was met within `max_iter` passes.
    sharpness_ : float or None
        The inverse temperature that calibration found, which multiplies the scores. None without `calibrate`.
    alpha_ : ndarray of shape (n_topics,)
        The Dirichlet prior on a document's topic proportions.
    class_log_prior_ : ndarray of shape (n_classes,)
        The logarithm of each class's prior probability.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. It is there only after a fit to a data frame.

    Examples
    --------
    >>> counts = np.array([[9, 7, 0, 0], [6, 8, 1, 0], [0, 0, 8, 9], [0, 1, 7, 6]])
    >>> model = bagmix.ClassSpecificLDA(2, random_state=0).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    # With so many parameters, a copy fitted to two thirds of the examples is clearly less accurate than the model,
    # and would make it underconfident. So calibration holds out tenths.
    _calibration_folds, _enough_held_out = 10, 450
    _fields: ClassVar = {
        **TOPICS,
        **fields.CONVERGENCE,
        **CLASS_PRIOR,
        "components": fields.probabilities("classes", "topics", "features"),
        "objectives": fields.list_of(fields.Field(), "classes").optional(),
    }

    def __init__(
        self,
        n_topics: int = 30,
        alpha: ArrayLike = 1.0,
        *,
        class_prior: str | ArrayLike = "uniform",
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float | None = None,
        max_sweeps: int = 100,
        sweep_tol: float = 1e-4,
        random_state: Seed = None,
        calibrate: bool = False,
        verbose: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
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
        self.alpha_ = checked_alpha(self.alpha, self.n_topics)
        self.class_log_prior_ = log_prior(self.class_prior, np.bincount(codes))
        seeds = seeded(self.random_state).integers(2**63, size=n_classes)
        jobs = [(counts[np.flatnonzero(codes == code)], seed) for code, seed in enumerate(seeds)]
        work = partial(_fit_class, em_of(self), self.alpha_)
        # A stream is read by one pass at a time, and each such pass is itself threaded or spread.
        map_jobs: Callable[..., Iterator[_ClassFit]] = spread if counts.in_memory else map
        fits = []
        with progress("Fitting the classes' topics", n_classes) as advance:
            for fit in checkpointed_series("class", n_classes, lambda first: map_jobs(work, jobs[first:])):
                fits.append(fit)
                advance(1, sum(objectives[-1] for _, objectives, _ in fits))
        components, objectives, converged = zip(*fits, strict=True)
        self.components_, self.objectives_ = np.array(components), list(objectives)
        self.n_iter_, self.converged_ = max(map(len, objectives)), all(converged)
        if not self.converged_:
            warn_unconverged(self)

    def _score_counts(self, counts: Counts) -> Floats:
        return bounds_under(counts, topics_of(self), [self.alpha_], sweeps_of(self)) + self.class_log_prior_

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self.n_topics, n_features, max(n_classes, 1))
        return n_classes


def _fit_class(em: VariationalEM, alpha: Floats, job: tuple[Source, int]) -> _ClassFit:
    counts, seed = job
    fit = plain_lda(Corpus(counts, len(alpha)), alpha, em, np.random.default_rng(seed))
    return fit.topics.components(), np.array(fit.objectives), fit.converged
