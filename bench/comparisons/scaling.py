"""How the time grows with the input and falls with the threads."""

from collections.abc import Callable
from functools import partial
from typing import Any

from threadpoolctl import ThreadpoolController

import bagmix
from bench import datasets
from bench.comparisons.measuring import Row, interleaved
from bench.peers.mixtures import bare_product


def _jobs() -> dict[str, tuple[Callable[[Any], Any], Any]]:
    encoder = bagmix.FisherVector(datasets.frozen_mixture("sift", datasets.FISHER_COMPONENTS["sift"]))
    lda = bagmix.LDA(*datasets.TOPICS_AND_ALPHA["scenes"], max_iter=10, random_state=0)
    training = datasets.counts("scenes")[0]
    return {
        "`statistics`": (datasets.mixture("sift").statistics, datasets.rows("sift")),
        "Fisher vectors": (encoder.transform, datasets.bags("sift", 200)),
        "`LDA.score_samples`": (lda.fit(training).score_samples, training),
    }


def _on_threads(pools: ThreadpoolController, count: int, work: Callable[..., Any], *arguments: Any) -> None:
    with pools.limit(limits=count):
        work(*arguments)


def threads():
    product = bare_product(datasets.sized(100_000, 1000), 256, 1024)
    pools = ThreadpoolController()  # Finding the libraries is too slow to time.
    for name, job in _jobs().items():
        one, two, product_one, product_two = interleaved(
            *(partial(_on_threads, pools, count, *work) for work in (job, [product]) for count in (1, 2)), rounds=9
        )
        speed_up = product_one.seconds / product_two.seconds
        note = f"NumPy's matrix product gains {speed_up:.2f} times"
        yield Row(f"{name}, two threads", two.seconds, "one thread", one.seconds, 0.9 * speed_up, note)


def growth():
    for name, (work, items) in _jobs().items():
        tenth = (len(items) if isinstance(items, list) else items.shape[0]) // 10
        # Every tenth item, so that both inputs are equally hard.
        small, large = interleaved(partial(work, items[: 10 * tenth : 10]), partial(work, items[: 10 * tenth]))
        yield Row(f"{name}, {10 * tenth:,} inputs", large.seconds, "a tenth of them", small.seconds, 1 / 11)
