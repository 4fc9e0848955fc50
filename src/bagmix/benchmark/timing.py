"""The clock of every benchmark."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

REST_SECONDS = 0.15


class Timed(NamedTuple):
    seconds: float
    result: Any


def once(work: Callable[[], Any]) -> Timed:
    time.sleep(REST_SECONDS)  # for the last library's threads to stop spinning
    start = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - start, result)
