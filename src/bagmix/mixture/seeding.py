"""A start for EM, from a sample of capped size with its extreme rows set aside.

A small mixture is searched for, on as many of the rows as is cheap. A larger one starts from k-means++, and a large
one by splitting the cells of a coarse clustering. Online k-means and online EM follow on the whole sample.

An online step reads a few rows for each component and gains about as much as a pass over all the rows, so most of the
way is covered here, and the passes that follow are few.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bagmix.data.bag_lists import SAMPLE_BYTES
from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.data.spread import ColumnSpread, or_usual
from bagmix.mixture.centres import Centres
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.kernels import Family, Scorer, merge_down
from bagmix.mixture.kmeans_plus_plus import spread_centres
from bagmix.mixture.merging import merged_down
from bagmix.mixture.search import search_centres, search_gaussians, searched_rows
from bagmix.mixture.splitting import split_cells
from bagmix.mixture.truncation import MOST_UNTRUNCATED, Cells, scorer_in
from bagmix.runtime.progress import progress

_MEMORY = 0.8  # how much the steps before count for, at each online step
_FEW_ROWS = 2**15
_FEWEST_SAMPLED = 2**14
_MOST_TRIES = 6
_COARSE_STEPS = 16
_MOST_UNSPLIT = 256  # k-means++ and merging take time in the square of the components


def step_size(count: int) -> int:
    """The rows of one online step, for this many components."""
    return max(8 * count, 2**11)


@dataclass
class Seeding:
    """The seeding of `count` components from some ordinary rows, which are in random order."""

    sample: Block
    spread: ColumnSpread
    count: int
    n_rows: int  # in the whole input
    rng: np.random.Generator
    exact: bool

    @classmethod
    def of(cls, rows: Source, count: int, rng: np.random.Generator, exact: bool, rows_each: int = 256) -> Self:
        size = min(max(rows_each * count, _FEWEST_SAMPLED), SAMPLE_BYTES // (4 * rows.n_columns))
        sample = rows.sample(max(count, size), rng)
        spread = ColumnSpread.of(sample.values)
        spread.check_scale()
        inliers = spread.inlier_places(sample.values, count)
        sample = Block(sample.values[inliers], None if sample.weights is None else sample.weights[inliers])
        return cls(sample, spread, count, rows.n_weighted(), rng, exact)

    @property
    def searches_all_rows(self) -> bool:
        return self.n_rows == len(self.sample) <= self._n_searched

    def rough_centres(self) -> Centres:
        """The quickest start that is of use as it is: split cells, with no spare centres and no online steps."""
        return self._split(self.sample, self.count, hartigan=True) if self.count > _MOST_UNSPLIT else self.centres()

    def centres(self) -> Centres:
        if self._n_searched:
            return self._after_search(
                search_centres(self.sample[: self._n_searched], self.spread, self.count, self.rng)
            )
        return self._best_of_tries(lambda _: self._k_means(self.sample, is_goal=True))

    def gaussians(self, floor: float, attempt: int) -> DiagonalGaussians:
        """For a large mixture, every second try runs k-means in standardised columns."""
        if self._n_searched:
            part = self.sample[: self._n_searched]
            return self._after_search(search_gaussians(part, self.spread, self.count, self.rng, floor, self.n_rows))
        narrow, wide = np.quantile(self.spread.variances, [0.1, 0.9])
        tries_both = wide > 9 * narrow and self.count <= _MOST_UNSPLIT and self.n_rows <= _FEW_ROWS
        return self._best_of_tries(lambda kind: self._large_mixture(floor, (attempt + kind) % 2 == 1), 1 + tries_both)

    def typical_score(self, model: Family) -> float:
        return float(np.median(Scorer(model, self.exact).log_likelihoods(self.sample[:512])))

    @property
    def _n_searched(self) -> int:
        return searched_rows(self.count, self.sample.n_columns)

    @property
    def _n_parts(self) -> int:
        return len(self.sample) // step_size(self.count)

    def _after_search(self, model: Family) -> Family:
        steps = 2 * self._n_parts if len(self.sample) >= 2 * self._n_searched else 0
        return _online_steps(model, self.sample, self.exact, steps)

    def _best_of_tries(self, seed: Callable[[int], Family], fewest: int = 1) -> Family:
        """Where the sample is a small part of the rows, tries are cheap beside EM, and the best of a few is taken."""
        most = _MOST_TRIES if self.count <= MOST_UNTRUNCATED else 1
        starts = list(map(seed, range(max(fewest, min(most, self.n_rows // (2 * len(self.sample)))))))
        if len(starts) == 1:
            return starts[0]
        return max(starts, key=lambda start: Scorer(start, self.exact).total_log_likelihood(self.sample))

    def _k_means(self, sample: Block, is_goal: bool) -> Centres:
        """Spare centres that are then merged away seldom leave two clusters under one.

        Less is done where the centres are not the goal, but a start for Gaussians.
        """
        if self.count > _MOST_UNSPLIT:
            model = merged_down(self._split(sample, min(5 * self.count // 4, len(sample)), is_goal), self.count)
        else:
            model = self._spread_out(sample, min(3 * self.count // 2, len(sample)), 4)
            left = merge_down(self.count, weights := model.weights.copy(), means := model.means.copy())
            model = Centres(weights[left], means[left])
        return self._refined(model, sample, min(max(10, 4 * self._n_parts), 48 if is_goal else 12))

    def _split(self, sample: Block, count: int, hartigan: bool) -> Centres:
        coarse = self._spread_out(sample, math.isqrt(count), _COARSE_STEPS)
        return split_cells(sample, coarse, count, self.rng, self.exact, hartigan)

    def _spread_out(self, sample: Block, count: int, steps: int) -> Centres:
        model = Centres.checked(spread_centres(sample[: step_size(count)], count, self.rng))
        return _online_steps(model, sample, self.exact, steps)

    def _refined(self, model: Family, sample: Block, steps: int) -> Family:
        """Online steps score every component. Under very many, a truncated pass over all the rows costs less."""
        return _online_steps(model, sample, self.exact, steps) if self.count <= MOST_UNTRUNCATED else model

    def _large_mixture(self, floor: float, standardised: bool) -> DiagonalGaussians:
        sample, origin, unit = self.sample, np.zeros(self.sample.n_columns), np.ones(self.sample.n_columns)
        if standardised:
            origin[:], unit[:] = self.spread.medians, np.sqrt(or_usual(self.spread.variances))
            sample = replace(sample, values=((sample.values - origin) / unit).astype(np.float32))
        centres, part = self._k_means(sample, is_goal=False), sample[: 4 * step_size(self.count)]
        scorer = scorer_in(Cells.of(centres, Source.of(part.values), self.exact), centres, self.exact)
        model = DiagonalGaussians.around(scorer, part, floor, self.spread.variances / unit**2)
        means, variances = origin + unit * model.means, unit**2 * model.variances
        model = DiagonalGaussians(model.weights, means, variances, floor, self.spread.variances)
        steps = min(4 * self._n_parts, 80) if self._n_parts > 1 else 0
        return replace(self._refined(replace(model, floor=model.floors), self.sample, steps), floor=floor)


def _online_steps(model: Family, sample: Block, exact: bool, steps: int) -> Family:
    n_parts = max(1, len(sample) // step_size(len(model.means)))
    edges = np.linspace(0, len(sample), n_parts + 1).astype(int)
    weight_before = 0.0
    with progress("Seeding", steps) as advance:
        for step in range(steps):
            statistics = Scorer(model, exact).statistics(sample[edges[step % n_parts] : edges[step % n_parts + 1]])
            fresh = statistics.counts.sum()
            if n_parts == 1:
                model = model.maximised(statistics)
            else:
                weight_before = _MEMORY * (weight_before or fresh)
                least = model.least_useful_weights(statistics, len(sample))
                model = model.maximised(statistics, weight_before * model.weights, least)
                weight_before += fresh
            advance(1, statistics.log_likelihood / fresh)
    return model
