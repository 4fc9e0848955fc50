"""The one EM loop, for k-means and mixtures, over any source of rows."""

import math
from dataclasses import dataclass
from typing import Any

from bagmix.data.blocks import Rows
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.updates import maximise
from bagmix.runtime.checkpoints import LoopCheckpoint
from bagmix.runtime.progress import progress


@dataclass
class Fit:
    model: Parameters
    score: float  # a row's mean in the last pass
    mass: float
    n_iter: int
    converged: bool


def expectation_maximisation(
    model: Parameters, rows: Rows, *, name: str, floor: float, exact: bool, max_iter: int, tol: float
) -> Fit:
    """Passes over the rows until one gains under `tol`: in mean log-likelihood, or as a share of k-means' inertia."""
    saved: LoopCheckpoint[Any] = LoopCheckpoint(name)
    fit = Fit(model, -math.inf, 0.0, 0, False)
    if state := saved.restore():
        fit = Fit(**state | {"model": Parameters(**state["model"])})
    is_mixture = model.variances is not None
    with progress("Fitting the mixture" if is_mixture else "Fitting k-means") as advance:
        while fit.n_iter < max_iter and not fit.converged:
            statistics = rows.total(Scorer(fit.model, exact).statistics)
            mass = float(statistics.counts.sum())
            score = statistics.log_likelihood / mass
            change = abs(score - fit.score)
            converged = change < tol if is_mixture else change <= tol * abs(score)
            fit = Fit(maximise(statistics, floor), score, mass, fit.n_iter + 1, converged)
            saved.save_if_due(lambda: vars(fit) | {"model": vars(fit.model)})  # noqa: B023
            advance(1)
    return fit
