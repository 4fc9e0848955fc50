"""Time and memory on large data: python -m bench.scaling [--only NAME] [--smoke]

It needs Linux, two idle cores, and 10 GB free in the temporary folder, which must be on a disk (see TMPDIR).
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import bagmix
from bench.datasets import DATA, scenes
from bench.processes import LONGEST_SECONDS, time_limited

COMPONENTS = 64
PASSES = 3
ROW_BYTES = 128 * 4


@cache
def sift_rows(smoke: bool) -> np.ndarray:
    bags = bagmix.DenseSIFT().transform(scenes("train", 1 if smoke else 20)[0][: 3 if smoke else None])
    return np.random.default_rng(0).permutation(np.concatenate([bag.descriptors for bag in bags]))


def repeated_file(path: Path, n_bytes: float, smoke: bool) -> np.memmap:
    rows, count = sift_rows(smoke), int(n_bytes) // ROW_BYTES
    with open(path, "wb") as file:
        for first in range(0, count, len(rows)):
            file.write(rows[: count - first].data)
        file.flush()
        os.fsync(file.fileno())  # or the writing would go on during the timing
    return np.memmap(path, np.float32, "r", shape=(count, rows.shape[1]))


def started_mixture(smoke: bool, components: int = COMPONENTS) -> bagmix.GaussianMixture:
    """With a given start, so that a fit is its passes alone."""
    start = bagmix.GaussianMixture(components, max_iter=1, variance_floor=0.01, random_state=0).fit(sift_rows(smoke))
    return start.set_params(
        max_iter=PASSES, tol=0, weights_init=start.weights_, means_init=start.means_, variances_init=start.variances_
    )


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_of_three(*works: Callable[[], Any]) -> np.ndarray:
    """They take turns, so that a slow spell does not fall on one alone."""
    return np.min([[seconds(work) for work in works] for _ in range(3)], axis=0)


@contextmanager
def anonymous_memory(process: int) -> Iterator[list[int]]:
    """Samples of RssAnon in bytes. It leaves out a mapped file's pages, which the system can take back."""
    samples: list[int] = []
    done = threading.Event()

    def sample() -> None:
        while True:
            lines = Path(f"/proc/{process}/status").read_text().splitlines()
            samples.extend(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))
            if done.wait(0.01):
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join(timeout=60)


def large_file(folder: Path, options: argparse.Namespace) -> None:
    rows = repeated_file(folder / "rows", 4e6 if options.smoke else 10e9, options.smoke)
    mixture = bagmix.GaussianMixture(COMPONENTS, max_iter=PASSES, tol=0, variance_floor=0.01, random_state=0)
    with anonymous_memory(os.getpid()) as samples:
        taken = seconds(partial(mixture.fit, rows))
    print(
        f"{rows.nbytes / 1e9:.3g} GB, {COMPONENTS} components, seeding and {mixture.n_iter_} passes: {taken:.1f} s, "
        f"peak RssAnon {max(samples) / 1e6:.0f} MB (target: under 1,000)"
    )


def page_cache(folder: Path, options: argparse.Namespace) -> None:
    mapped = repeated_file(folder / "rows", 2e6 if options.smoke else 2e9, options.smoke)
    fit = started_mixture(options.smoke).fit

    def from_file() -> None:  # mapped anew, so that it pays for its page faults
        fit(np.memmap(folder / "rows", np.float32, "r", shape=mapped.shape))

    on_file, in_memory = PASSES * len(mapped) / 1e6 / best_of_three(from_file, partial(fit, np.array(mapped)))
    print(
        f"{mapped.nbytes / 1e9:.3g} GB: {on_file:.2f} million rows a second from the page cache, {in_memory:.2f} in "
        f"memory; ratio {on_file / in_memory:.2f} (target: at least 0.8)"
    )


