"""Bayes' rule over bags: a bag's score is the sum of its rows' log-likelihoods, plus the class's log prior."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag
from bagmix.data.bags import Bag
from bagmix.data.blocks import Block
from bagmix.data.inputs import as_bags
from bagmix.data.pyramid import cell_count, cells_at
from bagmix.data.slicing import take
from bagmix.generative.base import CLASS_PRIOR, ProbabilisticClassifier
from bagmix.generative.outliers import Outliers
from bagmix.mixture.covariance import Gaussians
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.parallel import map_groups
from bagmix.utils.typing import BagsLike, Floats, Integers

_ROWS_TOGETHER = 2**16
_VALUES_TOGETHER = 2**23
_NEGLIGIBLE_LOG_ODDS = 4


class RowScores(NamedTuple):
    """[rows, classes] log-likelihoods, summed over the levels."""

    computed: Floats
    optimistic: Floats  # how high they might be if no shortcut were taken


class RowScorer(Protocol):
    levels: int
    n_classes: int
    n_components: int
    outliers: Outliers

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


def row_scores(scorer: RowScorer, bags: Iterable[Bag]) -> Iterator[tuple[int, RowScores]]:
    """Yields a bag's place in `bags` and the scores of a run of its rows, which add up to equation 33.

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
                yield from _score_pieces(scorer, waiting)
                waiting, n_rows = [], 0
    if waiting:
        yield from _score_pieces(scorer, waiting)


def _score_pieces(scorer: RowScorer, pieces: list[_Piece]) -> Iterator[tuple[int, RowScores]]:
    edges = np.cumsum([0, *(len(piece.values) for piece in pieces)]).tolist()
    values = np.concatenate([piece.values for piece in pieces])
    scores = scorer(values, np.concatenate([piece.cells for piece in pieces], axis=1), edges)
    for piece, first, last in zip(pieces, edges, edges[1:], strict=False):
        yield piece.bag, RowScores(*(each[first:last] / cell_count(scorer.levels) for each in scores))


def bag_scores(scorer: RowScorer, log_prior: Floats, bags: Sequence[CheckedBag]) -> list[tuple[Floats, int]]:
    """Each bag's log joint probability with each class, and its length. A close call is scored again, more fully."""
    totals, lengths = np.tile(log_prior, (len(bags), 1)), np.zeros(len(bags), int)
    optimistic = totals.copy()
    for number, scores in row_scores(scorer, (scorer.outliers.left_out_of(bag.load()) for bag in bags)):
        totals[number] += scores.computed.sum(axis=0)
        optimistic[number] += scores.optimistic.sum(axis=0)
        lengths[number] += len(scores.computed)
    results = list(zip(totals, lengths.tolist(), strict=True))
    if (careful := scorer.more_careful()) is not None:
        optimistic[np.arange(len(bags)), totals.argmax(axis=1)] = -np.inf
        leads = (totals.max(axis=1) - optimistic.max(axis=1)) * cell_count(scorer.levels) / scorer.levels
        # The shortlist's small error on ordinary rows has a bias, which grows with their number, and a random part.
        close = np.flatnonzero(leads < 0.02 * lengths + 0.5 * np.sqrt(lengths)).tolist()
        for number, result in zip(close, bag_scores(careful, log_prior, take(bags, close)), strict=True):
            results[number] = result
    return results


class BagBayesClassifier(ProbabilisticClassifier):
    _takes_bags = True
    n_features_in_: int
    class_log_prior_: Floats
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
            Log-likelihoods in nats, without the class prior.
        """
        check_is_fitted(self)
        scorer = self._row_scorer()
        loaded = as_bags([bag], self.n_features_in_, scorer.levels > 1)[0].load()
        parts = row_scores(scorer.more_careful() or scorer, [loaded])
        scores = np.concatenate([np.zeros((0, scorer.n_classes)), *(part.computed for _, part in parts)])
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
        bags = as_bags(X, self.n_features_in_, scorer.levels > 1)
        results = list(map_groups(partial(bag_scores, scorer, self.class_log_prior_), bags, "Classifying", most=24))
        totals = np.reshape([total for total, _ in results], (len(bags), len(self.classes_)))
        return totals, np.array([length for _, length in results], float)
