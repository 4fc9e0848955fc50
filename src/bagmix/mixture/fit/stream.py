"""Online EM: one look at each row, and nothing kept but statistics.

One pass cannot undo a poor start. So while a stream is young, its rows are also summarised by many small clusters, and
whenever it doubles, the start is found again from rows that are drawn from those.
"""

import math
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture import tuning
from bagmix.mixture.families.base import Mixture
from bagmix.mixture.families.diagonal import DiagonalGaussians
from bagmix.mixture.families.full import FullGaussians
from bagmix.mixture.families.guard import Guard, floors_with_rare_values
from bagmix.mixture.families.moments import Moments
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.start.candidates import scaled, statistics_of, step_size
from bagmix.mixture.start.partition import partition
from bagmix.mixture.start.repair import Repair
from bagmix.mixture.start.survey import Levels, Survey
from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.progress import progress


@dataclass(frozen=True)
class Stream(Generic[Family]):
    model: Family
    guard: Guard
    weight: float  # of the rows that the components have seen
    noise_weight: float | None  # None if every row must get a component
    score: float = -np.inf  # for each of the latest rows
    scorer_type: type[Scorer] = Scorer

    def after(self, rows: Source, exact: bool) -> "Stream[Family]":
        stream, total = self, 0.0
        with progress(f"Updating {self.model.description}", len(rows)) as advance:
            for block in rows.blocks():
                for batch in block.batches(step_size(len(self.model.means))):
                    if weight := float(batch.weights_or_ones().sum()):
                        stream = stream._with_floors_for(batch)._after_step(batch, exact)
                        total += weight * stream.score
                    advance(len(batch), stream.score)
        return replace(stream, score=total / rows.total_weight())

    def _with_floors_for(self, batch: Block) -> "Stream[Family]":
        """The floors of a column that has been constant so far say nothing of the values that it now takes."""
        model, floors = self.model, self.guard.floors
        variances = model.diagonals()
        if variances is None or not isinstance(floors, np.ndarray):
            return self
        is_constant = (variances + (model.means - model.means[0]) ** 2 <= 2 * floors).all(axis=0)
        if not is_constant.any():
            return self
        batch = self.scorer_type(model, True).filled(batch)
        rows = next(batch.finite_batches(np.float64)).values[batch.weights_or_ones() > 0]
        floors = floors_with_rare_values(floors, rows, is_constant, model.means[0])
        moments = Moments(model.weights, model.means, model.own_covariances().copy())
        return replace(self, model=model.from_moments(moments, floors), guard=replace(self.guard, floors=floors))

    def _after_step(self, batch: Block, exact: bool) -> "Stream[Family]":
        """A component's early rows were assigned under a poor model, so a row counts by its place among them.

        That makes a step's size 1 - (seen before / seen now)^3, however the stream is cut into batches. The weights
        forget nothing, so they are right in whatever order the clusters come.
        """
        model, noise_weight = self.model, self.noise_weight
        scorer = self.scorer_type(model, exact)
        filled = scorer.filled(batch)
        survey = Survey.of(scorer, Levels.of(scorer, filled), filled)
        statistics = survey.statistics
        pending = None if noise_weight is None else noise_weight + statistics._noise_weight
        mended = Repair(model, self.weight, self.guard, survey, filled, pending).mended()
        if mended is not None or filled is not batch or (noise_weight is None and statistics._noise_weight):
            model = mended or model
            level = -np.inf if noise_weight is None else survey.levels.noise
            statistics = self.scorer_type(model, exact).with_noise(level).statistics(batch)
        before = self.weight * model.weights
        counts = before + statistics.counts
        # The old rows count for kept / (1 - kept) times the new ones, where kept = ratio^3.
        ratios = before / np.maximum(counts, 1e-300)
        powers = ratios[:, None] ** np.arange(tuning.FORGETTING)
        remembered = before * powers[:, -1] / powers.sum(axis=1)
        model = replace(model.maximised(statistics, self.guard, remembered), weights=counts / counts.sum())
        if noise_weight is not None:
            noise_weight += statistics._noise_weight
        noise_total = statistics._noise_weight and statistics._noise_weight * survey.levels.noise
        score = (statistics.log_likelihood + noise_total) / float(batch.weights_or_ones().sum())
        return Stream(model, self.guard, float(counts.sum()), noise_weight, score, self.scorer_type)


def young_rows(count: int) -> int:
    """How many rows a stream has when its start is found for the last time."""
    return max(tuning.YOUNG_ROWS, tuning.YOUNG_ROWS_A_COMPONENT * count)


def summarised(summary: Moments | None, rows: Block, n_rows: int, model: Mixture, rng: np.random.Generator) -> Moments:
    """The summary after these rows, which bring the stream to `n_rows`. It has exactly the moments of them all."""
    affordable = min(tuning.SUMMARY_CLUSTERS, tuning.SUMMARY_VALUES // math.prod(model.moments_shape))
    size = max(1, min(n_rows // tuning.ROWS_A_SUMMARY_CLUSTER, max(affordable, 2 * len(model.means))))
    points, weights = rows.values, rows.weights_or_ones()
    if summary is not None:
        points, weights = np.concatenate([points, summary.means]), np.concatenate([weights, summary.counts])
    spread, order = ColumnSpread.of(points), rng.permutation(len(points))
    standardised = scaled(Block(points[order]), spread.medians, np.sqrt(or_usual(spread.variances)))
    labels = np.empty(len(points), np.intp)
    labels[order] = partition(Block(standardised, weights[order] / weights.sum()), size, 2 * size, rng)
    used, places = np.unique(labels[: len(rows)], return_inverse=True)
    family = FullGaussians if model.is_correlated else DiagonalGaussians
    fresh = statistics_of(family, rows, places, len(used), spread)._moments()[0]
    return fresh if summary is None else fresh.followed_by(summary).pooled(np.append(used, labels[len(rows) :]))


def drawn_from(summary: Moments, n_rows: int, rng: np.random.Generator) -> Block:
    """About `n_rows`, with the summary's weight. They come in mirrored pairs, so each cluster has exactly its mean."""
    n_pairs = np.ceil(n_rows / 2 * summary.weights).astype(int)
    owners = np.repeat(np.arange(len(n_pairs)), n_pairs)
    offsets = rng.standard_normal((len(owners), summary.means.shape[1]))
    deviations = np.sqrt(np.maximum(summary.variances, 0))
    if summary.covariances.ndim == 3:
        with one_blas_thread():
            for cluster, (covariance, units) in enumerate(zip(summary.covariances, deviations, strict=True)):
                units = np.where(units > 0, units, 1)
                eigenvalues, axes = np.linalg.eigh(covariance / units / units[:, None])
                offsets[owners == cluster] @= (axes * np.sqrt(np.maximum(eigenvalues, 0))).T
    offsets *= deviations[owners]
    means, weights = summary.means[owners], (summary.counts / (2 * n_pairs))[owners]
    return Block(np.concatenate([means + offsets, means - offsets]), np.tile(weights, 2))
