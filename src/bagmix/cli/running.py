"""The surroundings of a long command."""

from collections.abc import Iterator
from contextlib import contextmanager

from bagmix._errors import UnreadableFile
from bagmix.cli.console import progress_bars, say
from bagmix.runtime.machine import limited_threads


@contextmanager
def running(threads: int | None, skip_unreadable: bool = False) -> Iterator[list[UnreadableFile] | None]:
    """Gives the list for files that are left out, or None if they are errors."""
    skipped: list[UnreadableFile] = []
    try:
        with limited_threads(threads), progress_bars():
            yield skipped if skip_unreadable else None
    finally:
        if skipped:
            say(f"Left out {len(skipped)} unusable file{'s' * (len(skipped) > 1)}:")
            for fault in skipped:
                say(f"  {fault}")
