"""Long loops say how far they are. Nothing is shown unless a display, such as the command line's, is set."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def progress(label: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Gives a function to call with each number of steps done."""
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda steps: None)
