"""The one EM loop, for every family of mixtures and every source of rows."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Generic, Self

from bagmix.data.source import Source
from bagmix.mixture.far_rows import Survey, with_far_rows
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress

_MOST_REPAIRS = 3


@dataclass
class MixtureFit(Generic[Family]):
    model: Family
    score: float = -math.inf  # a row's mean in the last pass
    total_weight: float = 0.0
    n_iter: int = 0
    converged: bool = False

    def after(self, statistics: MixtureStatistics, tol: float) -> Self:
        """After the pass that gathered these statistics."""
        total_weight = float(statistics.counts.sum())
        score = statistics.log_likelihood / total_weight
        converged = self.model.has_converged(abs(score - self.score), score, tol)
        return type(self)(self.model.maximised(statistics), score, total_weight, self.n_iter + 1, converged)


def first_pass(start: Family, typical: float, rows: Source, exact: bool) -> MixtureFit[Family]:
    """If this pass finds rows that the start must make room for, it is made again. `typical` is a usual row's score."""
    for repairs_left in reversed(range(_MOST_REPAIRS + 1)):
        survey = rows.sum(partial(Survey.of, Scorer(start, exact), typical))
        if not repairs_left or (repaired := with_far_rows(start, survey.far, typical, rows.total_weight())) is start:
            break
        start = repaired
    return MixtureFit(start).after(survey.statistics, 0)


def expectation_maximisation(
    fit: MixtureFit[Family], rows: Source, *, exact: bool, max_iter: int, tol: float, tol_to_come: float = math.inf
) -> MixtureFit[Family]:
    """It stops once a pass gains under `tol`, and Aitken's estimate of all later gains is under `tol_to_come`."""
    checkpoint, gain, is_done = LoopCheckpoint[dict[str, Any]]("em"), math.inf, False
    if state := checkpoint.restore():
        gain, is_done = state.pop("gain"), state.pop("is_done")
        fit = MixtureFit(replace(fit.model, **state.pop("model")), **state)

    def state_now() -> dict[str, object]:
        return vars(fit) | {"model": asdict(fit.model), "gain": gain, "is_done": is_done}

    with progress(f"Fitting {fit.model.description}") as advance:
        while fit.n_iter < max_iter and not is_done:
            before, gain_before = fit.score, gain
            fit = fit.after(rows.sum(Scorer(fit.model, exact).statistics), tol)
            gain = fit.score - before
            to_come = (
                0 if gain <= 0 else gain * gain / (gain_before - gain) if gain < gain_before < math.inf else math.inf
            )
            is_done = fit.converged and max(gain, to_come) <= tol_to_come
            checkpoint.save_if_due(state_now)
            advance(1, fit.score)
    return fit
