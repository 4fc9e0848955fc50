"""Figures 3, 4 and 6 of the css-LDA paper, on the first split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.accuracy.record import Results
from bench.accuracy.trials import CODEBOOK_SIZES, TOPIC_COUNTS, Trial

_COLOURS = {
    "flat": "black",
    "clda": "C0",
    "slda": "C1",
    "ts-lda": "C2",
    "ts-clda": "C4",
    "ts-slda": "C5",
    "css-lda": "C3",
}
_DASHES = dict(zip(TOPIC_COUNTS, (":", "--", "-"), strict=True))
_HAVE_TOPIC_COUNTS = ("clda", "slda", "css-lda")


def draw_figures(results: Results, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    _against_topics(results).savefig(folder / "topics.png", dpi=100)
    _against_words(results, ["N13"], ("flat", "ts-slda", "ts-clda", "ts-lda", "slda", "clda")).savefig(
        folder / "words-shared-topics.png", dpi=100
    )
    _against_words(results, ["N13", "N8"], ("css-lda", "flat", "ts-slda")).savefig(
        folder / "words-css-lda.png", dpi=100
    )


def _against_topics(results: Results) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    ax = figure.subplots()
    for method in ("slda", "clda"):
        for suffix, source, style in (("", "with", "o-"), ("-unsupervised", "without", "x--")):
            values = [results[Trial("N13", "sift", 0, method + suffix, n_topics=count)] for count in TOPIC_COUNTS]
            ax.plot(TOPIC_COUNTS, values, style, color=_COLOURS[method], label=f"{method}, {source} labels")
    _label(ax, "N13", "Topics", TOPIC_COUNTS)
    figure.legend(loc="outside right upper")
    return figure


def _against_words(results: Results, data_sets: Sequence[str], methods: Sequence[str]) -> Figure:
    figure = Figure((4 + 3 * len(data_sets), 4), layout="constrained")
    for ax, data_set in zip(figure.subplots(1, len(data_sets), squeeze=False)[0], data_sets, strict=True):
        for method in methods:
            for count in TOPIC_COUNTS if method in _HAVE_TOPIC_COUNTS else (None,):
                values = [results[Trial(data_set, "sift", 0, method, size, count)] for size in CODEBOOK_SIZES]
                style, label = (_DASHES[count], f"{method}, {count} topics") if count else ("-", method)
                ax.plot(CODEBOOK_SIZES, values, style, marker="o", markersize=3, color=_COLOURS[method], label=label)
        _label(ax, data_set, "Words", CODEBOOK_SIZES)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right upper")
    return figure


def _label(ax: Any, title: str, quantity: str, ticks: Sequence[int]) -> None:
    ax.set(title=title, xlabel=quantity, ylabel="Accuracy (%)", xscale="log")
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()
    ax.grid(alpha=0.3)
