"""Time `bagmix evaluate` on the given splits, and write the table and plot of docs/comparing-methods.md.

Run nothing else meanwhile: python -m bench.accuracy.given [METHOD...]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bagmix.utils.atomic import atomic_write
from bench.datasets import DATA, ROOT
from bench.pages import DOCS, processor, rewrite, table
from bench.processes import time_limited

SCENE_METHODS = "best", "fisher-svm", "vlad-svm", "agmm-sp", "css-lda"
RUNS = (
    *(("scene15", method, "sift") for method in SCENE_METHODS),
    ("objects", "best", "sift"),
    ("corel50", "best", "sift"),
)
STORE = ROOT / "build" / "accuracy" / "given.json"


def evaluate(data_set: Path | str, method: str, features: str, *options: str) -> dict[str, float]:
    """From files to labels, in a process of its own."""
    sides = [DATA / data_set / "train", "--test", DATA / data_set / "test"]
    command = [sys.executable, "-m", "bagmix", "evaluate", *sides, "--method", method, "--features", features, "--json"]
    command += options
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    start = time.perf_counter()
    with time_limited(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{method} failed on {data_set}")
    summary = json.loads(output)
    return {
        "accuracy": 100 * summary["mean_class_accuracy"],
        "calibration_error": summary["calibration_error"],
        "seconds": time.perf_counter() - start,
        "gigabytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
    }


def results_table(results: dict[str, Any]) -> str:
    rows = []
    for data_set, method, features in RUNS:
        run = results[f"{data_set} {method} {features}"]
        name = f"`{method}`" if features == "sift" else f"`{method} --features {features}`"
        figures = (f"{run['accuracy']:.1f}", f"{run['seconds']:.0f}", f"{run['gigabytes']:.1f}")
        rows.append([data_set, name, *figures, f"{run['calibration_error']:.3f}"])
    header = ["Data", "Method", "Accuracy", "Seconds", "Peak GB", "Calibration error"]
    return f"Measured on {processor()}.\n\n{table(header, rows)}"


def plot(results: dict[str, Any]) -> Figure:
    figure = Figure((7, 4.4), layout="constrained")
    ax = figure.subplots()
    for method in SCENE_METHODS:
        run = results[f"scene15 {method} sift"]
        ax.plot(run["seconds"], run["accuracy"], "o", color="C0")
        ax.annotate(method, (run["seconds"], run["accuracy"]), (6, -3), textcoords="offset points")
    ax.set(title="15 Scenes", xlabel="Seconds to train on 1,500 pictures and classify 2,985", ylabel="Accuracy (%)")
    ax.set_xlim(0, 1.08 * ax.get_xlim()[1])
    ax.grid(alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy.given", description=__doc__)
    parser.add_argument("again", nargs="*", metavar="METHOD", help="run these again; otherwise only what is missing")
    again = parser.parse_args().again
    STORE.parent.mkdir(parents=True, exist_ok=True)
    stored = json.loads(STORE.read_text()) if STORE.exists() else {}
    results = stored.setdefault(processor(), {})
    for run in RUNS:
        if (key := " ".join(run)) not in results or run[1] in again:
            results[key] = evaluate(*run)
            print(key, results[key], flush=True)
            with atomic_write(STORE) as file:
                file.write(json.dumps(stored, indent=1).encode())
    rewrite(DOCS / "comparing-methods.md", "given splits", results_table(results))
    plot(results).savefig(DOCS / "figures" / "accuracy-against-time.png", dpi=100)


if __name__ == "__main__":
    main()
