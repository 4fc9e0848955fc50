"""A start for EM, from a sample of capped size: k-means++, then online k-means, then online EM.

An online step reads a few rows for each component and gains about as much as a pass over all the rows. So most of
the way is covered here, and the passes that follow are few.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bagmix.data.bag_lists import SAMPLE_BYTES
from bagmix.data.blocks import Block
from bagmix.data.source import Source
from bagmix.mixture.centres import Centres
from bagmix.mixture.diagonal import DiagonalGaussians
from bagmix.mixture.far_clusters import with_far_clusters
from bagmix.mixture.kernels import Family, Scorer
from bagmix.mixture.kmeans_plus_plus import spread_centres
from bagmix.runtime.progress import progress

_MEMORY = 0.8  # how much the steps before count for, at each online step
_MOST_TRIES = 6


def step_size(count: int) -> int:
    """The rows of one online step, for this many components."""
    return max(8 * count, 2**11)


def seeding_sample(rows: Source, count: int, rng: np.random.Generator) -> Block:
    return rows.sample(max(count, min(max(256 * count, 2**14), SAMPLE_BYTES // (4 * rows.n_columns))), rng)


def best_seeding(
    seed: Callable[[Block], Family], rows: Source, count: int, rng: np.random.Generator, exact: bool
) -> Family:
    """Where the sample is a small part of the rows, tries are cheap beside EM, and the best of a few is taken."""
    sample = seeding_sample(rows, count, rng)
    spread = np.ptp(sample.values[:256].astype(np.float64), axis=0).max()
    if spread and not 1e-17 < spread < 1e18:
        raise ValueError(f"the rows differ by about {spread:.0e}, whose square float32 cannot hold; rescale them")
    starts = [seed(sample) for _ in range(max(1, min(_MOST_TRIES, rows.n_weighted() // (2 * len(sample)))))]
    if len(starts) == 1:
        return starts[0]
    return max(starts, key=lambda start: Scorer(start, exact).total_log_likelihood(sample))


def seed_centres(sample: Block, count: int, rng: np.random.Generator, exact: bool, most_steps: int = 48) -> Centres:
    size = step_size(count)
    centres = Centres(np.full(count, 1 / count), spread_centres(sample[:size], count, rng))
    centres = _online_steps(centres, sample, exact, min(max(10, 4 * (len(sample) // size)), most_steps))
    return with_far_clusters(centres, sample[: 4 * size], exact)


def seed_gaussians(sample: Block, count: int, rng: np.random.Generator, exact: bool, floor: float) -> DiagonalGaussians:
    centres, n_parts = seed_centres(sample, count, rng, exact, most_steps=12), len(sample) // step_size(count)
    model = DiagonalGaussians.around(centres, sample[: 4 * step_size(count)], floor, exact)
    model = _online_steps(replace(model, floor=model.floors), sample, exact, min(4 * n_parts, 80) if n_parts > 1 else 0)
    return replace(model, floor=floor)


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
