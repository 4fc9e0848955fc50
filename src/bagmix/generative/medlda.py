"""MedLDA: topics learned together with a multi-class SVM."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from bagmix.generative.counts import CountScorer
from bagmix.runtime.machine import kernels
from bagmix.topics.base import EM_HISTORY, TOPICS, TopicModel
from bagmix.topics.corpus import Step
from bagmix.topics.em import Model, Totals, one_pass
from bagmix.topics.inference import Topics, checked_alpha, padded, proportions
from bagmix.topics.sources import corpus_of
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded
from bagmix.utils.validation import check_amount


class MedLDA(CountScorer, TopicModel):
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
        alpha: Any = 1.0,
        *,
        C: float = 30.0,
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-5,
        random_state: Any = None,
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

    def _fit(self, counts: sparse.csr_array, codes: np.ndarray, n_classes: int) -> None:
        check_amount("C", self.C, positive=True)
        self._check_fitting(self.n_topics, counts.shape[1])
        self.alpha_ = checked_alpha(self.alpha, self.n_topics)
        corpus, rng = corpus_of(counts, self.n_topics), seeded(self.random_state)
        seed, start = draw_seed(rng), self._plain_lda(corpus, self.alpha_, rng).topics
        model = MarginModel(self.alpha_, codes, n_classes, self.C, seed)
        self._adopt(self._em(corpus, start, model))
        self.coef_ = model.weights.T.copy()

    def _score_counts(self, counts: sparse.csr_array) -> np.ndarray:
        return np.einsum("dk,ck->dc", proportions(self._inference()(counts, self.alpha_).topic_counts), self.coef_)


def solve_margin(
    rows: np.ndarray, codes: np.ndarray, C: float, multipliers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Improves `multipliers` in place, and returns the weights, [columns, classes]."""
    weights = np.ascontiguousarray(np.einsum("dk,dc->kc", rows, multipliers))
    for _ in range(300):
        order = rng.permutation(len(rows)).astype(np.int32)
        if kernels.max_margin_pass(rows, codes, order, C, multipliers, weights) < 1e-2:
            break
    return weights


class MarginModel(Model):
    """Document d's phi is tilted by exp(sum_c a_dc w_ck / N_d), where a are the SVM's signed multipliers."""

    def __init__(self, alpha: np.ndarray, codes: np.ndarray, n_classes: int, C: float, seed: int) -> None:
        self.alpha, self.codes, self.C, self.seed = alpha, codes, C, seed
        self.multipliers = np.zeros((len(codes), n_classes))
        self.weights = np.zeros((len(alpha), n_classes))
        self.tilts = np.zeros((len(codes), len(alpha)))
        self.passes = 0

    def expectation(self, topics: Topics, count_words: bool) -> Step[Totals]:
        return one_pass(topics, self.alpha, count_words, tilts=padded(self.tilts), keep_topic_counts=True)

    def maximise(self, totals: Totals, topics: Topics) -> float:
        topic_counts = np.concatenate(totals.rows).astype(np.float64)
        shares = proportions(topic_counts)
        self.weights = solve_margin(
            shares, self.codes, self.C, self.multipliers, np.random.default_rng([self.seed, self.passes])
        )
        lengths = topic_counts.sum(axis=1, keepdims=True)
        tilts = np.einsum("dc,kc->dk", self.multipliers, self.weights) / np.where(lengths > 0, lengths, np.inf)
        # A tilt that works takes its own multiplier away, so taken whole they would swing. Their running mean settles.
        self.passes += 1
        self.tilts += (tilts - self.tilts) / (self.passes + 1)

        scores = np.einsum("dk,kc->dc", shares, self.weights)
        own = np.arange(scores.shape[1]) == self.codes[:, None]
        return -float(0.5 * (self.weights**2).sum() + self.C * ((scores + ~own).max(axis=1) - scores[own]).sum())
