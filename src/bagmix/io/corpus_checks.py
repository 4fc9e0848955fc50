"""The limits and checks that all corpus formats share."""

from collections.abc import Iterator

import numpy as np

MAX_WORDS = 50_000_000
MAX_DOCUMENTS = 100_000_000  # the most that a header may declare, since even an empty document takes memory
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

Lines = Iterator[tuple[int, str]]


class BadLine(ValueError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def check_count_values(counts: np.ndarray, line_numbers: np.ndarray) -> None:
    good = (counts >= 0) & (counts <= np.finfo(np.float32).max)
    if not good.all():
        count = counts[place := good.argmin()]
        cause = "negative" if count < 0 else "not a number (NaN)" if np.isnan(count) else "too large"
        raise BadLine(line_numbers[place], f"the count {count:g} is {cause}")


def check_ids(ids: np.ndarray, line_numbers: np.ndarray, kind: str, first: int, size: int, whose: str) -> None:
    good = (ids >= first) & (ids < first + size) & (ids == np.floor(ids))
    if not good.all():
        place = good.argmin()
        raise BadLine(
            line_numbers[place],
            f"the {kind} id {ids[place]:.15g} is not among {whose} {size} {kind}s, numbered from {first}",
        )
