"""Bayes' rule over bags: a bag's score is the sum of its rows' log-likelihoods, plus the class's log prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import Slot, map_groups, slots_for
from bagmix.data.blocks import Rows
from bagmix.data.pyramid import cell_count, cells_at
from bagmix.generative.base import CLASS_PRIOR, ProbabilisticClassifier
from bagmix.generative.calibration import sharpened
from bagmix.mixture.scorer import Scorer

_ROWS_TOGETHER = 2**16
_VALUES_TOGETHER = 2**23


class RowScores(NamedTuple):
    """[rows, classes] log-likelihoods, summed over the levels."""

    found: np.ndarray
    hoped: np.ndarray  # what they might rise to, were no shortcut taken


class RowScorer(Protocol):
    levels: int
    n_classes: int
    n_components: int

    def scorer(self, code: int, cell: int) -> Scorer:
        """One class's model for one cell."""

    def more_careful(self) -> "RowScorer | None":
        """The scorer for close calls, if this one takes shortcuts."""

    def __call__(self, values: np.ndarray, cells: np.ndarray, edges: Sequence[int]) -> RowScores:
        """`cells` is [levels, rows].

        The rows between two `edges` come from one bag, and their result must not depend on the others.
        """


@dataclass
class _Piece:
    bag: int
    values: np.ndarray
    cells: np.ndarray


def row_scores(scorer: RowScorer, slots: Sequence[Slot]) -> Iterator[tuple[int, RowScores]]:
    """Yields a bag's place in `slots` and the scores of a run of its rows, which add up to equation 33.

    Many bags' rows are scored together, because the models are then read from memory once for them all.
    """
    waiting: list[_Piece] = []
    for number, slot in enumerate(slots):
        bag = slot.load()
        cells = np.stack([cells_at(bag, level) for level in range(scorer.levels)])
        for batch in Rows(bag.descriptors).batches(_ROWS_TOGETHER // 4):
            waiting.append(_Piece(number, batch.values, cells[:, batch.first : batch.first + len(batch.values)]))
            n_rows = sum(len(piece.values) for piece in waiting)
            if n_rows >= min(_ROWS_TOGETHER, _VALUES_TOGETHER // max(batch.values.shape[1], scorer.n_classes)):
                yield from _score_pieces(scorer, waiting)
                waiting = []
    if waiting:
        yield from _score_pieces(scorer, waiting)


def _score_pieces(scorer: RowScorer, pieces: list[_Piece]) -> Iterator[tuple[int, RowScores]]:
    edges = np.cumsum([0, *(len(piece.values) for piece in pieces)]).tolist()
    values = np.concatenate([piece.values for piece in pieces])
    scores = scorer(values, np.concatenate([piece.cells for piece in pieces], axis=1), edges)
    for piece, first, last in zip(pieces, edges, edges[1:], strict=False):
        yield piece.bag, RowScores(*(each[first:last] / cell_count(scorer.levels) for each in scores))


def bag_scores(
    scorer: RowScorer, log_prior: np.ndarray, slots: Sequence[Slot], sharpness: float | None = None
) -> np.ndarray:
    """Each bag's log joint probability with each class. A close call is scored again, with more care."""
    totals, lengths = np.tile(log_prior, (len(slots), 1)), np.zeros(len(slots))
    hopes = totals.copy()
    for number, scores in row_scores(scorer, slots):
        totals[number] += scores.found.sum(axis=0)
        hopes[number] += scores.hoped.sum(axis=0)
        lengths[number] += len(scores.found)
    if (careful := scorer.more_careful()) is not None:
        hopes[np.arange(len(slots)), totals.argmax(axis=1)] = -np.inf
        leads = (totals.max(axis=1) - hopes.max(axis=1)) * cell_count(scorer.levels) / scorer.levels
        # The error of the other rows has a part that grows with their number, and a part that averages out.
        close = np.flatnonzero(leads < 0.02 * lengths + 0.5 * np.sqrt(lengths))
        totals[close] = bag_scores(careful, log_prior, [slots[number] for number in close.tolist()])
    return totals if sharpness is None else sharpened(totals, lengths, sharpness)


class BagBayesClassifier(ProbabilisticClassifier):
    _takes_bags = True
    n_features_in_: int
    class_log_prior_: np.ndarray
    _fields: ClassVar = CLASS_PRIOR

    def row_log_likelihoods(self, bag: Any) -> np.ndarray:
        """Each of one bag's rows under each class, as the mean over the pyramid's levels."""
        check_is_fitted(self)
        scorer = self._row_scorer()
        parts = row_scores(scorer.more_careful() or scorer, slots_for([bag], self.n_features_in_, scorer.levels > 1))
        scores = np.concatenate([np.zeros((0, scorer.n_classes)), *(part.found for _, part in parts)])
        return scores * cell_count(scorer.levels) / scorer.levels

    def _scores_per_row(self, X: Any, sharpness: float = 1.0) -> np.ndarray:
        return self._scores(X, sharpness)

    def _scores(self, X: Any, sharpness: float | None = None) -> np.ndarray:
        scorer = self._row_scorer()
        slots = slots_for(X, self.n_features_in_, scorer.levels > 1)
        work = partial(bag_scores, scorer, self.class_log_prior_, sharpness=sharpness)
        totals = list(map_groups(work, slots, "Classifying", most=24))
        return np.reshape(totals, (len(slots), len(self.classes_)))

    def _row_scorer(self) -> RowScorer:
        raise NotImplementedError
