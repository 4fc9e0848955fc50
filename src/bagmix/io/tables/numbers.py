"""Numbers as spreadsheets spell them: with either decimal mark, marked thousands, and a sign of per cent or money."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real

# A number whose thousands are marked, for each decimal mark.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,\s'\u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.\s'\u2019]\d{3})+(,\d*)?"),
}
_TRUTH = {"true": 1.0, "false": 0.0}


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark of the first cell that is a number by one mark alone. 1,234 suits either."""
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            marks = [mark for mark in _GROUPED if not math.isnan(_parsed(cell, mark))]
            if len(marks) == 1:
                return marks[0]
    return None


def number_in(cell: object, mark: str | None) -> float:
    """NaN if there is none. With no known mark, a point is decimal, and a comma that could be either is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real | Decimal) else math.nan
    if mark is None and "," in cell and decimal_mark([cell]) is None:
        return math.nan
    value = _parsed(cell, mark or ".")
    return _parsed(cell, "." if mark == "," else ",") if math.isnan(value) else value


def is_number(cell: str) -> bool:
    return not math.isnan(number_in(cell, "."))


def _parsed(cell: str, mark: str) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-").strip("%$€£ \t\xa0\u202f")
    other = "," if mark == "." else "."
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[{other}\s'\u2019]", "", text)
    try:
        return math.nan if other in text or "_" in text else float(text.replace(mark, "."))
    except ValueError:
        return _TRUTH.get(text.lower(), math.nan)
