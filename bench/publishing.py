"""Writes one run into docs/performance.md, the chart and the README."""

import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

from bagmix.benchmark.wording import format_seconds
from bench import pages, table
from bench.chart import draw_speeds
from bench.comparisons.catalogue import TABLES
from bench.comparisons.measuring import Row
from bench.datasets import ROOT

PAGE, README, CHART = Path("docs/performance.md"), Path("README.md"), Path("docs/figures/speed.png")
_LAYOUTS = {"growth": table.of_growth, "cores": table.of_serial_shares}


def copy_of_pages(root: Path) -> Path:
    (root / CHART).parent.mkdir(parents=True, exist_ok=True)
    for page in PAGE, README:
        shutil.copy(ROOT / page, root / page)
    return root


def publish(results: Mapping[str, list[Row]], root: Path) -> None:
    setting = f"Measured on {pages.processor()}. The other libraries were {table.libraries()}."
    pages.rewrite(root / PAGE, "setting", setting)
    for part, names in TABLES.items():
        layout = _LAYOUTS.get(part, table.against_peers)
        pages.rewrite(root / PAGE, part, layout([row for name in names for row in results[name]]))
    pages.rewrite(root / README, "speed", textwrap.fill(_headline(results), 140))
    draw_speeds(results, pages.processor(), root / CHART)


def _headline(results: Mapping[str, list[Row]]) -> str:
    full = results["full-speech"][0]
    lda = {row.peer.split(",")[0]: row for row in results["lda-ap-100"]}
    tomotopy, sklearn = lda["tomotopy"], lda["scikit-learn's default"]
    return (
        f"A default fit of 32 full Gaussians to 50,000 rows takes {format_seconds(full.seconds)} s, "
        f"where scikit-learn takes {format_seconds(full.peer_seconds)} s. "
        f"LDA finds 100 topics in 2,000 news articles in {format_seconds(tomotopy.seconds)} s, "
        f"where tomotopy takes {format_seconds(tomotopy.peer_seconds)} s "
        f"and scikit-learn {format_seconds(sklearn.peer_seconds)} s, all with the same priors. "
        f"Measured on {pages.processor()}."
    )
