"""The adapted models of all classes and cells, and the two ways of scoring rows under them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bagmix.data.blocks import Rows
from bagmix.data.pyramid import cell_count, finest_under
from bagmix.generative.bayes import RowScorer, RowScores
from bagmix.generative.cell_statistics import CellStatistics
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.updates import adapted, variance_floors
from bagmix.runtime.machine import kernels, thread_count, whole_vectors
from bagmix.runtime.parallel import on_threads, stop_if_abandoned

_MOST_PAIRS = 2**21
_EVERYTHING = 1e30  # nats


@dataclass(frozen=True)
class Adaptation:
    levels: int
    relevance: float
    weight_prior: float
    parameters: str
    variance_floor: float
    iterated: bool  # then statistics are kept for every cell, since a cell's are no longer the sum of its quarters'


class AdaptedModels:
    def __init__(self, background: Scorer, statistics: list[CellStatistics], adaptation: Adaptation) -> None:
        self.background, self.statistics, self.adaptation = background, statistics, adaptation
        self.levels, self.n_classes = adaptation.levels, len(statistics)
        self._floors = variance_floors(background.model, adaptation.variance_floor)

    def __reduce__(self) -> tuple[Any, ...]:
        return AdaptedModels, (self.background, self.statistics, self.adaptation)

    def model(self, code: int, cell: int) -> Parameters:
        how = self.adaptation
        statistics = self.statistics[code].over(
            [cell] if how.iterated else finest_under(cell, how.levels), self.background.model
        )
        return adapted(statistics, how.relevance, how.weight_prior, how.parameters, self._floors)

    @cached_property
    def whole_image_scorers(self) -> list[Scorer]:
        return [Scorer(self.model(code, 0), self.background.exact) for code in range(self.n_classes)]

    @cached_property
    def centre(self) -> np.ndarray:
        return self.background.model.column_moments()[0].astype(np.float32)

    @cached_property
    def table(self) -> np.ndarray:
        """[cell * n_components + component, 2 n_features + 1, padded classes], as the shortlist kernel reads it."""
        count, width = self.background.model.means.shape
        cells = cell_count(self.levels)
        table = np.zeros((cells, count, 2 * width + 1, whole_vectors(self.n_classes)), np.float32)

        def fill(cell: int) -> None:
            by_class = np.empty((self.n_classes, count, 2 * width + 1), np.float32)
            for code, block in enumerate(by_class):
                stop_if_abandoned()
                model = self.model(code, cell)
                assert model.variances is not None
                block[:, 0:-1:2] = scales = np.sqrt(0.5 / model.variances).astype(np.float32)
                block[:, 1:-1:2] = scales * (model.means - self.centre)
                with np.errstate(divide="ignore"):
                    block[:, -1] = (
                        np.log(model.weights) + np.log(scales, dtype=np.float64).sum(axis=1) - width / 2 * np.log(np.pi)
                    )
            table[cell, :, :, : self.n_classes] = by_class.transpose(1, 2, 0)

        list(on_threads(fill, range(cells)))
        return table.reshape(cells * count, 2 * width + 1, -1)


class _AdaptedScorer:
    def __init__(self, models: AdaptedModels) -> None:
        self.models, self.levels, self.n_classes = models, models.levels, models.n_classes
        self.n_components = models.background.n_components

    def scorer(self, code: int, cell: int) -> Scorer:
        if cell == 0:
            return self.models.whole_image_scorers[code]
        return Scorer(self.models.model(code, cell), self.models.background.exact)

    def more_careful(self) -> RowScorer | None:
        return None


class ShortlistScorer(_AdaptedScorer):
    """Scores only the components that lie within `margin` nats of a row's best under the background."""

    def __init__(self, models: AdaptedModels, margin: float, last_word: bool = False) -> None:
        super().__init__(models)
        self.margin, self.last_word = margin, last_word

    def more_careful(self) -> RowScorer | None:
        return None if self.last_word else ShortlistScorer(self.models, 2.5 * self.margin, last_word=True)

    def __call__(self, values: np.ndarray, cells: np.ndarray, edges: Sequence[int]) -> RowScores:
        scores, background = self._within(self.margin, values, cells, edges)
        # What is off the list scores `margin` below the background's best. Where a class's own score has sunk
        # toward that, as on a flat patch that its narrow components miss, one of those may be its best.
        safe = self.levels * (background[:, None] - self.margin / 2)
        if not self.last_word:
            return RowScores(scores, np.maximum(scores, safe))
        if len(sunk := np.flatnonzero((scores < safe).any(axis=1))):
            runs = [*range(0, len(sunk), max(1, _MOST_PAIRS // self.n_components)), len(sunk)]
            scores[sunk] = self._within(_EVERYTHING, values[sunk], cells.take(sunk, axis=1), runs)[0]
        return RowScores(scores, scores)

    def _within(
        self, margin: float, values: np.ndarray, cells: np.ndarray, edges: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' scores under the classes, and under the background."""
        scores, background = np.zeros((len(values), self.n_classes)), np.empty(len(values))
        shortlists, done = [], 0
        for first, last in pairwise(edges):
            for batch, live in self.models.background.posteriors(Rows(values[first:last], first=first), margin):
                shortlists.append(live)
                end = batch.first + len(batch.values)
                background[batch.first : end] = live.log_likelihood
                if end == len(values) or sum(len(live.share) for live in shortlists) > _MOST_PAIRS:
                    self._add(
                        scores[done:end], values[done:end], cells[:, done:end], kernels.Posterior.joined(shortlists)
                    )
                    shortlists, done = [], end
        return scores, background

    def _add(self, scores: np.ndarray, values: np.ndarray, cells: np.ndarray, live: Any) -> None:
        centred = values - self.models.centre
        for level in range(self.levels):
            stop_if_abandoned()
            table = self.models.table[cell_count(level) * live.components : cell_count(level + 1) * live.components]
            scores += kernels.score_classes(centred, live, cells[level], table, thread_count())[:, : self.n_classes]


class FullScorer(_AdaptedScorer):
    """Scores every component of every class's model."""

    def __call__(self, values: np.ndarray, cells: np.ndarray, edges: Sequence[int]) -> RowScores:
        scores = np.zeros((len(values), self.n_classes))
        for level in range(self.levels):
            for cell in np.unique(cells[level]):
                inside = np.flatnonzero(cells[level] == cell)
                rows = Rows(values[inside])
                for code in range(self.n_classes):
                    scores[inside, code] += self.scorer(code, cell_count(level) + cell).log_likelihoods(rows)
        return RowScores(scores, scores)
