"""The limits and checks that all corpus formats share."""

from collections.abc import Iterator

import numpy as np

from bagmix.utils.typing import FilePath
from bagmix.utils.unpacking import check_unpacked_size

MAX_WORDS = 50_000_000
MAX_DOCUMENTS = 100_000_000
_DOCUMENT_BYTES = 250  # even an empty document gets a name, and a row in each result
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

Lines = Iterator[tuple[int, str]]


class BadLine(ValueError):
    def __init__(self, number: int, cause: str) -> None:
        super().__init__(f"line {number}: {cause}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def check_document_count(path: FilePath, n_documents: int, n_entries: int) -> None:
    """A header can declare documents that take no room in the file. This comes before any room is made for them."""
    check_unpacked_size(
        path,
        _DOCUMENT_BYTES * (n_documents - n_entries),
        f"it declares {n_documents:,} documents with {n_entries:,} entries in all, and the empty ones would take",
        "correct the number of documents, or leave out the empty ones",
    )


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
