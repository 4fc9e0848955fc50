"""Results on disk, each written as it comes, so that a stopped run goes on where it was."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from time import perf_counter
from typing import Any

from bagmix.utils.atomic import atomic_write
from bench.accuracy.trials import Trial, measure

Results = dict[Trial, Any]


def read_results(path: Path) -> Results:
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    records = [json.loads(line) for line in lines if line.endswith("}\n")]  # a killed run may leave half a line
    return {Trial(*record["trial"]): record["result"] for record in records}


def run_missing(trials: Sequence[Trial], path: Path) -> Results:
    results = read_results(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as whole_lines:
        whole_lines.write("".join(_line(*done) for done in results.items()).encode())
    missing = [trial for trial in trials if trial not in results]
    for _, group in groupby(missing, key=lambda trial: trial[:3]):
        split = None
        for trial in group:
            start, split = perf_counter(), split or trial.split()
            results[trial] = measure(trial, split)
            with path.open("a") as file:
                file.write(_line(trial, results[trial]))
            print(*trial, results[trial], f"({perf_counter() - start:.0f} s)", flush=True)
    return results


def _line(trial: Trial, result: Any) -> str:
    return json.dumps({"trial": trial, "result": result}) + "\n"
