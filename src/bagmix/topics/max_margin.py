"""MedLDA's part of variational EM: topics learned together with a multi-class SVM."""

import numpy as np

from bagmix.topics.corpus import EStep, Totals
from bagmix.topics.em import Expectation, TopicModel
from bagmix.topics.inference import proportions
from bagmix.topics.kernels import solve_margin
from bagmix.topics.topics import Topics
from bagmix.utils.typing import Floats, Integers

_PASSES_BETWEEN_E_STEPS = 10  # each solve goes on from the last, and the next E step moves its rows anyway


class MarginModel(TopicModel):
    """Document d's phi is tilted by exp(sum_c a_dc w_ck / N_d), where a are the SVM's signed multipliers."""

    def __init__(self, alpha: Floats, codes: Integers, n_classes: int, C: float, seed: int) -> None:
        self.alpha, self.codes, self.C, self.seed = alpha, codes, C, seed
        self.multipliers = np.zeros((len(codes), n_classes))
        self.weights: Floats = np.zeros((len(alpha), n_classes))
        self.tilts = np.zeros((len(codes), len(alpha)))
        self.assignments: Floats = np.zeros_like(self.tilts)
        self.passes = 0

    def expectation(self) -> EStep:
        return Expectation(self.alpha, tilts=self.tilts, keep_topic_counts=True)

    def maximise(self, totals: Totals, topics: Topics) -> float:
        topic_counts = np.concatenate(totals.rows).astype(np.float64)
        self.assignments = proportions(topic_counts)
        self.solve(_PASSES_BETWEEN_E_STEPS)
        lengths = topic_counts.sum(axis=1, keepdims=True)
        tilts = np.einsum("dc,kc->dk", self.multipliers, self.weights) / np.where(lengths > 0, lengths, np.inf)
        # A tilt that moves a document past the margin zeroes its multiplier, and so the next tilt. They would
        # oscillate, but their running mean settles.
        self.passes += 1
        self.tilts += (tilts - self.tilts) / (self.passes + 1)

        # The dual objective equals the primal one at the optimum, and comes close to it far sooner.
        own = self.multipliers[np.arange(len(self.codes)), self.codes]
        return float(0.5 * (self.weights**2).sum() - own.sum())

    def solve(self, most_passes: int) -> None:
        """The SVM on the last E step's mean topic assignments."""
        rng = np.random.default_rng([self.seed, self.passes])
        self.weights = solve_margin(self.assignments, self.codes, self.C, self.multipliers, rng, most_passes)
