"""Candidates for a start: a partition of the rows in each of several metrics.

No one metric serves. In the columns' own units a wide column of noise hides the clusters, in standardised ones a long
axis that they share does, and whitening shrinks the very direction in which they lie far apart.
"""

import math
from itertools import cycle, islice

import numpy as np
from scipy import sparse

from bagmix.data.blocks import Block
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture import sparse_centres, tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.guard import Guard
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import statistics_by_label
from bagmix.mixture.start.partition import partition
from bagmix.mixture.start.sample import Sample
from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.pairwise import inner_products
from bagmix.runtime.parallel import on_spans
from bagmix.utils.arrays import as_float32
from bagmix.utils.typing import Floats, Integers

_LARGEST_OFFSET = 1e15  # in the metric. Rows any further out are all equally far, and float32 can square that


def candidates(
    family: type[Mixture], sample: Sample, count: int, guard: Guard, n_rows: int, rng: np.random.Generator
) -> list[Mixture]:
    """As many as a fit to `n_rows` can afford. Those that are the same are given once."""
    n_fine = _fine_clusters(sample.points, count)
    rows = sample.rows[: max(tuning.PARTITIONED_ROWS_A_CLUSTER * n_fine, tuning.FEWEST_STEP_ROWS)]
    kinds = _affordable_kinds(family, sample, count, guard, n_rows)
    measured = in_metrics(sample.points[: len(rows)], sample, guard, {metric for metric, _ in kinds})
    partitions, n_spares = {}, _spare_components(family, sample.rows, count)
    for metric, has_spares in kinds:
        size = min(count + n_spares, n_fine) if has_spares else count
        labels = in_order_of_appearance(
            partition(measured[metric], size, n_fine, rng, hartigan=not family.is_correlated)
        )
        partitions[labels.tobytes()] = (family if size > count else family.simpler()), rows, labels, size
    gathered = (statistics_of(*each, sample.spread) for each in partitions.values())
    return [each._model.maximised(each, guard) for each in gathered]


def _fine_clusters(rows: Block, count: int) -> int:
    """How many clusters k-means finds, before they are merged."""
    affordable = math.sqrt(tuning.SPARE_CLUSTER_TERMS / (tuning.PARTITIONED_ROWS_A_CLUSTER * rows.n_columns))
    n_spare = min((tuning.SPARE_FACTOR - 1) * count, tuning.MOST_SPARE_CLUSTERS, affordable)
    n_spare = max(n_spare, min(count, tuning.MOST_SPARE_COMPONENTS), tuning.LEAST_SPARE_SHARE * count)
    return max(count, min(count + math.ceil(n_spare), len(rows) // 2)) if count > 1 else 1


def _spare_components(family: type[Mixture], rows: Block, count: int) -> int:
    """For the family itself to merge, by its own measure. With few rows they would only fit chance."""
    n_spares = min(count, tuning.MOST_SPARE_COMPONENTS)
    rows_each = tuning.ROWS_A_SPARE_COLUMN * max(rows.n_columns, 4)
    return n_spares if family.has_covariances and count > 1 and len(rows) >= rows_each * (count + n_spares) else 0


def statistics_of(
    family: type[Mixture], rows: Block, labels: Integers, count: int, spread: ColumnSpread
) -> MixtureStatistics:
    """Of each label's rows, about one of them, or if they are sparse about the origin."""
    if sparse.issparse(rows.values):
        total = family.at(np.zeros((count, rows.n_columns)), spread.variances).zero_statistics()
        sparse_centres.gather(rows, labels, total)
        return total
    members = np.zeros(count, np.intp)
    members[labels] = np.arange(len(labels))
    variances = or_usual(spread.variances, (spread.medians**2).mean() or 1.0)
    about = family.at(rows.values[members].astype(np.float64), variances)
    return statistics_by_label(about, rows, labels, np.sqrt(variances))


def _affordable_kinds(
    family: type[Mixture], sample: Sample, count: int, guard: Guard, n_rows: int
) -> list[tuple[float | None, bool]]:
    """One for each candidate. At any size there are two, if the columns' units could be what decides."""
    metrics = list(family.metrics)
    variances = or_usual(sample.spread.variances + guard.floors)
    has_like_scales = variances.max() < tuning.LIKE_SCALES**2 * variances.min()
    if has_like_scales:
        metrics.sort(key=lambda metric: metric == 0)
    step_rows = min(step_size(count), len(sample.rows))
    step_terms = step_rows * count * family.terms(sample.rows.n_columns)
    affordable = tuning.CANDIDATE_TERMS / step_terms + n_rows / step_rows / tuning.STEPS_OF_ROWS_A_CANDIDATE
    fewest = 1 if has_like_scales else min(2, len(metrics))
    most = min(max(2 * len(metrics), 3), tuning.MOST_CANDIDATES) if count > 1 else 1
    kinds = [(m, bool(s)) for s in (1, 0) for m in metrics]
    return list(islice(cycle(kinds), min(max(int(affordable), fewest), most)))


def step_size(count: int) -> int:
    """The rows of one online step, for this many components."""
    return max(tuning.STEP_ROWS_A_COMPONENT * count, tuning.FEWEST_STEP_ROWS)


def in_metrics(rows: Block, sample: Sample, guard: Guard, metrics: set[float | None]) -> dict[float | None, Block]:
    spread = sample.spread
    measured: dict[float | None, Floats] = {}
    if None in metrics:
        measured[None] = scaled(rows, spread.medians, np.sqrt(or_usual(spread.variances).max()))
    if powers := sorted(metric for metric in metrics if metric is not None):
        variances = spread.variances + tuning.DISCRETE_WEIGHT * guard.floors
        measured[0] = scaled(rows, spread.medians, np.sqrt(variances))
    if any(powers):
        columns = (measured[0] - measured[0].mean(axis=0)).T
        correlations = inner_products(columns, columns, np.float64) / len(rows)
        correlations += np.diag(1 - spread.variances / variances)
        with one_blas_thread():
            eigenvalues, axes = np.linalg.eigh(correlations)
        for power in filter(None, powers):
            whitener = axes / np.maximum(eigenvalues, tuning.LEAST_EIGENVALUE) ** (power / 2)
            measured[power] = inner_products(measured[0], whitener.T)
    return {metric: Block(values, rows.weights) for metric, values in measured.items()}


def scaled(rows: Block, origin: Floats, deviations: Floats) -> Floats:
    values = np.empty(rows.values.shape, np.float32)

    def fill(span: slice) -> None:
        as_float32((rows.values[span] - origin) / deviations).clip(-_LARGEST_OFFSET, _LARGEST_OFFSET, out=values[span])

    on_spans(fill, values.shape)
    return values


def in_order_of_appearance(labels: Integers) -> Integers:
    firsts = np.full(labels.max() + 1, len(labels))
    firsts[labels[::-1]] = np.arange(len(labels))[::-1]
    return firsts.argsort(kind="stable").argsort()[labels]