def run_command(*arguments: object) -> tuple[float, int]:
    """Its seconds and peak anonymous memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "bagmix", *map(str, arguments)]
    with time_limited(command, stdout=subprocess.DEVNULL) as process, anonymous_memory(process.pid) as samples:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its status file stays until the block ends
        taken = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return taken, max(samples)


def ten_times(folder: Path, options: argparse.Namespace) -> None:
    paths = scenes("train", 1)[0][:2] if options.smoke else sorted((DATA / "scene15" / "train").glob("*/*"))
    recipe = ("--method", options.method, "--components", 4 if options.smoke else options.components)
    figures: dict[str, list[tuple[float, int]]] = {"train": [], "predict": []}
    for copies in (1, 10):
        images, model = folder / str(copies), folder / f"{copies}.bagmix"
        for path in paths:
            (images / path.parent.name).mkdir(parents=True, exist_ok=True)
            for copy in range(copies):
                (images / path.parent.name / f"{copy}-{path.name}").symlink_to(path.resolve())
        figures["train"].append(run_command("train", images, "-o", model, *recipe))
        figures["predict"].append(run_command("predict", model, images))
    for name, ((time_1, memory_1), (time_10, memory_10)) in figures.items():
        print(
            f"{name} {options.method}, {len(paths):,} images and ten times that: {time_1:.1f} s and {time_10:.1f} s, "
            f"ratio {time_10 / time_1:.1f} (target: at most 11); peak RssAnon {memory_1 / 1e6:.0f} MB and "
            f"{memory_10 / 1e6:.0f} MB, ratio {memory_10 / memory_1:.2f} (target: at most 1.5)"
        )


def read_block(path: Path, first: int, count: int) -> np.ndarray:
    return np.fromfile(path, np.float32, count * ROW_BYTES // 4, offset=first * ROW_BYTES).reshape(count, -1)


def dask_workers(folder: Path, options: argparse.Namespace) -> None:
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    size, n_blocks = (1000, 2) if options.smoke else (250_000, 12)
    rows = np.array(repeated_file(folder / "rows", size * n_blocks * ROW_BYTES, options.smoke))
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client, bagmix.config_context(threads=2):
        blocks = [dask.delayed(read_block)(folder / "rows", first, size) for first in range(0, len(rows), size)]
        array = da.concatenate([da.from_delayed(block, rows[:size].shape, np.float32) for block in blocks]).persist()
        wait(array, timeout=LONGEST_SECONDS)
        client.rebalance()
        fit = started_mixture(options.smoke).fit
        spread, local = best_of_three(partial(fit, array), partial(fit, rows))
    print(
        f"{n_blocks} blocks of {size * ROW_BYTES / 1e6:.3g} MB, {COMPONENTS} components, {PASSES} passes: two workers "
        f"{spread:.2f} s, two threads {local:.2f} s; ratio {spread / local:.2f} (target: at most 1.3)"
    )


def one_pass(folder: Path, options: argparse.Namespace) -> None:
    rows = sift_rows(options.smoke)
    for components in (COMPONENTS,) if options.smoke else (COMPONENTS, 1024):
        mixture = started_mixture(options.smoke, components)
        with bagmix.config_context(threads=1):
            [taken] = best_of_three(partial(mixture.statistics, rows))
        model, statistics = (len(pickle.dumps(each)) for each in (mixture._scorer(), mixture.statistics(rows)))
        print(
            f"{components} components: {1e6 * taken / len(rows):.2f} microseconds a row on one thread; a model is "
            f"{model:,} bytes, and a block's statistics {statistics:,}"
        )


FIGURES = {
    "large-file": large_file,
    "page-cache": page_cache,
    "ten-times": ten_times,
    "dask": dask_workers,
    "pass": one_pass,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FIGURES)
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, whose figures mean nothing")
    parser.add_argument("--method", default="agmm", help="for ten-times")
    parser.add_argument("--components", type=int, default=256, help="for ten-times")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in [options.only] if options.only else FIGURES:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bagmix-scaling-") as folder:
            FIGURES[name](Path(folder), options)


if __name__ == "__main__":
    main()
