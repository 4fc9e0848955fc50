"""MedLDA: topics learned together with a multi-class SVM."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.classify.topics.base import SharedTopicsClassifier
from bagmix.data.source import Source
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.inference import checked_alpha, posterior_under, proportions
from bagmix.topics.max_margin import MarginModel
from bagmix.topics.seeding import plain_lda
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded
from bagmix.utils.typing import Counts, Floats, Integers, Seed
from bagmix.utils.validation import POSITIVE


class MedLDA(SharedTopicsClassifier):
    """Maximum-margin LDA (Zhu, Ahmed and Xing), whose phi update carries the multipliers of a Crammer-Singer SVM.

    Parameters
    ----------
    n_topics : int, default=30
        The number of topics.
    alpha : float or array-like of shape (n_topics,), default=1.0
        The Dirichlet prior on a document's topic proportions.
    C : float, default=30.0
        The cost of each unit by which a document's mean topic assignment misses the margin, which is 1.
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
        The SVM's weights on a document's mean topic assignment.
    objectives_ : ndarray of shape (n_iter_,)
        LDA's objective less the SVM's. It need not rise in every pass.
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
    >>> model = bagmix.MedLDA(2, random_state=0).fit(counts, ["sea", "sea", "land", "land"])
    >>> model.predict([[5, 5, 0, 0], [0, 0, 5, 5]]).tolist()
    ['sea', 'land']
    """

    _parameters: ClassVar = {"C": POSITIVE}
    _fields: ClassVar = {**TOPICS, **EM_HISTORY, "coef": fields.array("classes", "topics")}

    def __init__(
        self,
        n_topics: int = 30,
        alpha: ArrayLike = 1.0,
        *,
        C: float = 30.0,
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
        self.C = C
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.max_sweeps = max_sweeps
        self.sweep_tol = sweep_tol
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, counts: Source, codes: Integers, n_classes: int) -> None:
        self.alpha_ = checked_alpha(self.alpha, self.n_topics)
        corpus, em, rng = Corpus(counts, self.n_topics), em_of(self), seeded(self.random_state)
        seed, start = draw_seed(rng), plain_lda(corpus, self.alpha_, em, rng).topics
        model = MarginModel(self.alpha_, codes, n_classes, self.C, seed)
        set_fitted_topics(self, em.run(corpus, start, model))
        model.solve(300)
        self.coef_ = model.weights.T.copy()

    def _score_counts(self, counts: Counts) -> Floats:
        return np.einsum("dk,ck->dc", proportions(posterior_under(self, counts).topic_counts), self.coef_)
