"""MedLDA's part of variational EM: topics learned together with a multi-class SVM."""

import numpy as np

from bagmix.topics.corpus import Step
from bagmix.topics.em import TopicModel, Totals, one_pass
from bagmix.topics.inference import proportions
from bagmix.topics.kernels import Topics, solve_margin
from bagmix.utils.typing import Floats, Integers


class MarginModel(TopicModel):
    """Document d's phi is tilted by exp(sum_c a_dc w_ck / N_d), where a are the SVM's signed multipliers."""

    def __init__(self, alpha: Floats, codes: Integers, n_classes: int, C: float, seed: int) -> None:
        self.alpha, self.codes, self.C, self.seed = alpha, codes, C, seed
        self.multipliers = np.zeros((len(codes), n_classes))
        self.weights: Floats = np.zeros((len(alpha), n_classes))
        self.tilts = np.zeros((len(codes), len(alpha)))
        self.passes = 0

    def expectation(self, topics: Topics, count_words: bool) -> Step[Totals]:
        return one_pass(topics, self.alpha, count_words, tilts=self.tilts, keep_topic_counts=True)

    def maximise(self, totals: Totals, topics: Topics) -> float:
        topic_counts = np.concatenate(totals.rows).astype(np.float64)
        assignments = proportions(topic_counts)
        self.weights = solve_margin(
            assignments, self.codes, self.C, self.multipliers, np.random.default_rng([self.seed, self.passes])
        )
        lengths = topic_counts.sum(axis=1, keepdims=True)
        tilts = np.einsum("dc,kc->dk", self.multipliers, self.weights) / np.where(lengths > 0, lengths, np.inf)
        # A tilt that moves a document past the margin zeroes its multiplier, and so the next tilt. They would
        # oscillate, but their running mean settles.
        self.passes += 1
        self.tilts += (tilts - self.tilts) / (self.passes + 1)

        scores = np.einsum("dk,kc->dc", assignments, self.weights)
        own = np.arange(scores.shape[1]) == self.codes[:, None]
        return -float(0.5 * (self.weights**2).sum() + self.C * ((scores + ~own).max(axis=1) - scores[own]).sum())
