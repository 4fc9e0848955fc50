"""The papers' tables, with our figures beside theirs."""

from collections.abc import Mapping, Sequence

import numpy as np

from bench.accuracy import published
from bench.accuracy.record import Results
from bench.accuracy.trials import SEEDS, Trial
from bench.pages import table

# Each column's data set and features.
COLUMNS = {
    "N15": ("N15", "sift"),
    "N15 plain": ("N15", "sift-plain"),
    "N13": ("N13", "sift"),
    "N8": ("N8", "sift"),
    "C50": ("C50", "dct"),
}


def by_split(results: Results, column: str, method: str) -> np.ndarray:
    trials = (Trial(*COLUMNS[column], seed, method) for seed in SEEDS)
    return np.array([results[trial] for trial in trials if trial in results])


def mean_and_deviation(values: np.ndarray, form: str = ".1f") -> str:
    deviation = f" ± {values.std(ddof=1):{form.lstrip('+')}}" if values.size > 1 else ""
    return f"{values.mean():{form}}{deviation}"


def topic_table(results: Results) -> str:
    return _beside(results, published.TOPIC_SETS, published.TOPIC_MODELS)


def mixture_table(results: Results) -> str:
    return _beside(results, published.MIXTURE_SETS, published.MIXTURE_MODELS)


def divergence_line(results: Results) -> str:
    ours = mean_and_deviation(by_split(results, "N13", "mean-topic-divergence"), ".3f")
    return f"Over N13's classes and splits it is {ours} nats, and {published.MEAN_TOPIC_DIVERGENCE} in the paper."


def _beside(results: Results, data_sets: Sequence[str], theirs: Mapping[str, Sequence[str]]) -> str:
    columns = [column for column, (data_set, _) in COLUMNS.items() if data_set in data_sets]

    def cell(method: str, column: str) -> str:
        ours = mean_and_deviation(by_split(results, column, method)) if column in COLUMNS else "not measured"
        paper = dict(zip(data_sets, theirs[method], strict=True)).get(column)
        return f"{ours} *({paper})*" if paper else ours

    rows = ([f"`{method}`", *(cell(method, column) for column in [*columns, "S8"])] for method in theirs)
    return table(["Method", *columns, "S8"], rows)
