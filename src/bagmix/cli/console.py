"""Results on standard output; messages and progress bars on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bagmix.runtime.progress import Advance, shown_on


def write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as fault:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail again as it exits
        raise OSError(fault.errno, fault.strerror, "standard output") from None


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:

        @contextmanager
        def bar(label: str, total: int | None) -> Iterator[Advance]:
            task = bars.add_task(label, total=total)
            try:
                yield lambda steps: bars.advance(task, steps)
            finally:
                bars.remove_task(task)

        with shown_on(bar):
            yield
