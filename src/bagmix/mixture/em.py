"""The one EM loop, for every family of mixtures and every source of rows."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Generic, Self

from bagmix.data.source import Source
from bagmix.mixture.far_rows import Survey, with_far_rows
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.mixture.truncation import Cells, scorer_in
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress

_MOST_REPAIRS = 3
_SLOWEST_RATIO = 0.99  # of one gain to the one before, which is assumed until there are two


@dataclass
class MixtureFit(Generic[Family]):
    model: Family
    score: float = -math.inf  # a row's mean in the last pass
    total_weight: float = 0.0
    n_iter: int = 0
    converged: bool = False
    cells: Cells | None = None  # if the E step is truncated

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

    def after(self, statistics: MixtureStatistics, tol: float) -> Self:
        """After the pass that gathered these statistics."""
        total_weight = float(statistics.counts.sum())
        score = statistics.log_likelihood / total_weight
        converged = self.model.has_converged(score - self.score, score, tol)
        return type(self)(self.model.maximised(statistics), score, total_weight, self.n_iter + 1, converged, self.cells)


def first_pass(fit: MixtureFit[Family], typical: float, rows: Source, exact: bool) -> MixtureFit[Family]:
    """If this pass finds rows that the start must make room for, it is made again. `typical` is a usual row's score."""
    for repairs_left in reversed(range(_MOST_REPAIRS + 1)):
        survey = rows.sum(partial(Survey.of, fit.scorer(exact), typical))
        repaired = with_far_rows(fit.model, survey.far, typical, rows.total_weight()) if repairs_left else fit.model
        if repaired is fit.model:
            break
        fit = replace(fit, model=repaired)
    return fit.after(survey.statistics, 0)


def expectation_maximisation(
    fit: MixtureFit[Family], rows: Source, *, exact: bool, max_iter: int, tol: float, tol_to_come: float = math.inf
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
            fit = fit.after(rows.sum(fit.scorer(exact).statistics), tol)
            gain = fit.score - before
            ratio = gain / gain_before if 0 < gain_before < math.inf else _SLOWEST_RATIO
            to_come = 0 if gain <= 0 else gain * ratio / (1 - ratio) if ratio < 1 else math.inf
            is_done = fit.converged and max(gain, to_come) <= tol_to_come
            checkpoint.save_if_due(state_now)
            advance(1, fit.score)
    return fit
