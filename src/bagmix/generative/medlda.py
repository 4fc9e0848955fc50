"""MedLDA: topics learned together with a multi-class SVM."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.source import Source
from bagmix.generative.counts import CountClassifier
from bagmix.topics.base import EM_HISTORY, TOPICS, em_of, require_room_for_topics, set_fitted_topics
from bagmix.topics.corpus import Corpus
from bagmix.topics.inference import checked_alpha, posterior_under, proportions
from bagmix.topics.max_margin import MarginModel
from bagmix.topics.seeding import plain_lda
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded
from bagmix.utils.typing import Counts, Floats, Integers, Seed
from bagmix.utils.validation import check_amount


class MedLDA(CountClassifier):
    """Maximum-margin LDA (Zhu, Ahmed and Xing), whose phi update carries the multipliers of a Crammer-Singer SVM.

    Parameters
    ----------
    n_topics : int
    alpha : float or array of shape (n_topics,)
    C : float
        The cost of each unit by which a document's mean topic assignment misses the margin, which is 1.
    smoothing, max_iter, tol, max_sweeps, sweep_tol, random_state
        As for `LDA`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_topics, n_words)
    coef_ : array of shape (n_classes, n_topics)
    objectives_ : array with a value for each pass
        LDA's objective less the SVM's. It need not rise in every pass.
    n_iter_, converged_
        As for `LDA`.
    """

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
        check_amount("C", self.C, positive=True)
        self.alpha_ = checked_alpha(self.alpha, self.n_topics)
        corpus, em, rng = Corpus(counts, self.n_topics), em_of(self), seeded(self.random_state)
        seed, start = draw_seed(rng), plain_lda(corpus, self.alpha_, em, rng).topics
        model = MarginModel(self.alpha_, codes, n_classes, self.C, seed)
        set_fitted_topics(self, em.run(corpus, start, model))
        self.coef_ = model.weights.T.copy()

    def _score_counts(self, counts: Counts) -> Floats:
        return np.einsum("dk,ck->dc", proportions(posterior_under(self, counts).topic_counts), self.coef_)

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        require_room_for_topics(self.n_topics, n_features)
        return n_classes
