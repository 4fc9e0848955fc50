"""The adapted models of all classes and cells, and the two ways of scoring rows under them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bagmix.classify.bayes.base import RowScorer, RowScores
from bagmix.classify.bayes.cell_statistics import CellStatistics
from bagmix.data.blocks import Block
from bagmix.data.pyramid import cell_count, finest_under
from bagmix.mixture.families.gaussians import Gaussians, MapPrior
from bagmix.mixture.kernels import ClassTable, Scorer
from bagmix.mixture.noise import level_for_bags
from bagmix.runtime.parallel import stop_if_abandoned
from bagmix.utils.typing import Floats, Integers


@dataclass(frozen=True)
class Adaptation:
    levels: int
    prior: MapPrior
    for_all_levels: bool  # whether every cell has its own statistics, or only those of the finest level


class AdaptedModels:
    def __init__(self, background: Scorer[Gaussians], statistics: list[CellStatistics], adaptation: Adaptation) -> None:
        self.background, self.statistics, self.adaptation = background, statistics, adaptation
        self.levels, self.n_classes = adaptation.levels, len(statistics)

    def __reduce__(self) -> tuple[object, ...]:
        return AdaptedModels, (self.background, self.statistics, self.adaptation)

    def model(self, code: int, cell: int) -> Gaussians:
        stop_if_abandoned()
        cells = [cell] if self.adaptation.for_all_levels else finest_under(cell, self.levels)
        background = self.background.model
        return background.adapted(self.statistics[code].over(cells, background), self.adaptation.prior)

    @cached_property
    def whole_image_scorers(self) -> list[Scorer[Gaussians]]:
        return [Scorer(self.model(code, 0), self.background.exact) for code in range(self.n_classes)]

    @cached_property
    def table(self) -> ClassTable:
        def models_of(cell: int) -> Iterator[Gaussians]:
            return (self.model(code, cell) for code in range(self.n_classes))

        return ClassTable(self.background, cell_count(self.levels), self.n_classes, models_of)


class _AdaptedScorer:
    def __init__(self, models: AdaptedModels) -> None:
        self.models, self.levels, self.n_classes = models, models.levels, models.n_classes
        self.n_components, self.noise_level = models.background.n_components, level_for_bags(models.background)

    def scorer(self, code: int, cell: int) -> Scorer[Gaussians]:
        if cell == 0:
            return self.models.whole_image_scorers[code]
        return Scorer(self.models.model(code, cell), self.models.background.exact)

    def more_careful(self) -> RowScorer | None:
        return None


class ShortlistScorer(_AdaptedScorer):
    """Scores only the components that lie within `margin` nats of a row's best under the background."""

    def __init__(self, models: AdaptedModels, margin: float, is_second_look: bool = False) -> None:
        super().__init__(models)
        self.margin, self.is_second_look = margin, is_second_look

    def more_careful(self) -> RowScorer | None:
        return None if self.is_second_look else ShortlistScorer(self.models, 2.5 * self.margin, is_second_look=True)

    def __call__(self, values: Floats, cells: Integers, edges: Sequence[int]) -> RowScores:
        scores, background = self.models.table.scores(values, cells, edges, self.margin)
        # Components off the shortlist score at least `margin` below the background's best. A class that scores nearly
        # as low, as when its narrow components miss a flat patch, may have its own best component among them.
        trusted = self.levels * (background[:, None] - self.margin / 2)
        if not self.is_second_look:
            return RowScores(scores, np.maximum(scores, trusted))
        if len(doubtful := np.flatnonzero((scores < trusted).any(axis=1))):
            scores[doubtful] = self.models.table.full_scores(values[doubtful], cells.take(doubtful, axis=1))
        return RowScores(scores, scores)


class FullScorer(_AdaptedScorer):
    """Scores every component of every class's model."""

    def __call__(self, values: Floats, cells: Integers, edges: Sequence[int]) -> RowScores:
        scores = np.zeros((len(values), self.n_classes))
        for level in range(self.levels):
            for cell in np.unique(cells[level]):
                inside = np.flatnonzero(cells[level] == cell)
                rows = Block(values[inside])
                for code in range(self.n_classes):
                    scores[inside, code] += self.scorer(code, cell).log_likelihoods(rows)
        return RowScores(scores, scores)
