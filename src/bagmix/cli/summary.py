"""The table, or the JSON, that `evaluate` and `demo` print."""

import json

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from sklearn.utils import Bunch

from bagmix.cli.console import write
from bagmix.data.scores import TAG_SCORES
from bagmix.utils.printable import printable


def show(result: Bunch, as_json: bool) -> None:
    if as_json:
        write(json.dumps({name: value for name, value in result.items() if name != "predictions"}) + "\n")
        return
    n_splits, n_tested = len(result.splits), len(result.predictions["id"])
    extent = f"over {n_splits} splits" if n_splits > 1 else f"on {n_tested:,} examples"
    table = {"classes": _class_table, "number": _number_table, "tags": _tag_table}[result.target](result)
    table.title = Text(f"{printable(result.method)} {extent}")
    console = Console(color_system=None)
    with console.capture() as shown:
        console.print(table)
    write(shown.get())


def _class_table(result: Bunch) -> Table:
    table = _table("Class", "Accuracy (%)")
    for label, accuracy in result.class_accuracy.items():
        table.add_row(Text(printable(label)), _percent(accuracy, result.class_deviation[label]))
    table.add_section()
    table.add_row("Mean over classes", _percent(result.mean_class_accuracy, result.deviation))
    return table


def _number_table(result: Bunch) -> Table:
    table = _table("Score", "Value")
    deviation = "" if result.deviation is None else f" +/- {result.deviation:.3f}"
    table.add_row("R squared", "" if result.r2 is None else f"{result.r2:.3f}{deviation}")
    table.add_row("Mean absolute error", f"{result.mean_absolute_error:.4g}")
    table.add_row("That of always answering the mean", f"{result.baseline_error:.4g}")
    return table


def _tag_table(result: Bunch) -> Table:
    table = _table("Tag", *(f"{heading} (%)" for heading in TAG_SCORES.values()))
    for tag, scores in result.tag_scores.items():
        table.add_row(Text(printable(tag)), *map(_percent, scores.values()))
    table.add_section()
    table.add_row("Mean over tags", *(_percent(result[f"mean_{name}"]) for name in TAG_SCORES))
    return table


def _table(subject: str, *scores: str) -> Table:
    return Table(Column(subject, overflow="fold"), *(Column(score, justify="right") for score in scores))


def _percent(mean: float | None, deviation: float | None = None) -> str:
    if mean is None:
        return ""
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" +/- {100 * deviation:4.1f}")
