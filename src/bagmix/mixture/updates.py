"""New parameters from statistics: the M step, its online form, and MAP adaptation are one blend."""

from typing import Any

import numpy as np

from bagmix.mixture.parameters import Parameters
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.utils.validation import check_amount, check_count

_LOWEST_FLOOR = 1e-12  # float32 rows resolve nothing finer
_TINY = 1e-200
_EMPTY = 1e-12


def blend(statistics: MixtureStatistics, prior_mass: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """How far each mean moves, and each new variance, when the old component counts as `prior_mass` rows.

    About the old mean, shift = S1 / (n + mass) and variance = (S2 + mass * old variance) / (n + mass) - shift^2.
    """
    if not np.isfinite(statistics.centred_squares.sum()):
        raise ValueError("some rows lie so far from the rest that their squares overflow float32; rescale them")
    old = statistics._model.variances
    mass = prior_mass + np.where(statistics.counts > 0, 0, _TINY)  # a component with no rows stays as it is
    inverse = 1 / (statistics.counts + mass)
    shifts = statistics.centred_sums * inverse[:, None]
    variances = statistics.centred_squares * inverse[:, None]
    variances -= shifts * shifts
    if old is not None:
        variances += old * (mass * inverse)[:, None]
    return shifts, variances


def variance_floors(model: Parameters, share: float, moved: np.ndarray | float = 0.0) -> np.ndarray:
    """`share` of each column's variance. A constant column takes the others' mean, so no floor is an absolute number.

    A variance is rounding noise if it is tiny beside the column's value, or beside the square of how far it `moved`.
    """
    centre, between, within = model.column_moments()
    total = between + within
    varies = total > np.maximum(1e-20 * centre**2, 1e-6 * moved)
    stand_in = total[varies].mean() if varies.any() else (centre**2).mean() or 1.0
    return np.maximum(max(share, _LOWEST_FLOOR) * np.where(varies, total, stand_in), 1e-74)


def maximise(
    statistics: MixtureStatistics,
    floor: np.ndarray | float,
    prior_mass: np.ndarray | float = 0.0,
    *,
    starved: np.ndarray | float = 0.0,
) -> Parameters:
    """Equations 9 to 11. `floor` is the columns' floors, or their share of the columns' variances.

    A component that is empty, or whose weight is under `starved`, takes half of the widest one.
    """
    old = statistics._model
    shifts, variances = blend(statistics, prior_mass)
    counts = statistics.counts + prior_mass
    new = Parameters(counts / counts.sum(), old.means + shifts, variances)
    if old.variances is not None:
        if not isinstance(floor, np.ndarray):
            floor = variance_floors(new, floor, np.einsum("k,kd,kd->d", new.weights, shifts, shifts))
        _recover(new, variances - floor, starved, scale=floor)
        np.maximum(variances, floor, out=variances)
    else:
        _recover(new, variances - 1e-6 * shifts * shifts, starved, scale=1.0)
        new.variances = None
    return new


def _recover(model: Parameters, spreads: np.ndarray, starved: np.ndarray | float, scale: np.ndarray | float) -> None:
    """Splits the components of most scatter along their widest columns, one for each starved component."""
    empty = np.flatnonzero(model.weights < np.maximum(starved, _EMPTY))
    if not len(empty):
        return
    assert model.variances is not None
    relative = np.maximum(spreads, 0) / scale
    scatter = model.weights * relative.sum(axis=1)
    scatter[empty] = 0
    donors = np.argsort(-scatter, kind="stable")[: min(len(empty), np.count_nonzero(scatter))]
    empty, columns = empty[: len(donors)], relative[donors].argmax(axis=1)
    offsets = 0.5 * np.sqrt(model.variances[donors, columns])
    model.weights[empty] = model.weights[donors] = (model.weights[donors] + model.weights[empty]) / 2
    model.means[empty], model.variances[empty] = model.means[donors], model.variances[donors]
    model.means[empty, columns] += offsets
    model.means[donors, columns] -= offsets


def check_adaptation(relevance: Any, weight_prior: Any, parameters: Any, n_steps: Any = 1) -> None:
    check_amount("relevance", relevance)
    check_amount("weight_prior", weight_prior)
    check_count("n_steps", n_steps)
    if not isinstance(parameters, str) or not set(parameters) <= set("wmv"):
        raise ValueError(f"parameters must be made of the letters w, m and v, not {parameters!r}")


def adapted(
    statistics: MixtureStatistics, relevance: float, weight_prior: float, parameters: str, floors: np.ndarray
) -> Parameters:
    """Equations 25 to 30, from statistics about the background's means."""
    background = statistics._model
    assert background.variances is not None
    shifts, variances = blend(statistics, relevance)
    if "m" not in parameters:
        variances += shifts * shifts  # the spread about the mean that stays
    total = statistics.counts.sum()
    return Parameters(
        (statistics.counts + weight_prior * background.weights) / (total + weight_prior)
        if "w" in parameters and total > 0
        else background.weights,
        background.means + shifts if "m" in parameters else background.means,
        np.maximum(variances, np.minimum(floors, background.variances)) if "v" in parameters else background.variances,
    )
