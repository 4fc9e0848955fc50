"""Scoring rows under a separate mixture for each class: in full, or in full only for the classes that can matter."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bagmix.classify.bayes.base import RowScorer, RowScores
from bagmix.data.blocks import Block
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import level_for_bags
from bagmix.utils.typing import Floats, Integers

_FEWEST_ROWS = 1024
_STANDARD_ERRORS = 4


class EachMixture:
    levels = 1

    def __init__(self, scorers: list[Scorer[Gaussians]]) -> None:
        self.scorers, self.n_classes = scorers, len(scorers)
        self.n_components = max(each.n_components for each in scorers)
        self.noise_level = min(map(level_for_bags, scorers))

    def scorer(self, code: int, cell: int) -> Scorer[Gaussians]:
        return self.scorers[code]

    def more_careful(self) -> RowScorer | None:
        return None

    def __call__(self, values: Floats, cells: Integers, edges: Sequence[int]) -> RowScores:
        parts = [self._of_one_bag(values[first:last]) for first, last in pairwise(edges)]
        return RowScores(*map(np.concatenate, zip(*parts, strict=True)))

    def _of_one_bag(self, rows: Floats) -> RowScores:
        scores = np.stack([scorer.log_likelihoods(Block(rows)) for scorer in self.scorers], axis=1)
        return RowScores(scores, scores)


class Contenders(EachMixture):
    """A class that is surely more than `margin` nats a row behind the leader has its score estimated from a sample.

    The sample is an eighth of a bag's rows, at random. It could miss a few rows that decide the bag, but those are rows
    that the leader explains badly, so the leader's worst rows are scored under every class too.
    """

    def __init__(self, scorers: list[Scorer[Gaussians]], margin: float) -> None:
        super().__init__(scorers)
        self.margin = margin

    def more_careful(self) -> RowScorer:
        return EachMixture(self.scorers)

    def _of_one_bag(self, rows: Floats) -> RowScores:
        if len(rows) < _FEWEST_ROWS:
            return super()._of_one_bag(rows)
        scores, order = np.empty((len(rows), self.n_classes)), np.random.default_rng(0).permutation(len(rows))
        sample, others = np.split(order, [len(rows) // 8])
        scores[sample] = super()._of_one_bag(rows[sample]).computed
        leader = int(scores[sample].sum(axis=0).argmax())
        scores[others, leader] = self.scorers[leader].log_likelihoods(Block(rows[others]))
        if scores[:, leader].min() < self.noise_level:  # a sample says nothing about such rows
            return super()._of_one_bag(rows)
        worst, rest = np.split(others[np.argsort(scores[others, leader], kind="stable")], [len(rows) // 32])
        scores[worst] = super()._of_one_bag(rows[worst]).computed

        gaps = scores[sample] - scores[sample, leader, None]
        gaps = gaps[np.argsort(scores[sample, leader], kind="stable")[len(sample) // 32 :]]  # those like the rest
        scores[rest] = scores[rest, leader, None] + gaps.mean(axis=0)
        doubt = _STANDARD_ERRORS * gaps.std(axis=0) / np.sqrt(len(gaps))
        at_best, unscored = scores.mean(axis=0) + doubt, Block(rows[rest])
        for code in np.flatnonzero(at_best >= at_best[leader] - self.margin).tolist():
            if code != leader:
                scores[rest, code], doubt[code] = self.scorers[code].log_likelihoods(unscored), 0
        return RowScores(scores, scores + doubt)
