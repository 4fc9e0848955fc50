"""The one EM loop, for every family of mixtures and every source of rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic

from bagmix.data.source import Source
from bagmix.mixture.kernels import Family, Scorer
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress
from bagmix.utils import fields


@dataclass
class MixtureFit(Generic[Family]):
    model: Family
    score: float = -math.inf  # a row's mean in the last pass
    total_weight: float = 0.0
    n_iter: int = 0
    converged: bool = False


def expectation_maximisation(
    start: Family, rows: Source, *, exact: bool, max_iter: int, tol: float
) -> MixtureFit[Family]:
    fit, checkpoint = MixtureFit(start), LoopCheckpoint[dict[str, Any]]("em")
    if state := checkpoint.restore():
        fit = MixtureFit(replace(start, **state.pop("model")), **state)
    with progress(f"Fitting {start.description}") as advance:
        while fit.n_iter < max_iter and not fit.converged:
            statistics = rows.sum(Scorer(fit.model, exact).statistics)
            total_weight = float(statistics.counts.sum())
            score = statistics.log_likelihood / total_weight
            converged = fit.model.has_converged(abs(score - fit.score), score, tol)
            fit = MixtureFit(fit.model.maximised(statistics), score, total_weight, fit.n_iter + 1, converged)
            checkpoint.save_if_due(lambda: vars(fit) | {"model": fields.dump(fit.model)})  # noqa: B023
            advance(1, score)
    return fit
