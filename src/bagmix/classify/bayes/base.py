"""Bayes' rule over bags: a bag's score is the sum of its rows' log-likelihoods, plus the class's log prior.

All classes share one level of noise. A row that no class explains scores that under each, and so carries no evidence.
A row that even one class explains counts in full.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bagmix.classify.base import CLASS_PRIOR, ProbabilisticClassifier
from bagmix.data.bag_lists import MAX_ROWS, CheckedBag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.inputs import as_bags, columns_in
from bagmix.data.pyramid import cell_count, cells_at
from bagmix.data.slicing import take
from bagmix.mixture.families import FAMILIES
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.kernels import Scorer
from bagmix.mixture.noise import is_mostly_noise
from bagmix.runtime.parallel import map_groups
from bagmix.utils.typing import BagsLike, Floats, Integers
from bagmix.utils.validation import AMOUNT, COUNT, choice

_ROWS_TOGETHER = 2**16
_VALUES_TOGETHER = 2**23
_NEGLIGIBLE_LOG_ODDS = 4


class RowScores(NamedTuple):
    """[rows, classes] log-likelihoods, summed over the levels."""

    computed: Floats
    optimistic: Floats  # how high they might be if no shortcut were taken


class BagScores(NamedTuple):
    totals: Floats  # the log joint probability with each class
    length: int  # without the rows of noise
    noise_level: float  # that the bag was scored with


class RowScorer(Protocol):
    levels: int
    n_classes: int
    n_components: int
    noise_level: float

    def scorer(self, code: int, cell: int) -> Scorer[Gaussians]:
        """One class's model for one cell."""

    def more_careful(self) -> "RowScorer | None":
        """The scorer for close calls, if this one takes shortcuts."""

    def __call__(self, values: Floats, cells: Integers, edges: Sequence[int]) -> RowScores:
        """`cells` is [levels, rows]: each row's cell of the pyramid at each level.

        The rows between two `edges` come from one bag, and their result must not depend on the others.
        """


@dataclass
class _Piece:
    bag: int
    values: Floats
    cells: Integers


