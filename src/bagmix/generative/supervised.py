"""sLDA: a softmax over each document's mean topic assignment."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

from bagmix.generative.counts import CountClassifier
from bagmix.runtime.machine import kernels, one_blas_thread, thread_count
from bagmix.runtime.memory import require_memory
from bagmix.topics.base import EM_HISTORY, TOPIC_SOURCES, TOPICS, TopicModel, starting_topics
from bagmix.topics.corpus import Batch, Corpus
from bagmix.topics.em import FIRST_SWEEPS, Model, Totals
from bagmix.topics.inference import Topics, checked_alpha, infer, packed_alpha, padded, proportions
from bagmix.topics.sources import corpus_of
from bagmix.utils import fields
from bagmix.utils.fitting import seeded
from bagmix.utils.validation import check_amount, check_choice

_LABELLED_SWEEPS = 2


class SupervisedLDA(CountClassifier, TopicModel):
    """Multi-class sLDA (Wang, Blei and Fei-Fei; equations 5 and 6).

    Fitting keeps phi: four bytes for each topic and non-zero count.

    Parameters
    ----------
    n_topics : int
        Not used when the topics are the classes.
    alpha : float or array of shape (n_topics,)
    topics : "joint", "unsupervised" or "classes"
        Learned with the softmax, learned without the labels (equation 7), or the flat model's (ts-sLDA).
    penalty : float
        The objective loses this times half the sum of the squared softmax weights.
    smoothing, max_iter, tol, max_sweeps, sweep_tol, random_state
        As for `LDA`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_topics, n_words)
    coef_ : array of shape (n_classes, n_topics)
        The softmax weights, zeta.
    objectives_, n_iter_, converged_
        As for `LDA`.
    """

    _fields: ClassVar = {**TOPICS, **EM_HISTORY, "coef": fields.array("classes", "topics")}

    def __init__(
        self,
        n_topics: int = 30,
        alpha: Any = 1.0,
        topics: str = "joint",
        *,
        penalty: float = 0.01,
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
        max_sweeps: int = 1000,
        sweep_tol: float = 1e-5,
        random_state: Any = None,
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

    def _fit(self, counts: sparse.csr_array, codes: np.ndarray, n_classes: int) -> None:
        check_choice("topics", self.topics, TOPIC_SOURCES)
        check_amount("penalty", self.penalty, positive=True)
        n_topics = n_classes if self.topics == "classes" else self.n_topics
        self._check_fitting(n_topics, counts.shape[1])
        entries = getattr(counts, "nnz", 0)  # not known of blocks until they are read
        require_memory(4 * entries * max(n_topics, 16), f"sLDA's phi, for {n_topics:,} topics and {entries:,} counts,")
        self.alpha_ = checked_alpha(self.alpha, n_topics)
        corpus = corpus_of(counts, n_topics)
        start = starting_topics(self, corpus, codes, seeded(self.random_state), self.alpha_)
        model = SoftmaxModel(corpus, self.alpha_, codes, np.zeros((n_classes, n_topics)), self.penalty)
        self._adopt(self._em(corpus, start, model, learn_topics=self.topics == "joint"))
        self.coef_ = model.zeta

    def _score_counts(self, counts: sparse.csr_array) -> np.ndarray:
        return np.einsum("dk,ck->dc", proportions(self._inference()(counts, self.alpha_).topic_counts), self.coef_)


@dataclass
class SoftmaxExpectation:
    """With no sweeps, it only measures the bound at the phi that is kept."""

    topics: Topics
    alpha: np.ndarray
    zeta: np.ndarray
    codes: np.ndarray
    sweeps: int
    count_words: bool

    def __call__(self, batch: Batch, state: tuple[np.ndarray, np.ndarray] | None) -> tuple[Totals, Any]:
        documents, topics, fresh = batch.documents, self.topics, state is None
        if state is None:
            topic_counts = infer(topics, documents, self.alpha, FIRST_SWEEPS).topic_counts
            state = np.zeros((documents.entries, topic_counts.shape[1]), np.float32), topic_counts
        model = (topics.table, topics.count, packed_alpha(self.alpha), padded(self.zeta))
        bounds, gradients = kernels.infer_softmax(
            documents, *model, self.codes[batch.span], *state, fresh, self.sweeps, self.sweeps > 0, thread_count()
        )
        expected = kernels.expected_counts(documents, state[0], None, None, thread_count()) if self.count_words else 0
        gradient = gradients.sum(axis=0, dtype=np.float64)[:, : topics.count]
        shares = proportions(state[1][:, : topics.count].astype(np.float64))
        return Totals(float(bounds.sum()), float(documents.lengths.sum()), expected, gradient, [shares]), state


@dataclass
class SoftmaxModel(Model):
    corpus: Corpus
    alpha: np.ndarray
    codes: np.ndarray
    zeta: np.ndarray
    penalty: float

    def expectation(self, topics: Topics, count_words: bool) -> SoftmaxExpectation:
        return SoftmaxExpectation(topics, self.alpha, self.zeta, self.codes, _LABELLED_SWEEPS, count_words)

    def maximise(self, totals: Totals, topics: Topics) -> float:
        """The true bound costs a pass over phi, so a cheap stand-in proposes the step, and the bound judges it."""
        before = self._log_prior(self.zeta)
        step = self._best_for_stand_in(np.concatenate(totals.rows), totals.sums) - self.zeta
        for halvings in range(8):
            trial = self.zeta + step / 2**halvings
            measure = replace(self.expectation(topics, False), zeta=trial, sweeps=0)
            if self.corpus.total(measure).bound + self._log_prior(trial) >= totals.bound + before:
                self.zeta = trial
                break
        return before

    def _log_prior(self, zeta: np.ndarray) -> float:
        return -0.5 * self.penalty * float((zeta**2).sum())

    def _best_for_stand_in(self, shares: np.ndarray, true_gradient: np.ndarray) -> np.ndarray:
        """Softmax regression on the mean assignments, which long documents approach, given the true gradient."""
        truth = np.eye(len(self.zeta))[self.codes]

        def regression(zeta: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(shares @ zeta.T, axis=1)
            return float((logs * truth).sum()), (truth - np.exp(logs)).T @ shares

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            zeta = flat.reshape(self.zeta.shape)
            value, gradient = regression(zeta)
            objective = value + (tilt * zeta).sum() + self._log_prior(zeta)
            return -objective, (self.penalty * zeta - gradient - tilt).ravel()

        with one_blas_thread():
            tilt = true_gradient - regression(self.zeta)[1]
            result = optimize.minimize(loss, self.zeta.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
        return result.x.reshape(self.zeta.shape)
