"""The rows of a table that cannot be used."""

from collections.abc import Callable

import numpy as np

from bagmix.io.tables import Table
from bagmix.io.tables.numbers import is_number


class RowFaults:
    """Collects them, so that the earliest is the one that is named."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._is_faulty = np.zeros(len(table), bool)
        self._first, self._cause = len(table), ""

    def add(self, is_faulty: np.ndarray, cause: str | Callable[[int], str]) -> None:
        self._is_faulty |= is_faulty
        if is_faulty.any() and (row := int(is_faulty.argmax())) < self._first:
            self._first, self._cause = row, cause if isinstance(cause, str) else cause(row)

    def add_gaps(self, place: int, values: np.ndarray) -> None:
        def cause(row: int) -> str:
            cell, column = self._table.texts(place)[row], f"the column {self._table.headings[place] or place!r}"
            if "," in cell and is_number(cell):
                return f"the comma in {cell!r} could mark decimals or thousands; save it without"
            return f"{column} has {cell[:40]!r}, which is no finite number" if cell else f"{column} is empty"

        self.add(~np.isfinite(values), cause)

    def usable_rows(self, may_skip: bool, remarks: list[str]) -> np.ndarray:
        if self._cause:
            cells = self._table.row(self._first)
            shown = [cell[:20] for cell in cells[:6]] + ["..."] * (len(cells) > 6)
            fault = self._table.fault(self._first, f"{self._cause}. The row is {shown}")
            if not may_skip or self._is_faulty.all():
                remedy = "; mend or delete it" + ", or leave such rows out by `skip_unreadable=True`" * (not may_skip)
                raise type(fault)(fault.path, fault.cause + remedy)
            remarks.append(f"Left out {self._is_faulty.sum():,} of {len(self._table):,} rows, such as {fault}")
        return ~self._is_faulty
