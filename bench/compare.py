"""Run bagmix beside other libraries, and write the table in docs/performance.md: python -m bench.compare"""

import argparse
import json
import os
import warnings
from dataclasses import asdict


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
    from bench.comparisons.kernels import peak_rate
    from bench.comparisons.measuring import Row
    from bench.peers import vlfeat

    warnings.simplefilter("ignore", ConvergenceWarning)
    for set_threads in (vlfeat.set_thread_count, cv2.setNumThreads, faiss.omp_set_num_threads, threadpool_limits):
        set_threads(thread_count())

    datasets.CACHE.mkdir(parents=True, exist_ok=True)
    store, machine = datasets.CACHE / "compare.json", table.machine()
    page = (datasets.CACHE if datasets.SMOKE else datasets.ROOT / "docs") / "performance.md"
    # Rows that were measured only on another machine or thread count get a table of their own.
    stored = json.loads(store.read_text()) if store.exists() else {}
    results = stored.setdefault(machine, {"peak": 0, "rows": {}})
    results["peak"] = peak = max(results["peak"], peak_rate())
    for name in names:
        results["rows"][name] = []
        for row in COMPARISONS[name]():
            print(name, table.line(row, peak), flush=True)
            results["rows"][name].append(asdict(row))
            store.write_text(json.dumps(stored, indent=1))
    tables, left = [], list(COMPARISONS)
    for each in sorted(stored, key=lambda each: each != machine):
        if rows := [Row(**fields) for name in left for fields in stored[each]["rows"].get(name, [])]:
            tables.append(table.markdown(rows, each, stored[each]["peak"]))
            print(f"{each}: {len(rows)} rows, {sum(row.verdict.startswith('missed') for row in rows)} missed")
        left = [name for name in left if name not in stored[each]["rows"]]
    pages.rewrite(page, "table", "\n\n".join(tables))


if __name__ == "__main__":
    main()
