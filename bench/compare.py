"""Run bagmix beside other libraries, and write docs/performance.md's tables and chart: python -m bench.compare"""

import argparse
import json
import os
import shutil
import warnings
from dataclasses import asdict
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    parser.add_argument("--only", nargs="*", metavar="NAME", help="rerun these, and keep the other stored rows")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs; writes only to build/bench/smoke")
    options = parser.parse_args()

    # These are read on import. OpenBLAS must choose its own best kernels, or the peers would be slowed.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["BAGMIX_BENCH_SMOKE"] = str(int(options.smoke))
    from bench.comparisons.catalogue import COMPARISONS

    if unknown := set(options.only or ()) - set(COMPARISONS):
        parser.error(f"no comparison is named {min(unknown)}; choose from {', '.join(COMPARISONS)}")
    run(list(COMPARISONS) if options.only is None else options.only)


def run(names: list[str]) -> None:
    import cv2
    import faiss
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    from bagmix.runtime.machine import thread_count
    from bench import datasets, pages, table
    from bench.comparisons.catalogue import COMPARISONS
    from bench.peers import vlfeat

    warnings.simplefilter("ignore", ConvergenceWarning)
    for set_threads in (vlfeat.set_thread_count, cv2.setNumThreads, faiss.omp_set_num_threads, threadpool_limits):
        set_threads(thread_count())

    datasets.CACHE.mkdir(parents=True, exist_ok=True)
    store = datasets.CACHE / "results.json"
    stored = json.loads(store.read_text()) if store.exists() else {}
    results = stored.setdefault(pages.processor(), {})  # times from different machines are never mixed
    for name in names:
        rows = []
        for row in COMPARISONS[name]():
            print(f"{name}: {table.line(row)}", flush=True)
            rows.append(asdict(row))
        results[name] = rows
        store.write_text(json.dumps(stored, indent=1))
    publish(results, datasets.CACHE if datasets.SMOKE else pages.DOCS)


def publish(stored: dict[str, list[dict]], folder: Path) -> None:
    """A table is rewritten once all of its comparisons have been run on this machine."""
    from bench import pages, table
    from bench.chart import speed_chart
    from bench.comparisons.catalogue import TABLES
    from bench.comparisons.measuring import Row

    page, results = folder / "performance.md", {name: [Row(**row) for row in rows] for name, rows in stored.items()}
    if not page.exists():
        shutil.copy(pages.DOCS / page.name, page)
    for part, names in TABLES.items():
        if names.keys() <= results.keys():
            layout = table.of_growth if part == "growth" else table.against_peers
            rows = [row for name in names for row in results[name]]
            pages.rewrite(page, part, f"Measured on {pages.processor()}.\n\n{layout(rows)}")
    pages.rewrite(page, "libraries", f"The other libraries were {table.libraries()}.")
    if chart := speed_chart(results, pages.processor()):
        (folder / "figures").mkdir(exist_ok=True)
        chart.savefig(folder / "figures" / "speed.png", dpi=100)
    verdicts = [row.verdict for rows in results.values() for row in rows]
    print(f"{len(verdicts)} rows, of which {sum(each.startswith('missed') for each in verdicts)} missed a target")


if __name__ == "__main__":
    main()
