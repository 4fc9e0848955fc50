"""Progress bars for long loops, shown on standard error where `config_context` or `verbose` asks for them."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Protocol

from bagmix.runtime.config import config_context, current_config

if TYPE_CHECKING:
    from rich.progress import Progress

_lock = threading.Lock()
_open_bars: "list[Progress]" = []  # a terminal has room for only one display, which all threads share


class Advance(Protocol):
    def __call__(self, steps: int, /, score: float | None = None) -> None: ...


def shown_if(verbose: object) -> AbstractContextManager[None]:
    return config_context(progress=True if verbose else None)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Advance]:
    """Gives a function to call with the steps done, and a fit's current score. Only an outermost bar stays."""
    if not current_config().progress:
        yield lambda steps, score=None: None
        return
    with _lock:
        _open_bars.append(display := _open_bars[0] if _open_bars else _started_display())
        task = display.add_task(label, total=total, score="")
    try:
        yield lambda steps, score=None: display.update(
            task, advance=steps, score="" if score is None else f"score {score:.6g}"
        )
    finally:
        with _lock:
            _open_bars.pop()
            if _open_bars:
                display.remove_task(task)
            else:
                display.update(task, total=display.tasks[0].completed if total is None else total)
                display.stop()


def _started_display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.fields[score]}")
    display = Progress(*columns, console=Console(stderr=True), redirect_stdout=sys.stdout.isatty())
    display.start()
    return display
