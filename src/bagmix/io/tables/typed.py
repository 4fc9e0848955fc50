"""Formats whose cells have types: JSON Lines, Parquet and workbooks."""

import json
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from bagmix.io.text import numbered_lines
from bagmix.utils.errors import UnreadableFile, import_extra, one_line
from bagmix.utils.unpacking import check_unpacked_size, open_unpacked

_CELL_BYTES = 8
_REMEDY = "if that is meant, save it as CSV"


@dataclass
class Grid:
    """Rows that are in memory."""

    cells: list[np.ndarray]  # of each column
    lines: Sequence[int]

    def columns(self, texts: Collection[int], mark: str | None) -> list[np.ndarray]:
        return list(self.cells)

    def line_of(self, row: int) -> int:
        return self.lines[row]


def json_lines(path: Path, encoding: str) -> tuple[list[str], Grid]:
    import pandas as pd

    rows = {}
    for number, line in numbered_lines(path, encoding):
        try:
            if line:
                rows[number] = {**json.loads(line)}
        except (ValueError, TypeError, RecursionError):
            raise UnreadableFile(path, f"line {number} is not one JSON object; save it as JSON Lines or CSV") from None
    check_unpacked_size(path, _CELL_BYTES * len(rows) * len(set().union(*rows.values())), "its cells take", _REMEDY)
    frame = pd.DataFrame(list(rows.values()), dtype=object)
    return list(frame.columns), Grid([np.asarray(column) for _, column in frame.items()], list(rows))


def parquet(path: Path, encoding: str) -> tuple[list[str], Grid]:
    """A column of vectors of one length becomes a column for each of their places."""
    reader = import_extra("pyarrow.parquet", "tables")
    with _opened(path, "Parquet") as file:
        source = reader.ParquetFile(file)
        groups = [source.metadata.row_group(number) for number in range(source.num_row_groups)]
        n_cells = sum(group.column(place).num_values for group in groups for place in range(group.num_columns))
        n_bytes = max(_CELL_BYTES * n_cells, sum(group.total_byte_size for group in groups))
        check_unpacked_size(path, n_bytes, "it unpacks to", _REMEDY)
        words = [each.path for each in source.schema if each.physical_type == "BYTE_ARRAY"]
        table = reader.ParquetFile(file, read_dictionary=words).read()  # so that a repeated text is held once
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    header, cells = [], []
    for name, column in frame.items():
        values = np.asarray(column.astype(str) if column.dtype.kind in "Mm" else column)
        if len(values) and all(isinstance(each, np.ndarray) and each.shape == values[0].shape for each in values):
            header += [f"{name}_{place}" for place in range(len(values[0]))]
            cells += list(np.stack(list(values), axis=1))
        else:
            header.append(name)
            cells.append(values)
    return header, Grid(cells, range(1, len(frame) + 1))


def sheet(path: Path) -> np.ndarray:
    """The cells of a workbook's first sheet that has any."""
    calamine = import_extra("python_calamine", "tables")
    with _opened(path, "a workbook") as file:
        if zipfile.is_zipfile(file):
            n_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            check_unpacked_size(path, n_bytes, "it unpacks to", _REMEDY)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                return np.array(rows, object)
    raise UnreadableFile(path, "this table has no rows")


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    with open_unpacked(path) as file:
        try:
            yield file
        except (UnreadableFile, MemoryError):
            raise
        except Exception as fault:  # each library has its own kinds of error
            raise UnreadableFile(path, f"cannot be read as {kind}: {one_line(fault)}") from None
