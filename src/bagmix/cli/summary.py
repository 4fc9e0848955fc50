"""The table, or the JSON, that `evaluate` and `demo` print."""

import json

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from sklearn.utils import Bunch

from bagmix.cli.console import write
from bagmix.utils.printable import printable


def show(result: Bunch, as_json: bool) -> None:
    if as_json:
        write(json.dumps({name: value for name, value in result.items() if name != "predictions"}) + "\n")
        return
    n_splits, n_tested = len(result.splits), len(result.predictions["id"])
    extent = f"over {n_splits} splits" if n_splits > 1 else f"on {n_tested:,} examples"
    columns = Column("Class", overflow="fold"), Column("Accuracy (%)", justify="right")
    table = Table(*columns, title=f"{result.method} {extent}")
    for label, accuracy in result.class_accuracy.items():
        table.add_row(Text(printable(label)), _percent(accuracy, result.class_deviation[label]))
    table.add_section()
    table.add_row("Mean over classes", _percent(result.mean_class_accuracy, result.deviation))
    console = Console(color_system=None)
    with console.capture() as shown:
        console.print(table)
    write(shown.get())


def _percent(mean: float, deviation: float | None) -> str:
    return f"{100 * mean:.1f}" + ("" if deviation is None else f" +/- {100 * deviation:4.1f}")
