"""The one EM loop, for every family of mixtures and every source of rows.

Where components overlap, EM creeps: each step is nearly the last one again. So a pass may start further along the way
than the last one ended, with Nesterov's momentum. If it then scores less, it is thrown away, and the momentum with it.
"""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Generic, Self

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.fit.shortlists import Shortlists
from bagmix.mixture.fit.truncation import Cells
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.start.repair import Repair
from bagmix.mixture.start.survey import FarRows, Levels, Survey
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress
from bagmix.utils.typing import Floats


@dataclass
class MixtureFit(Generic[Family]):
    """The whole state of the loop."""

    model: Family
    guard: Guard
    noise_level: float = -math.inf
    cells: Cells | None = None  # if the E step is truncated
    score: float = -math.inf  # the objective for each row, in the last pass
    counts: Floats | None = None  # the weight of each component's rows, in the last pass
    noise_weight: float = 0.0
    history: list[float] = field(default_factory=list)  # the score after each pass
    before: Family | None = None  # the model one pass earlier
    streak: int = 0  # the passes since the momentum was last dropped
    converged: bool = False
    margin: float = 0.0  # if rows remember shortlists
    listed: Family | None = None  # the model under which they were made

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @classmethod
    def restored(cls, family: type[Family], stored: dict[str, Any]) -> Self:
        """From `asdict` of a fit."""
        kinds: dict[str, type] = dict.fromkeys(["model", "before", "listed"], family) | {"guard": Guard, "cells": Cells}
        return cls(**stored | {name: stored[name] and kind(**stored[name]) for name, kind in kinds.items()})


class Update(Generic[Family]):
    """What a pass makes of its statistics. This one maximises the likelihood."""

    refills: ClassVar = True  # whether an empty component is put back to use

    def step(self, model: Family, statistics: MixtureStatistics, guard: Guard) -> tuple[Family, float]:
        """The next model, and the objective over all the rows."""
        return model.maximised(statistics, guard), statistics.log_likelihood

    def has_converged(self, before: MixtureFit[Family], after: MixtureFit[Family], tol: float) -> bool:
        """The one stopping rule: the pass gained under `tol` nats a row.

        The first pass has no score to compare with. Under cells, whose error is about as large as any gain that is
        left, its own step foretells the next one's.
        """
        gain = after.score - before.score
        if after.cells and not before.history:
            gain = tuning.SECOND_STEP_SHARE * after.model.gain_since(before.model)
        return abs(after.model.nats(gain, after.score)) < tol


def default_tolerance(family: type[Mixture], count: int, shape: tuple[int, int]) -> float:
    """The dearer a pass is, the more it must gain."""
    n_rows, n_columns = shape
    by_work = tuning.TOLERANCE_A_ROOT_TERM * math.sqrt(n_rows * count * family.terms(n_columns))
    most = tuning.MOST_CORRELATED_TOLERANCE if family.is_correlated else tuning.MOST_TOLERANCE
    most = max(most, tuning.OVERFITTING_SHARE * count / n_rows)
    by_chance = family.has_covariances * tuning.CHANCE_SHARE * count * family.terms(n_columns) / n_rows / n_columns
    return n_columns * min(max(by_work, by_chance, tuning.LEAST_TOLERANCE), most)


@dataclass
class EM(Generic[Family]):
    rows: Source
    update: Update[Family]
    exact: bool
    tol: float
    has_momentum: bool
    listed_share: float = 1.0  # of `tol`, for passes over shortlists
    scorer_type: type[Scorer] = Scorer

    def run(self, fit: MixtureFit[Family], max_iter: int) -> MixtureFit[Family]:
        checkpoint = LoopCheckpoint[dict[str, Any]]("em")
        if stored := checkpoint.restore():
            fit = MixtureFit.restored(type(fit.model), stored)
        lists = Shortlists(self.rows, fit.margin)
        if fit.listed:
            lists.list_under(Scorer(fit.listed, self.exact))
        with progress(f"Fitting {fit.model.description}") as advance:
            while fit.n_iter < max_iter and not fit.converged:
                trial = self._trial(fit)
                scorer = fit.cells.scorer(trial) if fit.cells else self.scorer_type(trial, self.exact)
                scorer.noise_level = fit.noise_level
                scorer.pools_products = not self.exact and scorer.model.can_pool_products
                if fit.margin and (fit.listed is None or lists.loss(scorer) > self._allowed_loss(fit)):
                    fit = replace(fit, listed=scorer.model)
                    lists.list_under(scorer)
                fit = self.after(fit, lists.statistics(scorer) if fit.margin else self.rows.sum(scorer.statistics))
                checkpoint.save_if_due(lambda fit=fit: asdict(fit))  # type: ignore[misc]
                advance(1, fit.score)
        return fit

    def _tol(self, fit: MixtureFit[Family]) -> float:
        return self.tol * self.listed_share if fit.margin else self.tol

    def _allowed_loss(self, fit: MixtureFit[Family]) -> float:
        gain = fit.model.nats(fit.score - fit.history[-2:][0], fit.score)
        return tuning.STALE_SHARE * max(gain, self._tol(fit))

    def after(self, fit: MixtureFit[Family], statistics: MixtureStatistics) -> MixtureFit[Family]:
        """After the pass that gathered these statistics."""
        trial: Any = statistics._model
        noise_weight = statistics._noise_weight
        weight = float(statistics.counts.sum()) + noise_weight
        model, total = self.update.step(trial, statistics, fit.guard)
        score = (total + (noise_weight and noise_weight * fit.noise_level)) / weight
        if self._momentum(fit) and score < fit.score:
            return replace(fit, history=[*fit.history, fit.score], streak=0)
        new = replace(fit, model=model, score=score, counts=statistics.counts, noise_weight=noise_weight)
        new.history = [*fit.history, score]
        if self.update.refills and not model.weights.all() and (refilled := _refilled(model, statistics, fit.guard)):
            return replace(new, model=refilled, before=None, streak=0, listed=None)
        new.before, new.streak = fit.model, fit.streak + 1
        new.converged = self.update.has_converged(fit, new, self._tol(fit))
        return new

    def _momentum(self, fit: MixtureFit[Family]) -> float:
        return max(fit.streak - 1, 0) / (fit.streak + 2) * self.has_momentum

    def _trial(self, fit: MixtureFit[Family]) -> Family:
        momentum = self._momentum(fit)
        return fit.model.extrapolated(fit.before, momentum) if momentum and fit.before else fit.model


def _refilled(model: Family, statistics: MixtureStatistics, guard: Guard) -> Family | None:
    survey = Survey(statistics, FarRows.none(model.means.shape[1]), Levels(-math.inf, -math.inf, -math.inf))
    return Repair(model, float(statistics.counts.sum()), guard, survey, Block(model.means), None).mended()
