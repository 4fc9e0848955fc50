"""sLDA's part of variational EM: a softmax over each document's mean topic assignment."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

from bagmix.data.source import State
from bagmix.runtime.machine import one_blas_thread
from bagmix.topics.corpus import Corpus, Totals
from bagmix.topics.em import FIRST_SWEEPS, TopicModel
from bagmix.topics.inference import proportions
from bagmix.topics.kernels import DocumentBatch, PackedTopics, count_words_of_phi, infer, infer_labelled
from bagmix.topics.topics import Topics
from bagmix.utils.typing import Floats, Integers

_LABELLED_SWEEPS = 2


@dataclass
class SoftmaxExpectation:
    """With no sweeps, it only measures the bound at the phi that is kept."""

    alpha: Floats
    zeta: Floats
    codes: Integers
    sweeps: int

    def __call__(
        self, topics: PackedTopics, batch: DocumentBatch, state: tuple[Floats, Floats] | None, expected: Floats | None
    ) -> tuple[Totals, State]:
        documents = batch.documents
        start, phi = state or (infer(topics, documents, self.alpha, FIRST_SWEEPS).topic_counts, None)
        found = infer_labelled(
            topics, documents, self.alpha, self.zeta, self.codes[batch.span], start, phi, self.sweeps
        )
        totals = Totals(float(found.bounds.sum()), float(documents.lengths.sum()))
        if expected is not None:
            count_words_of_phi(topics, documents, found.phi, expected)
        totals.sums = found.gradients.sum(axis=0, dtype=np.float64)
        totals.rows = [proportions(found.topic_counts.astype(np.float64))]
        return totals, (found.topic_counts, found.phi)


@dataclass
class SoftmaxModel(TopicModel):
    corpus: Corpus
    alpha: Floats
    codes: Integers
    zeta: Floats
    penalty: float

    def expectation(self) -> SoftmaxExpectation:
        return SoftmaxExpectation(self.alpha, self.zeta, self.codes, _LABELLED_SWEEPS)

    def maximise(self, totals: Totals, topics: Topics) -> float:
        """The true bound costs a pass over phi, so a cheap surrogate proposes the step, and the bound judges it."""
        before = self._log_prior(self.zeta)
        step = self._best_for_surrogate(np.concatenate(totals.rows), totals.sums) - self.zeta
        for halvings in range(8):
            trial = self.zeta + step / 2**halvings
            measure = replace(self.expectation(), zeta=trial, sweeps=0)
            if (
                self.corpus.sum(topics, measure, count_words=False).bound + self._log_prior(trial)
                >= totals.bound + before
            ):
                self.zeta = trial
                break
        return before

    def _log_prior(self, zeta: Floats) -> float:
        return -0.5 * self.penalty * float((zeta**2).sum())

    def _best_for_surrogate(self, assignments: Floats, true_gradient: Floats) -> Floats:
        """The surrogate is softmax regression on the mean assignments, which is the bound's limit for long documents.

        A linear term corrects its gradient at the present zeta to the true one.
        """
        truth = np.eye(len(self.zeta))[self.codes]

        def regression(zeta: Floats) -> tuple[float, Floats]:
            logs = log_softmax(assignments @ zeta.T, axis=1)
            return float((logs * truth).sum()), (truth - np.exp(logs)).T @ assignments

        def loss(flat: Floats) -> tuple[float, Floats]:
            zeta = flat.reshape(self.zeta.shape)
            value, gradient = regression(zeta)
            objective = value + (correction * zeta).sum() + self._log_prior(zeta)
            return -objective, (self.penalty * zeta - gradient - correction).ravel()

        with one_blas_thread():
            correction = true_gradient - regression(self.zeta)[1]
            result = optimize.minimize(loss, self.zeta.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
        return result.x.reshape(self.zeta.shape)
