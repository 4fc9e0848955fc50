"""The SVMs on rows that are read a part at a time, in time linear in the rows.

All the machines descend together, by conjugate gradients (Polak and Ribiere, 1969). The margins are kept up, so a step
reads the rows twice, for the gradient and for the margins' change, and finds its exact length without them. The
objective's curvature in w is at least 1, so it lies within |gradient|^2 / 2 of its least, which says when to stop.
"""

import math
import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from bagmix.classify.svm.loss import SquaredLoss
from bagmix.classify.svm.vectors import Vectors, feature_count, linear_blocks, row_spans, sparse_features
from bagmix.data.blocks import Matrix
from bagmix.runtime.machine import one_blas_thread
from bagmix.runtime.parallel import on_threads, stop_if_abandoned
from bagmix.runtime.progress import progress
from bagmix.utils.typing import Floats, Integers

_TOLERANCE = 1e-3  # of the objective
_MOST_STEPS = 2000
_AXES = 32
_MOST_DAMPING = 1000  # more would leave only float32's rounding of a step
_MOST_LENGTH_TRIALS = 30
_MOST_HELD_VALUES = 2**28
_LANES = 8  # the parts are summed in this many runs, whatever the number of threads
_SPARSE_LANES = 2


class _Rows:
    """The features, as two products. Sparse ones keep only the columns that are used."""

    def __init__(self, vectors: Vectors, knots: Floats | None) -> None:
        self.vectors, self.knots = vectors, knots
        self.count, self.width = vectors.shape[0], feature_count(vectors, knots)
        self.columns, spans, self.entries = np.arange(self.width), row_spans(self.count, self.width), vectors.entries()
        if self.entries is not None:
            rows = self.entries if knots is None else sparse_features(self.entries, knots)
            self.columns, places = np.unique(np.append(rows.indices, 0), return_inverse=True)  # one at least
            compact = rows.data, places[:-1].astype(np.int32), rows.indptr.astype(np.int32)
            self.entries = sparse.csr_array(compact, (self.count, len(self.columns)))
            size = -(-self.count // _SPARSE_LANES)
            spans = [slice(first, first + size) for first in range(0, self.count, size)]
        self.lanes = [spans[lane::_LANES] for lane in range(min(_LANES, len(spans)))]
        is_held = self.entries is not None or self.count * self.width <= _MOST_HELD_VALUES
        self._held = cache(lambda first, last: list(self._read(slice(first, last)))) if is_held else None

    def times(self, weights: Floats) -> Floats:
        """`weights @ features.T`."""
        result, by_column = np.zeros((len(weights), self.count)), np.ascontiguousarray(weights.T)

        def fill(lane: list[slice]) -> None:
            for rows, columns, block in self._blocks(lane):
                result[:, rows] += (block @ by_column[columns]).T

        list(on_threads(fill, self.lanes))
        return result

    def weighted_sums(self, factors: Floats) -> Floats:
        """`factors @ features`."""
        factors = factors.astype(np.float32)

        def total(lane: list[slice]) -> Floats:
            sums = np.zeros((len(factors), len(self.columns)), np.float32)
            for rows, columns, block in self._blocks(lane):
                sums[:, columns] += factors[:, rows] @ block
            return sums

        return sum(on_threads(total, self.lanes), np.zeros((1, 1), np.float32))

    def _blocks(self, lane: list[slice]) -> Iterator[tuple[slice, slice, Matrix]]:
        for rows in lane:
            stop_if_abandoned()
            first = 0
            for block in self._held(rows.start, rows.stop) if self._held else self._read(rows):
                yield rows, slice(first, first := first + block.shape[1]), block

    def _read(self, rows: slice) -> Iterator[Matrix]:
        if self.entries is not None:
            return iter([self.entries[rows]])
        return linear_blocks(self.vectors.take(rows), self.knots)


def solve_streamed(vectors: Vectors, knots: Floats | None, loss: SquaredLoss, C: float) -> tuple[Floats, Floats]:
    """The weights and intercepts."""
    rows = _Rows(vectors, knots)
    with one_blas_thread(), progress("Training the SVM", len(loss.targets)) as advance:
        weights, intercepts = np.zeros((len(loss.targets), rows.width), np.float32), np.zeros(len(loss.targets))
        for machine, solved, intercept in _descend(rows, loss, C):
            weights[machine, rows.columns], intercepts[machine] = solved, intercept
            advance(1)
    return weights, intercepts


def _descend(rows: _Rows, loss: SquaredLoss, C: float) -> Iterator[tuple[int, Floats, float]]:
    """Yields each machine's number, weights and intercept, once it is solved."""
    # Histograms are nearly parallel. The steps would be spent on what the rows share, so it is taken out.
    centre = rows.weighted_sums(np.full((1, rows.count), 1 / rows.count))[0]
    machines: Integers = np.arange(len(loss.targets))
    margins: Floats = np.zeros(loss.targets.shape)
    weights, direction, last = np.zeros((3, len(machines), len(centre) + 1), np.float32)  # each ends with the intercept
    axes, curvatures = _main_axes(rows, centre, C)
    constant = math.sqrt(curvatures[0] / (C * rows.count))  # the intercept's feature, which sets only the pace
    damping = 1 - curvatures[0] / curvatures
    last_slopes: Floats = np.ones(len(machines))
    for step in range(_MOST_STEPS + 1):
        shortfalls = loss.shortfalls(margins)
        pulls = 2 * C * loss.costs * shortfalls
        totals, downhill = pulls.sum(axis=1), np.empty_like(weights)
        np.subtract(rows.weighted_sums(pulls), weights[:, :-1], out=downhill[:, :-1])
        downhill[:, :-1] -= totals.astype(np.float32)[:, None] * centre
        downhill[:, -1] = constant * totals
        objective = (_dot(weights[:, :-1], weights[:, :-1]) + _dot(pulls, shortfalls)) / 2
        is_solved = _dot(downhill, downhill) / 2 <= _TOLERANCE * (objective + 1e-6 * C)
        if step == _MOST_STEPS and not is_solved.all():
            warnings.warn("the SVM stopped short of its optimum; a smaller `C` may help", ConvergenceWarning, 2)
            is_solved[:] = True
        for machine, each in zip(machines[is_solved], weights[is_solved].astype(np.float64), strict=True):
            yield machine, each[:-1], constant * each[-1] - each[:-1] @ centre
        if is_solved.all():
            return

        damped = downhill.copy()
        damped[:, :-1] -= (downhill[:, :-1] @ axes.T * damping) @ axes
        slopes = _dot(damped, downhill)
        kept = np.maximum(slopes - _dot(damped, last), 0) / np.maximum(last_slopes, np.finfo(float).tiny)
        direction *= kept.astype(np.float32)[:, None]
        direction += damped
        last, last_slopes = downhill, slopes[~is_solved]
        if is_solved.any():
            left = np.flatnonzero(~is_solved)
            machines, margins, loss = machines[left], margins[left], loss.of_machines(left)
            weights, direction, last = weights[left], direction[left], last[left]
        along = direction[:, :-1]
        change = rows.times(along) + (constant * direction[:, -1] - _dot(along, centre))[:, None]
        lengths = _best_lengths(loss, C, margins, change, _dot(weights[:, :-1], along), _dot(along, along))[:, None]
        weights += lengths.astype(np.float32) * direction
        margins += lengths * change


def _main_axes(rows: _Rows, centre: Floats, C: float) -> tuple[Floats, Floats]:
    """The directions in which the rows vary most, and the objective's rising curvature in them, roughly.

    Steps are damped along them, or they would set the pace for all. They are found by subspace iteration.
    """
    scores = np.random.default_rng(0).normal(size=(min(_AXES, rows.count, len(centre)), rows.count))
    for _ in range(2):
        sums = rows.weighted_sums(scores) - np.outer(scores.sum(axis=1), centre)
        axes = np.linalg.qr(sums.astype(np.float32).T)[0].T
        scores = rows.times(axes) - _dot(axes, centre)[:, None]
        scatter = scores @ scores.T
        scores /= np.abs(scores).max(initial=np.finfo(float).tiny)
    variances, turn = np.linalg.eigh(scatter)
    curvatures = 1 + C * np.maximum(variances, variances[-1] / _MOST_DAMPING)
    return turn.T.astype(np.float32) @ axes, curvatures.astype(np.float32)


def _best_lengths(loss: SquaredLoss, C: float, margins: Floats, change: Floats, wd: Floats, dd: Floats) -> Floats:
    """By Newton's method, within a bracket. `wd` and `dd` are the direction's products with the weights and itself."""
    lengths, low, high = np.zeros(len(wd)), np.zeros(len(wd)), np.full(len(wd), np.inf)
    pulled = 2 * C * loss.costs * change
    stiffness = pulled * change
    for _ in range(_MOST_LENGTH_TRIALS):
        shortfalls = loss.shortfalls(margins + lengths[:, None] * change)
        slopes = wd + lengths * dd - _dot(pulled, shortfalls)
        moves = -slopes / np.maximum(dd + _dot(stiffness, shortfalls != 0), np.finfo(float).tiny)
        is_near = np.abs(moves) <= 0.02 * lengths
        low, high = np.where(slopes < 0, lengths, low), np.where(slopes < 0, high, lengths)
        lengths = np.where((low <= lengths + moves) & (lengths + moves <= high), lengths + moves, (low + high) / 2)
        if is_near.all():
            break
    return lengths


def _dot(left: Floats, right: Floats) -> Floats:
    return np.vecdot(left, right).astype(np.float64)
