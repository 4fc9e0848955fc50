"""Commands whose time and memory a benchmark measures."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

LONGEST_SECONDS = 3600


@contextmanager
def time_limited(command: list[Any], **options: Any) -> Iterator[subprocess.Popen]:
    """A process that is killed if it hangs. The waits that report its memory take no timeout of their own."""
    with subprocess.Popen(command, **options) as process:
        timer = threading.Timer(LONGEST_SECONDS, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
