"""The table, or the JSON, that `evaluate` and `demo` print."""

import json
from typing import TypedDict

import numpy as np
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bagmix.cli.console import write
from bagmix.data.outcome import Outcome
from bagmix.utils.printable import printable


class Summary(TypedDict):
    method: str
    mean_class_accuracy: float
    deviation: float | None
    splits: list[float]
    accuracy: float
    calibration_error: float | None
    class_accuracy: dict[str, float]
    class_deviation: dict[str, float | None]


def summarise(method: str, outcomes: list[Outcome]) -> Summary:
    by_split = [outcome.mean_class_accuracy() for outcome in outcomes]
    by_class: dict[str, list[float]] = {}
    for outcome in outcomes:
        for label, accuracy in outcome.class_accuracy().items():
            by_class.setdefault(str(label), []).append(accuracy)
    miscalibration = float(np.mean([outcome.calibration_error() for outcome in outcomes]))
    return {
        "method": method,
        "mean_class_accuracy": float(np.mean(by_split)),
        "deviation": _deviation(by_split),
        "splits": by_split,
        "accuracy": float(np.mean([np.mean(outcome.predicted == outcome.truth) for outcome in outcomes])),
        "calibration_error": None if np.isnan(miscalibration) else miscalibration,
        "class_accuracy": {label: float(np.mean(values)) for label, values in by_class.items()},
        "class_deviation": {label: _deviation(values) for label, values in by_class.items()},
    }


def show(method: str, outcomes: list[Outcome], as_json: bool) -> None:
    summary = summarise(method, outcomes)
    if as_json:
        write(json.dumps(summary) + "\n")
        return
    splits = f"over {len(outcomes)} splits" if len(outcomes) > 1 else f"on {len(outcomes[0].truth):,} examples"
    table = Table(Column("Class", overflow="fold"), Column("Accuracy (%)", justify="right"), title=f"{method} {splits}")
    for label, accuracy in summary["class_accuracy"].items():
        table.add_row(Text(printable(label)), _percent(accuracy, summary["class_deviation"][label]))
    table.add_section()
    table.add_row("Mean over classes", _percent(summary["mean_class_accuracy"], summary["deviation"]))
    console = Console(color_system=None)
    with console.capture() as shown:
        console.print(table)
    write(shown.get())


def _deviation(values: list[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def _percent(mean: float, deviation: float | None) -> str:
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" +/- {100 * deviation:4.1f}")
