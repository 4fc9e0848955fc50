"""The page that reports an evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bagmix.data.outcome import Outcome
from bagmix.data.scores import TAG_SCORES
from bagmix.data.slicing import Items
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.pages import drawing, example_card, write_page
from bagmix.plots.results import accuracy_size, confusion_size, draw_estimates, plot_class_accuracy, plot_confusion

_ILLUSTRATED_MISTAKES = 120  # the others are listed, so that the page stays small
_WORST_ERRORS = 24

Findings = tuple[dict[int, dict[str, object]], dict[str, object]]  # the mistakes by row, worst first; and the rest


def write_report(
    path: Path, summary: Mapping[str, Any], outcomes: Sequence[Outcome], items: Items, names: list[str]
) -> None:
    columns = ("tested", "truth", "predicted", "confidence")
    pooled = Outcome(*(np.concatenate([getattr(outcome, column) for outcome in outcomes]) for column in columns))
    if summary["target"] == "tags":
        wrong, parts = _of_tags(pooled, np.array(list(summary["tag_scores"])))
    else:
        wrong, parts = _of_number(pooled) if summary["target"] == "number" else _of_classes(pooled)
    mistakes: dict[int, dict[str, object]] = {}
    for row, found in wrong.items():
        if (place := pooled.tested[row]) not in mistakes:
            is_illustrated = len(mistakes) < _ILLUSTRATED_MISTAKES
            mistakes[place] = example_card(items if is_illustrated else None, names, place, 180) | found
    write_page(
        path,
        "report.html",
        summary=summary,
        n_tested=len(pooled.tested),
        n_wrong=len(wrong),
        mistakes=list(mistakes.values()),
        n_illustrated=_ILLUSTRATED_MISTAKES,
        **parts,
    )


def _of_classes(pooled: Outcome) -> Findings:
    truth, predicted, confidence = pooled.truth, pooled.predicted, pooled.confidence
    wrong = {
        row: {"truth": truth[row], "predicted": predicted[row], "confidence": confidence[row]}
        for row in np.argsort(-np.nan_to_num(confidence), kind="stable").tolist()
        if truth[row] != predicted[row]
    }
    n_classes = len(np.union1d(truth, predicted))
    return wrong, {
        "confusion": drawing(plot_confusion(truth, predicted, offscreen_axes(confusion_size(n_classes)))),
        "accuracy": drawing(plot_class_accuracy(truth, predicted, offscreen_axes(accuracy_size(n_classes)))),
    }


def _of_number(pooled: Outcome) -> Findings:
    truth, predicted = pooled.truth, pooled.predicted
    wrong: dict[int, dict[str, object]] = {
        row: {"truth": f"{truth[row]:.5g}", "predicted": f"{predicted[row]:.5g}", "confidence": np.nan}
        for row in np.argsort(-np.abs(truth - predicted), kind="stable")[:_WORST_ERRORS].tolist()
    }
    return wrong, {"estimates": drawing(draw_estimates(truth, predicted, offscreen_axes((5.5, 5.5))))}


def _of_tags(pooled: Outcome, tags: np.ndarray) -> Findings:
    def listed(indicators: np.ndarray) -> str:
        return "; ".join(tags[indicators > 0]) or "no tag"

    n_errors = (pooled.truth != pooled.predicted).sum(axis=1)
    wrong: dict[int, dict[str, object]] = {
        row: {"truth": listed(pooled.truth[row]), "predicted": listed(pooled.predicted[row]), "confidence": np.nan}
        for row in np.argsort(-n_errors, kind="stable")[: np.count_nonzero(n_errors)].tolist()
    }
    return wrong, {"headings": TAG_SCORES, "counts": pooled.truth.sum(axis=0).tolist()}
