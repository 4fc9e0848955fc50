"""The one EM loop, for every family of mixtures and every source of rows."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self

from bagmix.data.source import Source
from bagmix.mixture.far_rows import Survey, with_far_rows
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.mixture.truncation import Cells, scorer_in
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress
from bagmix.utils.typing import Floats

_MOST_REPAIRS = 3
_MOST_REBALANCINGS = 20
_SLOWEST_RATIO = 0.99  # of one gain to the one before, which is assumed until there are two


class Update(Generic[Family]):
    """What a pass makes of its statistics. This one maximises the likelihood."""

    def step(self, model: Family, statistics: MixtureStatistics) -> tuple[Family, float]:
        """The next model, and the objective for each row."""
        return model.maximised(statistics), statistics.log_likelihood / float(statistics.counts.sum())

    def has_converged(self, before: "MixtureFit[Family]", after: "MixtureFit[Family]", tol: float) -> bool:
        return before.model.has_converged(after.score - before.score, after.score, tol)


@dataclass
class MixtureFit(Generic[Family]):
    model: Family
    score: float = -math.inf  # the objective for each row, in the last pass
    counts: Floats | None = None  # the weight of each component's rows, in the last pass
    history: list[float] = field(default_factory=list)  # the score of each pass
    converged: bool = False
    cells: Cells | None = None  # if the E step is truncated

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @classmethod
    def begun(cls, start: Family, rows: Source, exact: bool) -> Self:
        return cls(start, cells=Cells.of(start, rows, exact))

    @classmethod
    def restored(cls, family: type[Family], stored: dict[str, Any]) -> Self:
        """From `asdict` of a fit."""
        parts: dict[str, Any] = {
            "model": family(**stored["model"]),
            "cells": stored["cells"] and Cells(**stored["cells"]),
        }
        return cls(**stored | parts)

    def scorer(self, exact: bool) -> Scorer[Family]:
        return scorer_in(self.cells, self.model, exact)

    def after(self, statistics: MixtureStatistics, update: Update[Family], tol: float) -> Self:
        """After the pass that gathered these statistics."""
        model, score = update.step(self.model, statistics)
        new = type(self)(model, score, statistics.counts, [*self.history, score], False, self.cells)
        new.converged = update.has_converged(self, new, tol)
        return new


def first_pass(
    fit: MixtureFit[Family], typical: float, rows: Source, update: Update[Family], exact: bool
) -> MixtureFit[Family]:
    """If this pass finds rows that the start must make room for, it is made again. `typical` is a usual row's score."""
    for repairs_left in reversed(range(_MOST_REPAIRS + 1)):
        survey = rows.sum(partial(Survey.of, fit.scorer(exact), typical))
        repaired = with_far_rows(fit.model, survey.far, typical, rows.total_weight()) if repairs_left else fit.model
        if repaired is fit.model:
            break
        fit = replace(fit, model=repaired)
    statistics = survey.statistics
    for _ in range(_MOST_REBALANCINGS):
        if (rebalanced := fit.model.rebalanced(statistics)) is fit.model:
            break
        fit = replace(fit, model=rebalanced)
        statistics = rows.sum(fit.scorer(exact).statistics)
    return fit.after(statistics, update, 0)


def expectation_maximisation(
    fit: MixtureFit[Family],
    rows: Source,
    update: Update[Family],
    *,
    exact: bool,
    max_iter: int,
    tol: float,
    tol_to_come: float = math.inf,
) -> MixtureFit[Family]:
    """It stops once a pass gains under `tol`, and Aitken's estimate of all later gains is under `tol_to_come`."""
    checkpoint, gain, is_done = LoopCheckpoint[dict[str, Any]]("em"), math.inf, False
    if state := checkpoint.restore():
        gain, is_done = state.pop("gain"), state.pop("is_done")
        fit = MixtureFit.restored(type(fit.model), state)

    def state_now() -> dict[str, object]:
        return asdict(fit) | {"gain": gain, "is_done": is_done}

    with progress(f"Fitting {fit.model.description}") as advance:
        while fit.n_iter < max_iter and not is_done:
            before, gain_before = fit.score, gain
            fit = fit.after(rows.sum(fit.scorer(exact).statistics), update, tol)
            gain = fit.score - before
            ratio = gain / gain_before if 0 < gain_before < math.inf else _SLOWEST_RATIO
            to_come = 0 if gain <= 0 else gain * ratio / (1 - ratio) if ratio < 1 else math.inf
            is_done = fit.converged and max(gain, to_come) <= tol_to_come
            checkpoint.save_if_due(state_now)
            advance(1, fit.score)
    return fit
