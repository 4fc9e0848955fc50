"""Reproduce both papers, and write the tables and figures of docs/accuracy.md: python -m bench.accuracy

A stopped run goes on where it was. Delete build/accuracy to start again.
"""

import argparse
import warnings

from sklearn.exceptions import ConvergenceWarning

from bench.accuracy import claims, tables
from bench.accuracy.figures import draw_figures
from bench.accuracy.record import run_missing
from bench.accuracy.trials import all_trials
from bench.datasets import ROOT
from bench.pages import DOCS, rewrite

PARTS = {
    "topic models": tables.topic_table,
    "mixtures": tables.mixture_table,
    "divergence": tables.divergence_line,
    "claims": claims.claims_table,
    "supervision": claims.supervision_table,
}


def main() -> None:
    argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__).parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = run_missing(all_trials(), ROOT / "build" / "accuracy" / "results.jsonl")
    for part, text in PARTS.items():
        rewrite(DOCS / "accuracy.md", part, text(results))
    draw_figures(results, DOCS / "figures")


if __name__ == "__main__":
    main()
