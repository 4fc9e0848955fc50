"""Numbers as spreadsheets spell them, with either decimal mark, and perhaps with their thousands marked."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from bagmix.utils.typing import Floats

# A number whose thousands are marked, for each decimal mark.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,\s']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.\s']\d{3})+(,\d*)?"),
}
_TRUTH = {"true": 1.0, "false": 0.0}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cells need, if no others need the other. 1,234 suits either."""
    needed = set()
    for cell in cells:
        if len(marks := [mark for mark in _GROUPED if not math.isnan(_number(cell, mark))]) == 1:
            needed.add(marks[0])
    return needed.pop() if len(needed) == 1 else None


def numbers_in(cells: Sequence[str], mark: str | None) -> Floats:
    """NaN for a cell that is no number. With no known mark, a point is decimal, and a comma only if it must be."""
    if mark != ",":
        with suppress(ValueError):
            return np.array(cells, np.float64)
    if mark is not None:
        return np.array([_number(cell, mark) for cell in cells])
    point, comma = numbers_in(cells, "."), numbers_in(cells, ",")
    is_doubtful = np.array(["," in cell for cell in cells]) & np.isfinite(point + comma)
    return np.where(is_doubtful, np.nan, np.where(np.isnan(point), comma, point))


def is_number(cell: str) -> bool:
    return any(not math.isnan(_number(cell, mark)) for mark in _GROUPED)


def _number(cell: str, mark: str) -> float:
    text, other = cell.replace("\N{MINUS SIGN}", "-"), ".,".replace(mark, "")
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[{other}\s']", "", text)
    try:
        return math.nan if other in text or "_" in text else float(text.replace(mark, "."))
    except ValueError:
        return _TRUTH.get(text.lower(), math.nan)
