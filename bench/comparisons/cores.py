"""The serial share of a large default fit: the part of its work during which one of two cores waits.

Idle threads sleep, so on two threads the CPU time over the wall time is 2 / (1 + s), where s is that share.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import bagmix
from bagmix.benchmark.timing import once
from bagmix.runtime.machine import thread_count
from bench import datasets
from bench.absence import Unavailable
from bench.comparisons.measuring import Row
from bench.comparisons.topic_fits import our_lda
from bench.datasets import sized

_MOST_SHARE = 0.05
Fit = Callable[[], object]


def _kmeans(count: int) -> Fit:
    return partial(bagmix.KMeans(sized(count, 8), random_state=0).fit, datasets.rows("sift"))


def _mixture(kind: str, count: int, shape: str, n_rows: int, n_columns: int) -> Fit:
    model = bagmix.GaussianMixture(sized(count, 2), covariance_type=kind, random_state=0)
    return partial(model.fit, datasets.rows(shape, n_rows)[:, :n_columns].copy())


def _lda() -> Fit:
    return partial(our_lda("news", sized(100, 3)).fit, datasets.counts("news")[0])


FITS = {
    "k-means, 200,000 x 128, 1,024 centres": partial(_kmeans, 1024),
    "k-means, 200,000 x 128, 4,096 centres": partial(_kmeans, 4096),
    "256 diagonal components, 200,000 x 128": partial(_mixture, "diag", 256, "sift", 200_000, 128),
    "256 spherical components, 200,000 x 128": partial(_mixture, "spherical", 256, "sift", 200_000, 128),
    "32 tied components, 200,000 x 20": partial(_mixture, "tied", 32, "speech", 200_000, 20),
    "32 full components, 200,000 x 20": partial(_mixture, "full", 32, "speech", 200_000, 20),
    "8 full components, 30,000 x 200": partial(_mixture, "full", 8, "pathology", 30_000, 200),
    "LDA, news, 100 topics": _lda,
}


def on_two_threads(name: str) -> Row:
    """The fit's wall time, against its CPU time."""
    if thread_count() < 2:
        raise Unavailable("it needs two threads")
    fit = FITS[name]()

    def cpu_seconds() -> float:
        start = time.process_time()
        fit()
        return time.process_time() - start

    with bagmix.config_context(threads=2):
        wall, cpu = once(cpu_seconds)
    return Row(name, wall, "its CPU time", cpu, 2 / (1 + _MOST_SHARE), f"{serial_share(wall, cpu):.1%}")


def serial_share(wall_seconds: float, cpu_seconds: float) -> float:
    return 2 * wall_seconds / cpu_seconds - 1


def serial_shares() -> Iterator[Row]:
    return map(on_two_threads, FITS)
