"""A start for EM, from a sample of capped size: spread centres, then online k-means, then online EM.

An online step reads a few rows for each component and gains about as much as a pass over them all, so most of the
way is covered here, and the passes that follow are few.
"""

import numpy as np
from scipy.spatial.distance import cdist

from bagmix.data.bag_lists import SAMPLE_BYTES
from bagmix.data.blocks import Rows
from bagmix.mixture.far_clusters import with_far_clusters
from bagmix.mixture.kmeans_plus_plus import spread_centres
from bagmix.mixture.parameters import Parameters
from bagmix.mixture.scorer import Scorer
from bagmix.mixture.statistics import MixtureStatistics
from bagmix.mixture.updates import maximise, variance_floors
from bagmix.runtime.progress import progress

_KEPT_MASS = 0.8  # of the steps before, at each online step
_MOST_TRIES = 6
_LITTLE_USED = 0.15  # of the mean weight


def step_size(count: int) -> int:
    return max(8 * count, 2**11)


def sample_size(count: int, width: int) -> int:
    return max(count, min(max(256 * count, 2**14), SAMPLE_BYTES // (4 * width)))


def seed(rows: Rows, count: int, rng: np.random.Generator, *, floor: float | None, exact: bool) -> Parameters:
    """A `floor` of None seeds k-means. If the sample is a small part of the rows, the best of a few tries is taken."""
    sample = rows.sample(sample_size(count, rows.n_features), rng)
    spread = np.ptp(sample.matrix[:256].astype(np.float64), axis=0).max()
    if spread and not 1e-17 < spread < 1e18:
        raise ValueError(f"the rows differ by about {spread:.0e}, whose square float32 cannot hold; rescale them")
    tries = max(1, min(_MOST_TRIES, rows.n_weighted() // (2 * sample.n_rows)))
    starts = [_seed_once(sample, count, rng, floor, exact) for _ in range(tries)]
    return starts[0] if tries == 1 else max(starts, key=lambda start: Scorer(start, exact).total_log_likelihood(sample))


def _seed_once(sample: Rows, count: int, rng: np.random.Generator, floor: float | None, exact: bool) -> Parameters:
    parts = sample.n_rows // step_size(count)
    centres = Parameters(np.full(count, 1 / count), spread_centres(sample[: step_size(count)], count, rng), None)
    centres = _online_steps(centres, sample, 0.0, exact, steps=min(max(10, 4 * parts), 48 if floor is None else 12))
    head = sample[: 4 * step_size(count)]
    centres = with_far_clusters(centres, head, exact)
    if floor is None:
        return centres
    model = with_variances(centres, head, floor, exact)
    return _online_steps(
        model, sample, variance_floors(model, floor), exact, steps=min(4 * parts, 80) if parts > 1 else 0
    )


def with_variances(centres: Parameters, sample: Rows, floor: float, exact: bool) -> Parameters:
    """Each cluster's own variances, with one row's worth of the pooled ones, so that no component starts as a spike."""
    hard = Scorer(centres, exact).statistics(sample)
    mass = hard.counts.sum()
    pooled = np.broadcast_to(hard.centred_squares.sum(axis=0) / mass, centres.means.shape)
    prior = Parameters(centres.weights, centres.means, pooled)
    statistics = MixtureStatistics(prior, hard.counts, hard.centred_sums, hard.centred_squares)
    return maximise(statistics, floor, mass / sample.n_rows)


def _online_steps(model: Parameters, sample: Rows, floors: np.ndarray | float, exact: bool, steps: int) -> Parameters:
    parts = max(1, sample.n_rows // step_size(len(model.means)))
    edges = np.linspace(0, sample.n_rows, parts + 1).astype(int)
    mass = 0.0
    with progress("Seeding", steps) as advance:
        for step in range(steps):
            statistics = Scorer(model, exact).statistics(sample[edges[step % parts] : edges[step % parts + 1]])
            fresh = statistics.counts.sum()
            mass = _KEPT_MASS * (mass or fresh) if parts > 1 else 0.0
            model = maximise(
                statistics,
                floors,
                mass * model.weights,
                starved=_starved(statistics, sample.n_rows) if parts > 1 else 0,
            )
            mass += fresh
            advance(1)
    return model


def _starved(statistics: MixtureStatistics, n_rows: int) -> np.ndarray | float:
    """The weight under which a component would do more good elsewhere."""
    model = statistics._model
    if model.variances is not None:
        return 2 / n_rows  # a Gaussian on a couple of rows is a spike that helps no other row
    # A little-used centre can go if a neighbour would serve its rows, but not if it holds far outliers.
    limits = np.zeros(len(model.means))
    small = np.flatnonzero(model.weights < _LITTLE_USED / len(limits))[:32]
    if len(small):
        gaps = np.partition(cdist(model.means[small], model.means, "sqeuclidean"), 1, axis=1)[:, 1]
        limits[small[gaps < -3 * statistics.log_likelihood / statistics.counts.sum()]] = _LITTLE_USED / len(limits)
    return limits
