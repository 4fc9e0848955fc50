"""The E step for rows with missing values. cext/kernels/precise/expect.hpp derives it."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bagmix.data.blocks import Block, Matrix
from bagmix.mixture.families.gaussians import Gaussians
from bagmix.mixture.families.moments import by_component, diagonals_of, products
from bagmix.mixture.families.statistics import MixtureStatistics
from bagmix.mixture.kernels import ScoredRows, Scorer
from bagmix.runtime.machine import kernels, one_blas_thread, thread_count
from bagmix.utils.arrays import as_float64
from bagmix.utils.typing import Floats, Integers


class GapScorer(Scorer[Gaussians]):
    """NaN is a missing value. Rows without any are scored as usual."""

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != "_precise"}

    def filled(self, rows: Block) -> Block:
        if not _has_gaps(rows.values).any():
            return rows
        values = self._per_row(rows, lambda whole: as_float64(whole.values), kernels.PreciseGaussians.filled)
        return Block(values, rows.weights, rows.first, rows.name_row)

    def log_likelihoods(self, rows: Block) -> Floats:
        return self._per_row(rows, super().log_likelihoods, kernels.PreciseGaussians.log_likelihoods)

    def responsibilities(self, rows: Block, cutoff: float | None = None, dtype: type = np.float64) -> Floats:
        of_whole = super().responsibilities
        return self._per_row(
            rows, lambda whole: of_whole(whole, cutoff, dtype), kernels.PreciseGaussians.responsibilities
        )

    def best(self, rows: Block) -> Integers:
        return self._per_row(
            rows, super().best, lambda *given: kernels.PreciseGaussians.responsibilities(*given).argmax(1)
        )

    def levels(self, rows: Block, level: float) -> Floats:
        """A missing value takes no part in a score, so what it would usually add is taken off the level."""
        usual = -(math.log(2 * math.pi * math.e) - np.log(diagonals_of(self._precisions).max(axis=0))) / 2
        return level - np.einsum("nd,d->n", np.isnan(rows.values), usual)

    def accumulating(
        self, rows: Block, total: MixtureStatistics, groups: Integers | None = None, cutoff: float | None = None
    ) -> Iterator[ScoredRows]:
        if groups is not None or total._model.moments_shape != self.model.moments_shape:  # encoders take no gaps
            yield from super().accumulating(rows, total, groups, cutoff)
            return
        for batch in rows.batches(self.batch_rows, np.asarray):
            whole, gappy = _apart(batch)
            yield from super().accumulating(_taken(batch, whole), total, None, cutoff)
            if len(gappy):
                yield self._add_expected(_taken(batch, gappy), total)

    def _add_expected(self, rows: Block, total: MixtureStatistics) -> ScoredRows:
        weights = rows.weights_or_ones().astype(np.float64)
        scores, (counts, first, second) = self._run(kernels.PreciseGaussians.statistics, rows, weights)
        if (is_noise := scores < self.levels(rows, self.noise_level)).any():
            total._noise_weight += float(weights[is_noise].sum())
            weights[is_noise] = 0
            counts, first, second = self._run(kernels.PreciseGaussians.statistics, rows, weights)[1]
        shifts = self.model.means - total._model.means
        shifted = first + by_component(counts, shifts) * shifts
        total.counts += counts
        total.centred_sums += shifted
        total.centred_squares += second + products(shifts, shifted, second) + products(first, shifts, second)
        total.log_likelihood += float((scores * weights).sum())
        return ScoredRows(rows, scores)

    def _per_row(self, rows: Block, of_whole: Callable[[Block], Matrix], of_gappy: Callable[..., Matrix]) -> Matrix:
        parts = []
        for batch in rows.batches(self.batch_rows, np.asarray):
            whole, gappy = _apart(batch)
            answers = of_whole(_taken(batch, whole))
            parts.append(np.empty((len(batch), *answers.shape[1:]), answers.dtype))
            parts[-1][whole] = answers
            parts[-1][gappy] = self._run(of_gappy, _taken(batch, gappy))
        return np.concatenate(parts) if parts else of_whole(rows)

    def _run(self, driver: Callable[..., Any], rows: Block, *arguments: object) -> Any:
        return driver(self._precise, as_float64(rows.values), *arguments, thread_count())

    @cached_property
    def _precisions(self) -> Floats:
        whiteners = self.model.own_whiteners()
        with one_blas_thread():
            return whiteners.swapaxes(1, 2) @ whiteners if self.model.is_correlated else whiteners**2

    @cached_property
    def _precise(self) -> kernels.PreciseGaussians:
        model = self.model
        for_gaps = self._precisions if model.is_correlated else np.log(self._precisions / (2 * math.pi))
        return kernels.PreciseGaussians(model.log_peaks(), model.means, model.own_whiteners(), for_gaps)


def _has_gaps(values: Matrix) -> np.ndarray:
    return np.isnan(values).any(axis=1)


def _apart(batch: Block) -> tuple[Integers, Integers]:
    """The places of the whole rows, and of the others, with those that have the same gaps side by side."""
    batch.require_no_infinity(range(batch.first, batch.first + len(batch)))
    has_gaps = _has_gaps(batch.values)
    gappy = np.flatnonzero(has_gaps)
    patterns = np.packbits(np.isnan(batch.values[gappy]), axis=1)
    return np.flatnonzero(~has_gaps), gappy[np.lexsort(patterns.T)]


def _taken(batch: Block, places: Integers) -> Block:
    taken = batch.take(places)
    taken.name_row = lambda number: batch.name_row(batch.first + int(places[number]))
    return taken
