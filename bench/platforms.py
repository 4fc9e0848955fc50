"""Times a few jobs on made-up data, to compare two builds on one machine. `make test-windows` runs it."""

import argparse
import json
import timeit
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

import bagmix


def jobs() -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    means = rng.normal(size=(1024, 128))
    rows = rng.normal(means[rng.integers(1024, size=100_000)]).astype(np.float32)
    mixture = bagmix.GaussianMixture.from_parameters(np.full(1024, 1 / 1024), means, np.ones_like(means))
    counts = rng.poisson(200 * rng.dirichlet(np.full(50, 0.1), 2000) @ rng.dirichlet(np.full(5000, 0.05), 50))
    return {
        "statistics, 100,000 x 128, 1,024 components": lambda: mixture.statistics(rows),
        "GaussianMixture.fit, 100,000 x 128, 64 components": lambda: bagmix.GaussianMixture(64, random_state=0).fit(
            rows
        ),
        "LDA.fit, 2,000 documents, 50 topics": lambda: bagmix.LDA(50, random_state=0).fit(counts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="write the times to this file")
    parser.add_argument("--beside", type=Path, help="also give each time as a multiple of the one in this file")
    options = parser.parse_args()
    others = json.loads(options.beside.read_text()) if options.beside else {}
    print(bagmix.info())
    seconds = {}
    for (name, job), threads in product(jobs().items(), (1, 2)):
        with bagmix.config_context(threads=threads):
            seconds[f"{name}, threads={threads}"] = min(timeit.repeat(job, number=1, repeat=4))
    for name, own in seconds.items():
        print(f"{name}: {own:.3f} s" + (f", {own / others[name]:.2f} times the other build's" if others else ""))
    if options.save:
        options.save.write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
