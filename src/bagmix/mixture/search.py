"""The search for a small mixture's start: several whole fits to a sample, of different kinds, and the best of them.

A fit that begins with twice the components and merges them down seldom leaves two clusters under one. A fit in
standardised columns finds clusters that a wide column of noise would hide. Each fit is a few compiled calls.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture.centres import Centres
from bagmix.mixture.covariance import floors_for
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.kernels import TiledSample, merge_down
from bagmix.runtime.parallel import on_threads
from bagmix.utils.typing import Floats

Job = TypeVar("Job")
Result = TypeVar("Result")

_ROW_OVERHEAD = 8  # what a row costs for each component beside its columns, in columns
_MOST_TERMS = 2**25  # in one pass over the sample
_TERMS_FOR_THREADS = 2**18
_PRIOR_ROWS = 0.05  # the weight of the pooled variances in each component's, which keeps it from becoming a spike
_ROUGH, _FINE = 1e-2, 1e-3  # Lloyd's tolerance before merging, and after
_KINDS = (0, 2), (1, 2), (0, 1), (1, 1)  # whether k-means is standardised, and the components begun with for each one


def searched_rows(count: int, n_columns: int) -> int:
    """How many rows the search reads, or 0 for a mixture so large that it would cost more than EM."""
    terms = count * (n_columns + _ROW_OVERHEAD)
    return max(64 * count, min(2**14, _MOST_TERMS // terms)) if count <= 16 or (count <= 128 and terms <= 2**12) else 0


def search_centres(sample: Block, spread: ColumnSpread, count: int, rng: np.random.Generator) -> Centres:
    unit = math.sqrt(or_usual(spread.variances).mean())
    tiled = TiledSample(sample.values, sample.weights_or_ones(), spread.medians, np.full(sample.n_columns, 1 / unit))

    def fit(uniforms: Floats) -> tuple[float, Floats, Floats]:
        means = tiled.k_means_plus_plus(uniforms)[0]
        weights = np.empty(len(means))
        if len(means) > count:
            tiled.lloyd(weights, means, None, 10, _ROUGH)
            left = merge_down(count, weights, means)
            weights, means = weights[left], means[left]
        return tiled.lloyd(weights, means, None, 100, _FINE), weights, means

    draws = [_uniforms(factor * count, rng) for factor in ([2, 2, 1] if count > 1 else [1])]
    _, weights, means = min(_each(fit, draws, sample, count), key=lambda result: result[0])
    return Centres(weights / weights.sum(), spread.medians + unit * means)


def search_gaussians(
    sample: Block, spread: ColumnSpread, count: int, rng: np.random.Generator, floor: float, n_rows: int
) -> DiagonalGaussians:
    """K-means runs in the columns' own units or standardised ones. EM, to which units do not matter, in the latter."""
    deviations = np.sqrt(or_usual(spread.variances))
    scales = np.full(sample.n_columns, 1 / deviations.max()), 1 / deviations
    tiled = [TiledSample(sample.values, sample.weights_or_ones(), spread.medians, scale) for scale in scales]
    floors, prior_weight = (
        floors_for(spread.variances, floor, spread.medians) / deviations**2,
        _PRIOR_ROWS / len(sample),
    )
    # A tenth of a nat over all the rows is well inside the sampling error of the parameters.
    tolerance = min(max(0.1 / len(sample), 1e-5), 2e-4)
    if n_rows > 4 * len(sample):  # and passes over far more rows will follow, which gain more than those last digits
        tolerance = 1e-4

    def fit(job: tuple[int, Floats]) -> tuple[float, tuple[Floats, Floats, Floats], Floats]:
        units, uniforms = job
        means = tiled[units].k_means_plus_plus(uniforms)[0]
        weights, variances = np.empty(len(means)), np.empty_like(means)
        tiled[units].lloyd(weights, means, variances, 30, _ROUGH if len(means) > count else _FINE)
        means *= (ratio := scales[1] / scales[units])
        variances *= ratio**2
        pooled = np.einsum("k,kd->d", weights, variances)
        variances += (pooled - variances) * (prior_weight / (weights + prior_weight))[:, None]
        model = weights, means, np.maximum(variances, floors, out=variances)
        if len(means) > count:
            tiled[1].em(*model, pooled, prior_weight, floors, 3, 0)
            left = merge_down(count, *model)
            model = weights[left], means[left], variances[left]
        return tiled[1].em(*model, pooled, prior_weight, floors, 12, 10 * tolerance), model, pooled

    kinds = _KINDS if count > 1 else _KINDS[-1:]
    jobs = [(units, _uniforms(factor * count, rng)) for units, factor in kinds]
    _, (weights, means, variances), pooled = max(_each(fit, jobs, sample, count), key=lambda result: result[0])
    most_passes = min(max(8 * _MOST_TERMS // _terms(sample, count), 4), 500)
    tiled[1].em(weights, means, variances, pooled, prior_weight, floors, most_passes, tolerance)
    means, variances = spread.medians + deviations * means, deviations**2 * variances
    return DiagonalGaussians(weights / weights.sum(), means, variances, floor, spread.variances)


def _uniforms(count: int, rng: np.random.Generator) -> Floats:
    return rng.random((count, 2 + int(math.log(count))))


def _terms(sample: Block, count: int) -> int:
    return len(sample) * count * (sample.n_columns + _ROW_OVERHEAD)


def _each(fit: Callable[[Job], Result], jobs: Sequence[Job], sample: Block, count: int) -> list[Result]:
    return list((on_threads if _terms(sample, count) > _TERMS_FOR_THREADS else map)(fit, jobs))