def row_scores(scorer: RowScorer, bags: Iterable[Bag], noise_level: float) -> Iterator[tuple[int, RowScores, int]]:
    """Yields a bag's place in `bags`, the scores of a run of its rows, and how many of those no class explains.

    The scores add up to equation 33.
    Many bags' rows are scored together, because the models are then read from memory once for them all.
    """
    waiting: list[_Piece] = []
    n_rows = 0
    for number, bag in enumerate(bags):
        cells = np.stack([cell_count(level) + cells_at(bag, level) for level in range(scorer.levels)])
        for batch in Block(bag.descriptors).batches(_ROWS_TOGETHER // 4):
            waiting.append(_Piece(number, batch.values, cells[:, batch.span]))
            n_rows += len(batch)
            if n_rows >= min(_ROWS_TOGETHER, _VALUES_TOGETHER // max(batch.n_columns, scorer.n_classes)):
                yield from _score_pieces(scorer, waiting, noise_level)
                waiting, n_rows = [], 0
    if waiting:
        yield from _score_pieces(scorer, waiting, noise_level)


def _score_pieces(scorer: RowScorer, pieces: list[_Piece], noise_level: float) -> Iterator[tuple[int, RowScores, int]]:
    edges = np.cumsum([0, *(len(piece.values) for piece in pieces)]).tolist()
    values = np.concatenate([piece.values for piece in pieces])
    scores = scorer(values, np.concatenate([piece.cells for piece in pieces], axis=1), edges)
    lowest = scorer.levels * noise_level
    suspects = np.flatnonzero(scores.computed[:, 0] < lowest)
    noise = suspects[scores.computed[suspects].max(axis=1) < lowest]
    scores.computed[noise] = scores.optimistic[noise] = lowest
    n_noise = np.diff(np.searchsorted(noise, edges)).tolist()
    for piece, first, last, count in zip(pieces, edges, edges[1:], n_noise, strict=False):
        yield piece.bag, RowScores(*(each[first:last] / cell_count(scorer.levels) for each in scores)), count


def bag_scores(
    scorer: RowScorer, log_prior: Floats, bags: Sequence[CheckedBag], has_noise: bool = True
) -> list[BagScores]:
    """A bag that is mostly noise is scored again as it is, and a close call is scored again more fully."""
    noise_level = scorer.noise_level if has_noise else -math.inf
    totals, (lengths, n_noise) = np.tile(log_prior, (len(bags), 1)), np.zeros((2, len(bags)), int)
    optimistic = totals.copy()
    for number, scores, count in row_scores(scorer, map(CheckedBag.load, bags), noise_level):
        totals[number] += scores.computed.sum(axis=0)
        optimistic[number] += scores.optimistic.sum(axis=0)
        lengths[number] += len(scores.computed)
        n_noise[number] += count
    results = [BagScores(*each, noise_level) for each in zip(totals, (lengths - n_noise).tolist(), strict=True)]

    def score_again(by: RowScorer, is_chosen: np.ndarray, has_noise: bool) -> None:
        if chosen := np.flatnonzero(is_chosen).tolist():
            for number, result in zip(chosen, bag_scores(by, log_prior, take(bags, chosen), has_noise), strict=True):
                results[number] = result

    is_unexplained = has_noise & np.fromiter(map(is_mostly_noise, n_noise, lengths), bool)
    score_again(scorer, is_unexplained, has_noise=False)
    if (careful := scorer.more_careful()) is not None:
        optimistic[np.arange(len(bags)), totals.argmax(axis=1)] = -np.inf
        leads = (totals.max(axis=1) - optimistic.max(axis=1)) * cell_count(scorer.levels) / scorer.levels
        # The shortlist's small error on ordinary rows has a bias, which grows with their number, and a random part.
        is_close = leads < 0.02 * lengths + 0.5 * np.sqrt(lengths)
        score_again(careful, is_close & ~is_unexplained, has_noise)
    return results


class BagBayesClassifier(ProbabilisticClassifier):
    _takes_bags = True
    n_features_in_: int
    class_log_prior_: Floats
    _parameters: ClassVar = {
        "n_components": COUNT,
        "variance_floor": AMOUNT,
        "covariance_type": choice(*FAMILIES),
        "max_rows": MAX_ROWS,
    }
    _fields: ClassVar = CLASS_PRIOR

    def row_log_likelihoods(self, bag: Bag | ArrayLike) -> Floats:
        """Each of one bag's rows under each class, as the mean over the pyramid's levels.

        Parameters
        ----------
        bag : Bag or array-like of shape (n_rows, n_features)
            One bag.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Log-likelihoods in nats, without the class prior. A row that no class explains scores the same under all.
        """
        check_is_fitted(self)
        scorer = self._row_scorer()
        loaded = as_bags([bag], *columns_in(self), scorer.levels > 1)[0].load()
        scorer = scorer.more_careful() or scorer
        parts = list(row_scores(scorer, [loaded], scorer.noise_level))
        if is_mostly_noise(sum(n_noise for _, _, n_noise in parts), len(loaded)):
            parts = list(row_scores(scorer, [loaded], -math.inf))
        scores = np.concatenate([np.zeros((0, scorer.n_classes)), *(part.computed for _, part, _ in parts)])
        return scores * cell_count(scorer.levels) / scorer.levels

    def _scores(self, X: BagsLike) -> Floats:
        return self._totals(X, np.inf)[0]

    def _deciding_scores(self, X: BagsLike) -> Floats:
        return self._totals(X, 0)[0]

    def _scores_and_lengths(self, X: BagsLike) -> tuple[Floats, Floats]:
        return self._totals(X, _NEGLIGIBLE_LOG_ODDS / self.sharpness_ if self.sharpness_ else 0)

    def _row_scorer(self) -> RowScorer:
        raise NotImplementedError

    def _scorer_within(self, margin: float) -> RowScorer:
        """It need be accurate only for the classes within `margin` nats a row of the best."""
        return self._row_scorer()

    def _totals(self, X: BagsLike, margin: float) -> tuple[Floats, Floats]:
        scorer = self._scorer_within(margin)
        bags = as_bags(X, *columns_in(self), scorer.levels > 1)
        results = list(map_groups(partial(bag_scores, scorer, self.class_log_prior_), bags, "Classifying", most=24))
        totals = np.reshape([each.totals for each in results], (len(bags), len(self.classes_)))
        return totals, np.array([each.length for each in results], float)
