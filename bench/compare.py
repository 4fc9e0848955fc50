"""Run bagmix beside other libraries. A whole run writes the figures of docs/performance.md and of the README."""

import argparse
import json
import os
import time
import warnings
from dataclasses import asdict
from typing import TYPE_CHECKING

from bench.absence import ABSENT

if TYPE_CHECKING:
    from bench.comparisons.measuring import Row


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", nargs="+", metavar="NAME", help="print these comparisons' rows, and write nothing")
    choice.add_argument("--resume", action="store_true", help="finish this machine's last run of the page")
    choice.add_argument("--list", action="store_true", help="name the comparisons")
    choice.add_argument("--prepare", action="store_true", help="only make and cache the inputs of the page")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs; writes only to the cache's folder `smoke`")
    options = parser.parse_args()

    # These are read on import. OpenBLAS must choose its own best kernels, or the peers would be slowed.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["BAGMIX_BENCH_SMOKE"] = str(int(options.smoke))
    from bench.comparisons.catalogue import COMPARISONS, PUBLISHED, UNPUBLISHED

    if unknown := set(options.only or ()) - set(COMPARISONS):
        parser.error(f"no comparison is named {min(unknown)}; choose from {', '.join(COMPARISONS)}")
    if options.list:
        print(f"On the page: {', '.join(PUBLISHED)}\n\nOnly by name: {', '.join(UNPUBLISHED)}")
    elif options.prepare:
        prepare()
    elif options.only:
        for name in options.only:
            measure(name)
    else:
        run_page(options.resume)


def prepare() -> None:
    from bench import datasets

    try:
        datasets.cache_inputs_of_page()
    except ABSENT as reason:
        raise SystemExit(str(reason)) from None


def measure(name: str) -> "list[Row] | None":
    """Prints the comparison's rows as they come. None if it was skipped."""
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    from bagmix.runtime.machine import thread_count
    from bench import table
    from bench.comparisons.catalogue import COMPARISONS

    rows = []
    start = time.perf_counter()
    try:
        with threadpool_limits(thread_count()), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for row in COMPARISONS[name]():
                print(f"{name}: {table.line(row)}", flush=True)
                rows.append(row)
    except ABSENT as reason:
        print(f"{name}: skipped: {reason}", flush=True)
        return None
    print(f"{name}: took {time.perf_counter() - start:.0f} s", flush=True)
    return rows


def run_page(resume: bool) -> None:
    """The pages are written whole or not at all, so that they never mix two runs."""
    from bench import datasets, pages, publishing
    from bench.comparisons.catalogue import PUBLISHED
    from bench.comparisons.measuring import Row

    datasets.CACHE.mkdir(parents=True, exist_ok=True)
    store = datasets.CACHE / "last-run.json"
    last_run = json.loads(store.read_text()) if resume and store.exists() else {}
    stored = last_run.get(pages.processor(), {})
    for name in PUBLISHED:
        rows = None if name in stored else measure(name)
        if rows is not None:
            stored[name] = [asdict(row) for row in rows]
        store.write_text(json.dumps({pages.processor(): stored}, indent=1))

    results = {name: [Row(**row) for row in rows] for name, rows in stored.items()}
    verdicts = [row.verdict for rows in results.values() for row in rows]
    print(f"{len(verdicts)} rows, of which {sum(each.startswith('missed') for each in verdicts)} missed a target")
    skipped = [name for name in PUBLISHED if name not in results]
    if skipped:
        print(f"The pages are unchanged, for want of {', '.join(skipped)}. --resume runs only those.")
    else:
        publishing.publish(results, publishing.copy_of_pages(datasets.CACHE) if datasets.SMOKE else datasets.ROOT)


if __name__ == "__main__":
    main()
