"""The race between candidates: short laps of EM in the target family, after each of which the worse half drop out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from bagmix.data.blocks import Block
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.start.candidates import step_size
from bagmix.mixture.start.merging import merged_down
from bagmix.runtime.progress import progress

Model = TypeVar("Model", bound=Mixture)


@dataclass
class Race(Generic[Family]):
    """Its steps are online ones, each on a part of the rows. With few rows there is one part, and they are plain EM."""

    family: type[Family]
    count: int
    rows: Block
    guard: Guard
    scorer_of: Callable[[Mixture], Scorer]

    @property
    def n_parts(self) -> int:
        return max(1, len(self.rows) // max(step_size(self.count), tuning.STEP_ROWS_A_COLUMN * self.count * self._rank))

    @property
    def _rank(self) -> int:
        """The rows that a component needs before its covariance is of full rank."""
        return self.rows.n_columns if self.family.is_correlated else 1

    @property
    def _step_guard(self) -> Guard:
        """A covariance from few rows predicts the next part badly, gets fewer still, and dies. So it borrows more."""
        factor = max(tuning.STEP_PRIOR_A_COLUMN * self._rank, 1) if self.n_parts > 1 else 1
        return replace(self.guard, prior_rows=factor * self.guard.prior_rows)

    def winner(self, candidates: list[Mixture]) -> Family:
        models, n_steps = list(map(self._entered, candidates)), tuning.FIRST_LAP_STEPS
        while len(models) > 1:
            laps = [self.after_steps(model, n_steps) for model in models]
            laps.sort(key=lambda lap: (self._has_lone_row(lap[0]), -lap[1]))
            models = [model for model, _ in laps[: len(laps) // 2]]
            n_steps += tuning.MORE_LAP_STEPS
        return self._in_order(models[0])

    def _in_order(self, model: Family) -> Family:
        """By the first column. Rounding may choose between two copies of one fit, and should not renumber it."""
        moments = Moments(model.weights, model.means, model.own_covariances())
        return model.from_moments(moments[np.argsort(model.means[:, 0], kind="stable")], self.guard.floors)

    def _has_lone_row(self, model: Mixture) -> bool:
        """A Gaussian on one row gains much, and predicts nothing. The repair decides what such a row is worth."""
        return model.has_covariances and model.weights.min() * len(self.rows) < tuning.LONE_ROWS

    def _entered(self, candidate: Mixture) -> Family:
        """One with spare components, or of a simpler family, first makes a few steps as it is."""
        has_spares = len(candidate.means) > self.count
        if type(candidate) is self.family and not has_spares:
            return candidate
        warmed = self.after_steps(candidate, tuning.SPARE_STEPS if has_spares else tuning.SIMPLER_STEPS)[0]
        return self.family.from_moments(merged_down(warmed, self.count), self.guard.floors)

    def after_steps(self, model: Model, n_steps: int) -> tuple[Model, float]:
        """With its score in the last step, which is on the same rows for every model."""
        size, score, remembered = len(self.rows) // self.n_parts, 0.0, 0.0
        with progress("Seeding", n_steps) as advance:
            for step in range(n_steps):
                first = (self.n_parts - 1 - step % self.n_parts) * size  # from the end, which no partition has seen
                statistics = self.scorer_of(model).statistics(self.rows[first : first + size])
                fresh = statistics.counts.sum()
                memory = (1 - 1 / (tuning.STEP_MEMORY + tuning.MEMORY_GROWTH * step)) * (self.n_parts > 1)
                remembered = memory * (remembered or fresh)
                model = model.maximised(statistics, self._step_guard, remembered * model.weights)
                remembered += fresh
                score = statistics.log_likelihood / fresh
                advance(1, score)
        return model, score
