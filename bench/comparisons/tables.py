"""Reading a table of bags."""

import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bagmix.datasets.reading import Reading
from bagmix.datasets.tables import bags_in_table
from bench.comparisons.measuring import Row, at_most, interleaved
from bench.datasets import sized

_COLUMNS = {"bag_column": "bag", "label_column": "label"}


def against_pandas():
    for options in {}, {"sep": ";", "decimal": ","}:
        with TemporaryDirectory() as folder:
            path = _written(Path(folder, "bags.csv"), sized(200_000, 2000), 52, **options)
            jobs = partial(bags_in_table, path, Reading(**_COLUMNS)), partial(pd.read_csv, path, **options)
            ours, peer = interleaved(*jobs)
            memory = _peak_bytes(jobs[0]) / _peak_bytes(jobs[1])
            work = f"A table of bags, {path.stat().st_size / 1e6:.0f} MB, decimal {'commas' if options else 'points'}"
        yield Row(work, ours.seconds, "pandas", peer.seconds, 0.5, f"{memory:.1f} times its memory", memory <= 2)


def growth():
    rows, columns = sized(20_000, 200), sized(1600, 20)
    for shapes in [(10 * rows, 52), (rows, 52)], [(24, 10 * columns), (24, columns)]:
        with TemporaryDirectory() as folder:
            paths = [_written(Path(folder, f"{shape}.csv"), *shape) for shape in shapes]
            schemas = [bags_in_table(path, Reading(**_COLUMNS)).schema for path in paths]
            jobs = [
                partial(bags_in_table, path, Reading(trained=own)) for path, own in zip(paths, schemas, strict=True)
            ]
            large, small = (f"{n_rows:,} x {n_columns:,}" for n_rows, n_columns in shapes)
            yield at_most(15, f"A table of bags by a model's columns, {large}", small, *jobs)


def _written(path: Path, n_rows: int, n_columns: int, **options) -> Path:
    values, bags = np.random.default_rng(0).normal(size=(n_rows, n_columns)).round(4), np.arange(n_rows) // 12
    keys = pd.DataFrame({"bag": bags, "label": bags % 2})
    keys.join(pd.DataFrame(values).add_prefix("x")).to_csv(path, index=False, **options)
    return path


def _peak_bytes(job) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
