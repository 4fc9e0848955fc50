"""A start for EM, from a sample of capped size with its wild rows set aside.

A small mixture is searched for, on as many of the rows as is cheap. A large one starts from k-means++. Online k-means
and online EM follow on the whole sample. An online step reads a few rows for each component and gains about as much as
a pass over all the rows, so most of the way is covered here, and the passes that follow are few.
"""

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
from bagmix.mixture.search import search_centres, search_gaussians, searched_rows
from bagmix.runtime.progress import progress

_MEMORY = 0.8  # how much the steps before count for, at each online step
_FEW_ROWS = 2**15
_MOST_TRIES = 6
_MOST_MERGED = 256  # merging prices every pair of components


def step_size(count: int) -> int:
    """The rows of one online step, for this many components."""
    return max(8 * count, 2**11)


@dataclass
class Seeding:
    """The seeding of `count` components from some tame rows, which are in random order."""

    sample: Block
    spread: ColumnSpread
    count: int
    n_rows: int  # in the whole input
    rng: np.random.Generator
    exact: bool

    @classmethod
    def of(cls, rows: Source, count: int, rng: np.random.Generator, exact: bool) -> Self:
        sample = rows.sample(max(count, min(max(256 * count, 2**14), SAMPLE_BYTES // (4 * rows.n_columns))), rng)
        spread = ColumnSpread.of(sample.values)
        spread.check_scale()
        tame = spread.tame_places(sample.values, count)
        sample = Block(sample.values[tame], None if sample.weights is None else sample.weights[tame])
        return cls(sample, spread, count, rows.n_weighted(), rng, exact)

    @property
    def searches_all_rows(self) -> bool:
        return self.n_rows == len(self.sample) <= self._n_searched

    def centres(self) -> Centres:
        if self._n_searched:
            return self._after_search(
                search_centres(self.sample[: self._n_searched], self.spread, self.count, self.rng)
            )
        return self._best_of_tries(lambda _: self._k_means(self.sample, most_steps=48))

    def gaussians(self, floor: float, attempt: int) -> DiagonalGaussians:
        """For a large mixture, every second try runs k-means in standardised columns."""
        if self._n_searched:
            part = self.sample[: self._n_searched]
            return self._after_search(search_gaussians(part, self.spread, self.count, self.rng, floor))
        narrow, wide = np.quantile(self.spread.variances, [0.1, 0.9])
        tries_both = wide > 9 * narrow and self.count <= _MOST_MERGED and self.n_rows <= _FEW_ROWS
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
        starts = list(map(seed, range(max(fewest, min(_MOST_TRIES, self.n_rows // (2 * len(self.sample)))))))
        if len(starts) == 1:
            return starts[0]
        return max(starts, key=lambda start: Scorer(start, self.exact).total_log_likelihood(self.sample))

    def _k_means(self, sample: Block, most_steps: int) -> Centres:
        """Spare centres that are then merged away seldom leave two clusters under one."""
        count = min(3 * self.count // 2, len(sample)) if self.count <= _MOST_MERGED else self.count
        model = Centres.checked(spread_centres(sample[: step_size(count)], count, self.rng))
        if count > self.count:
            model = _online_steps(model, sample, self.exact, 4)
            left = merge_down(self.count, weights := model.weights.copy(), means := model.means.copy())
            model = Centres(weights[left], means[left])
        return _online_steps(model, sample, self.exact, min(max(10, 4 * self._n_parts), most_steps))

    def _large_mixture(self, floor: float, standardised: bool) -> DiagonalGaussians:
        sample, origin, unit = self.sample, np.zeros(self.sample.n_columns), np.ones(self.sample.n_columns)
        if standardised:
            origin[:], unit[:] = self.spread.medians, np.sqrt(or_usual(self.spread.variances))
            sample = replace(sample, values=((sample.values - origin) / unit).astype(np.float32))
        centres, part = self._k_means(sample, most_steps=12), sample[: 4 * step_size(self.count)]
        model = DiagonalGaussians.around(centres, part, floor, self.spread.variances / unit**2, self.exact)
        means, variances = origin + unit * model.means, unit**2 * model.variances
        model = DiagonalGaussians(model.weights, means, variances, floor, self.spread.variances)
        steps = min(4 * self._n_parts, 80) if self._n_parts > 1 else 0
        return replace(_online_steps(replace(model, floor=model.floors), self.sample, self.exact, steps), floor=floor)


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
