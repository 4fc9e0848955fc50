"""The page that reports an evaluation."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bagmix.data.outcome import Outcome
from bagmix.data.slicing import Items
from bagmix.plots.axes import offscreen_axes
from bagmix.plots.pages import drawing, example_card, write_page
from bagmix.plots.results import accuracy_size, confusion_size, plot_class_accuracy, plot_confusion

_ILLUSTRATED_MISTAKES = 120  # the others are listed, so that the page stays small


def write_report(
    path: Path, summary: Mapping[str, object], outcomes: Sequence[Outcome], items: Items, names: list[str]
) -> None:
    tested, truth, predicted, confidence = (
        np.concatenate([getattr(outcome, field) for outcome in outcomes])
        for field in ("tested", "truth", "predicted", "confidence")
    )
    mistakes: dict[int, dict[str, object]] = {}
    for place in np.argsort(-np.nan_to_num(confidence), kind="stable"):
        if truth[place] != predicted[place] and tested[place] not in mistakes:
            found = {"truth": truth[place], "predicted": predicted[place], "confidence": confidence[place]}
            is_illustrated = len(mistakes) < _ILLUSTRATED_MISTAKES
            mistakes[tested[place]] = {
                **example_card(items if is_illustrated else None, names, tested[place], 180),
                **found,
            }
    n_classes = len(np.union1d(truth, predicted))
    write_page(
        path,
        "report.html",
        summary=summary,
        n_tested=len(truth),
        n_wrong=int((truth != predicted).sum()),
        confusion=drawing(plot_confusion(truth, predicted, offscreen_axes(confusion_size(n_classes)))),
        accuracy=drawing(plot_class_accuracy(truth, predicted, offscreen_axes(accuracy_size(n_classes)))),
        mistakes=list(mistakes.values()),
        n_illustrated=_ILLUSTRATED_MISTAKES,
    )
