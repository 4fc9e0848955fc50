"""Label files: those that list a folder's files, and those that go with a corpus or a table."""

import errno
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from bagmix.data.schema import Content
from bagmix.datasets.columns import in_one_spelling, keys_in, likely_groups, usually_headed
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.reading import Reading
from bagmix.datasets.rows import RowFaults
from bagmix.io.tables import Table, open_table
from bagmix.io.tables.delimited import Delimited
from bagmix.io.tables.numbers import is_number
from bagmix.io.tables.table import has_heading, is_place
from bagmix.io.tables.typed import Grid
from bagmix.io.text import numbered_lines, read_lines
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.unpacking import DECOMPRESSORS

# A path ends at its extension if words follow, and otherwise at the last space. Both can thus hold spaces.
_PATH_AND_LABEL = re.compile(r"(.+?\.[a-z]\w{1,4}(?=\s\D+$)|.*\S)\s+(.+)", re.IGNORECASE)
_KEY_AND_LABEL = re.compile(r"(\S+)\s+(.+)")
_GUARD = re.compile(r"^'(?=[=+\-@])")  # what `csv_row` puts before a formula
_COMPANIONS = (".txt", ".json", ".xml", ".csv", ".yaml", ".xmp")  # of a picture or a bag that has the same name


def open_label_file(reading: Reading, needs_key: bool = False) -> Table:
    def has(row: list[str], kind: str, name: str | None) -> bool:
        if name is not None and not is_place(name) and has_heading(row, name):
            return True
        return bool(usually_headed(kind, row))

    def is_header(row: list[str]) -> bool:
        has_key = has(row, "path", reading.id_column)
        return has(row, "label", reading.label_column) and (has_key or not (needs_key or any(map(is_number, row))))

    assert reading.labels is not None
    table = open_table(reading.labels, reading.encoding, is_header)
    places = usually_headed("label", table.headings)
    if table.width == 1 or not places or reading.label_column or usually_headed("path", table.headings):
        return table
    # A class can be called "target". Then other rows have it too, or a whole row comes before it.
    plain, cell = open_table(reading.labels, reading.encoding), table.headings[places[0]]
    others = [row for row in plain.head if row != table.headings and len(row) == table.width]
    is_class = others and (others[0] is plain.head[0] or any(row[places[0]] == cell for row in others))
    return plain if is_class and not plain.has_header and plain.width == table.width else table


def listed_files(root: Path, found: list[Path], reading: Reading) -> Dataset:
    """Paths are absolute, or start from `root`, or else all start from the table's folder. Suffixes may be left out."""
    if not root.is_dir():
        code = errno.ENOTDIR if root.exists() else errno.ENOENT
        raise OSError(code, os.strerror(code), os.fspath(root))
    table = _read(open_label_file(reading, needs_key=True), _PATH_AND_LABEL, reading)
    key, label = _place(table, "path", reading.id_column), _place(table, "label", reading.label_column)
    if table.width == 2:
        key = (0 if label is None else 1 - label) if key is None else key
        label = 1 - key if label is None else label
    if key is None or label is None:
        remedy = "or `id_column` and `label_column`, or else just those two columns in every row"
        raise UnreadableFile(table.path, f"needs a header with the columns path and label, {remedy}")
    labelled = _Labelled(table, key, label, reading)
    files = _files(labelled, root, found)
    folder_of = cache(Path.resolve)
    rows = labelled.first_rows([folder_of(file.parent) / file.name for file in files])
    paths = [files[row] for row in rows]
    return Dataset(paths, paths, labelled.labels[rows], labelled.groups(rows, {}), _remarks=labelled.remarks)


def with_label_file(dataset: Dataset, reading: Reading) -> Dataset:
    """Joins by key if the file has keys. Otherwise its rows are in the examples' order."""
    # svmlight's format forces a label on every line, so a corpus's own are overruled.
    if dataset.labels is not None and dataset.schema.content is not Content.COUNTS:
        raise ValueError(f"there are labels both in the table and in {reading.labels}; give `label_column` or `labels`")
    table, key, label = _columns_for(dataset, reading)
    if dataset.groups is not None and not table.headed(reading.group_column or "\0"):
        reading = replace(reading, group_column=None)
    labelled = _Labelled(table, key, label, reading)
    rows = _joined(labelled, dataset, reading.skip_unreadable)
    groups = labelled.groups(rows, dataset._spare) if dataset.groups is None else dataset.groups
    return replace(dataset, labels=labelled.labels[rows], groups=groups, _remarks=dataset._remarks + labelled.remarks)


class _Labelled:
    """The usable rows of a label file."""

    def __init__(self, table: Table, key: int | None, label: int, reading: Reading) -> None:
        self.table, self.remarks = table, list[str]()
        if not len(table):
            raise UnreadableFile(table.path, "lists no files or documents")
        ignored = {place for name in reading.ignore for place in table.headed(name)}
        self._spare = sorted(set(range(table.width)) - ignored - {key, label})
        self._group = _place(table, "group", reading.group_column, self._spare)
        if not table.has_header and table.width == 3 and self._group is None and self._spare:
            self._group = self._spare[0]
        faults = RowFaults(table)
        for kind, place in ("path", key), ("label", label), ("group", self._group):
            if place is not None:
                faults.add(table.is_blank(place) & (not reading.may_be_blank(kind)), f"has no {kind}")
                is_broken = np.array(["\n" in cell for cell in table.texts(place)])
                faults.add(is_broken, f"the {kind} runs over several lines, as if a quotation mark were missing")
        table.keep(faults.usable_rows(reading.skip_unreadable and key is not None, self.remarks))
        self.keys = None if key is None else _unguarded(keys_in(table, key))
        self.labels = np.array(_unguarded(keys_in(table, label)))

    def first_rows(self, examples: Sequence[object]) -> list[int]:
        """A repeated row counts once."""
        columns = {"labels": self.labels}
        if self._group is not None:
            columns["groups"] = in_one_spelling(keys_in(self.table, self._group))
        first_of: dict[object, int] = {}
        for row, example in enumerate(examples):
            first = first_of.setdefault(example, row)
            for kind, values in columns.items():
                if values[row] != values[first]:
                    both = f"{str(values[row])!r} here and {str(values[first])!r} on line {self.table.line_of(first)}"
                    raise self.table.fault(row, f"{(self.keys or [])[row]!r} has two {kind}, {both}")
        return list(first_of.values())

    def groups(self, rows: list[int], of_data: dict[str, np.ndarray]) -> np.ndarray | None:
        """From a column of this file, or one of the examples' own table."""
        places = self._spare if self._group is None else [self._group]
        columns = of_data | {self.table.name(place): keys_in(self.table, place)[rows] for place in places}
        spare = {name: values for name, values in columns.items() if name != "confidence"}  # from predict
        name = likely_groups(spare, self.labels[rows]) if self._group is None else self.table.name(self._group)
        if name is None:
            return None
        self.remarks.append(f"Groups are in the column {name}")
        return in_one_spelling(columns[name])


def _unguarded(cells: np.ndarray) -> list[str]:
    return [_GUARD.sub("", cell) for cell in cells]


def _is_spaced(table: Table) -> bool:
    """Whether it is lines of text, with at most spaces between cells."""
    return isinstance(table.source, Delimited) and (table.width == 1 or table.source.delimiter == " ")


def _filled_lines(table: Table, reading: Reading) -> dict[int, str]:
    return {number: text.lstrip() for number, text in numbered_lines(table.path, reading.encoding) if text}


def _read(table: Table, pair: re.Pattern[str], reading: Reading) -> Table:
    """Lines of a key, a space and a label need no quotation marks, though either may hold spaces."""
    if _is_spaced(table):
        first = table.source.line_of(0)
        lines = {number: text for number, text in _filled_lines(table, reading).items() if number >= first}
        pairs = [match.groups() for text in lines.values() if '"' not in text and (match := pair.fullmatch(text))]
        if pairs and len(pairs) == len(lines) and (table.width == 2 or not table.has_header):
            grid = Grid(list(np.array(pairs, object).T), list(lines))
            table = Table(table.path, table.headings if table.has_header else None, 2, grid)
    return _whole(table)


def _whole(table: Table) -> Table:
    table.read(range(table.width))
    table.keep(~table.blank_rows() | (table.width == 1))
    return table


def _place(table: Table, kind: str, name: str | None, among: Sequence[int] | None = None) -> int | None:
    if name is not None:
        return table.place(name)
    among = range(table.width) if among is None else among
    places = [among[at] for at in usually_headed(kind, [table.headings[place] for place in among])]
    if len(places) > 1:
        rivals = " and ".join(repr(table.headings[place]) for place in places)
        raise UnreadableFile(
            table.path, f"{rivals} could each be the {kind}; give `{kind.replace('path', 'id')}_column`"
        )
    return places[0] if places else None


def _columns_for(dataset: Dataset, reading: Reading) -> tuple[Table, int | None, int]:
    """The table, and its columns of keys and labels. Plain lines, which may hold commas, become a table of one."""
    table = open_label_file(reading)
    known = set(dataset.ids).union(dataset._names)
    is_spaced = _is_spaced(table)
    # With no line to spare for a header, "target" is a class.
    if table.has_header and is_spaced and len(_filled_lines(table, reading)) == len(dataset):
        return _plain_lines(table.path, reading), None, 0
    label = _place(table, "label", reading.label_column)
    if label is not None:
        table = _read(table, _KEY_AND_LABEL, reading) if table.width > 1 else _whole(table)
        layout = dataset.schema.table
        names = [reading.id_column, layout and layout.id_column, layout and layout.key_column]
        named = [table.headed(name) for name in names if name and not is_place(name)]
        if reading.id_column is not None and is_place(reading.id_column):
            named.append([table.place(reading.id_column)])
        others = [place for place in range(table.width) if place != label]
        usual = [others[at] for at in usually_headed("path", [table.headings[place] for place in others])]
        whole = [place for place in others if _are_keys(keys_in(table, place), dataset)]
        unheaded = [place for place in others[:1] if place == 0 and not table.headings[0]]
        whole.sort(key=lambda place: (place not in usual, place in unheaded))
        by_name = [place for place in whole if not _is_numbered(dataset)]
        # Misspelt keys must be refused, and not passed over for the rows' order.
        groups = [*usually_headed("group", table.headings), *table.headed(reading.group_column or "\0")]
        spare = [place for place in others if place not in groups and table.headings[place] not in reading.ignore]
        distinct = [place for place in spare if not _is_numbered(dataset) and _are_distinct(keys_in(table, place))]
        return table, next(iter([*chain(*named), *by_name, *usual, *whole, *unheaded, *distinct]), None), label
    is_text = isinstance(table.source, Delimited)
    is_ragged = is_text and not is_spaced and len(set(map(len, table.head))) > 1
    if is_ragged and known.isdisjoint(row[0] for row in table.head):
        return _plain_lines(table.path, reading), None, 0
    if table.width == 1 and is_spaced and not all(" " in row[0] for row in table.head):
        return _plain_lines(table.path, reading), None, 0
    table = _read(table, _KEY_AND_LABEL, reading)
    if table.width == 1 or not len(table):
        return table, None, 0
    keys, labels = keys_in(table, 0), keys_in(table, 1)
    are_ids = _are_distinct(keys) and (not is_spaced or len(set(labels)) < len(labels))  # not "1 star"
    are_known = not _is_numbered(dataset) and not known.isdisjoint(keys)
    are_ids = are_ids and (len(keys) > 3 or all(re.search(r"\d", key) for key in keys))
    if is_text and not (are_known or are_ids):
        return _plain_lines(table.path, reading), None, 0
    if table.width > 2 + (not table.has_header):
        raise UnreadableFile(table.path, "name the column of the labels label, or give `label_column`")
    if are_known and keys[0] not in known and len(keys) == len(dataset) + 1:  # a header of unusual words
        table.keep(np.arange(len(table)) > 0)
    return table, 0, 1


def _plain_lines(path: Path, reading: Reading) -> Table:
    lines = [re.sub(r'^"([^"]*)"$', r"\1", line) for line in read_lines(path, reading.encoding)]
    return _whole(Table(path, None, 1, Grid([np.array(lines, object)], range(1, len(lines) + 1))))


def _is_numbered(dataset: Dataset) -> bool:
    """Whether the examples have no names of their own."""
    layout = dataset.schema.table
    return dataset.schema.content is not Content.BAGS and (layout is None or layout.id_column is None)


def _are_distinct(keys: np.ndarray) -> bool:
    return len(set(keys)) == len(keys)


def _are_keys(keys: np.ndarray, dataset: Dataset) -> bool:
    from_zero = _is_numbered(dataset) and set(keys) == set(map(str, range(len(dataset))))
    return from_zero or set(keys) >= set(dataset.ids)


def _joined(labelled: _Labelled, dataset: Dataset, may_skip: bool) -> list[int]:
    """Each example's row."""
    table, keys = labelled.table, labelled.keys
    if keys is not None:
        ids = dataset.ids
        if not set(keys).isdisjoint(names := [_in_nfc(name) for name in dataset._names]):
            ids = names
        elif set(keys).isdisjoint(ids):  # predict names an example FILE:ID, and the file may have moved
            keys = [re.sub(r"^.*\.\w+:", "", key) for key in keys]
        if _is_numbered(dataset) and "0" in keys and all(map(str.isdecimal, keys)):
            keys = [str(int(key) + 1) for key in keys]
        elif _is_numbered(dataset):
            keys = [key.lstrip("0") for key in keys]
        row_of = {keys[row]: row for row in labelled.first_rows(keys)}
        lacking, unknown = [each for each in ids if each not in row_of], row_of.keys() - set(ids)
        if not lacking and (may_skip or not unknown):
            return [row_of[each] for each in ids]
        numbers = [int(key) for key in keys if key.isdecimal()]
        # A corpus's documents have no names that a key could match.
        is_in_order = (
            dataset.schema.content is not Content.TEXTS and _is_numbered(dataset) and numbers == sorted(numbers)
        )
        if not is_in_order:
            cause = f"it has no label for {lacking[0]!r}" if lacking else "it has more rows than there are examples"
            if unknown:
                row = min(map(row_of.__getitem__, unknown))
                cause += f", and {(labelled.keys or [])[row]!r} on line {table.line_of(row)} is no example's id"
            raise UnreadableFile(table.path, f"{cause}; mend the ids, or name their column by `id_column`")
    if len(table) != len(dataset):
        hint = "; if line 1 is a header, name the labels' column label" * (len(table) == len(dataset) + 1)
        raise UnreadableFile(table.path, f"it has {len(table):,} labels, but there are {len(dataset):,} examples{hint}")
    labelled.remarks.append(f"The labels of {table.path} are taken in order")
    first = str(labelled.labels[0])
    if not table.has_header and usually_headed("label", [first]) and (labelled.labels == first).sum() == 1:
        labelled.remarks.append(f"{first!r} is read as a label; if it is a header, a label is missing")
    return list(range(len(table)))


def _in_nfc(text: object) -> str:
    """macOS stores an accent apart from its letter, and other systems do not."""
    return unicodedata.normalize("NFC", str(text))


def _files(labelled: _Labelled, root: Path, found: list[Path]) -> list[Path]:
    table, names = labelled.table, labelled.keys or []
    walked = defaultdict(list)
    for path in sorted(found):
        walked[_in_nfc(path.parent)].append(path)

    @cache
    def files_in(folder: Path) -> dict[str, list[Path]]:
        """By their names, and else by what is left of them without one or two suffixes."""
        paths = walked.get(_in_nfc(folder)) or (sorted(folder.iterdir()) if os.path.isdir(folder) else [])
        paths = [path for path in paths if _in_nfc(folder) in walked or path.is_file()]
        by_stem = defaultdict(list)
        for path in paths:
            for stem in {path.stem, Path(path.stem).stem if path.suffix.lower() in DECOMPRESSORS else path.stem}:
                by_stem[_in_nfc(stem)].append(path)
        for rivals in by_stem.values():
            rivals[:] = [path for path in rivals if path.suffix.lower() not in _COMPANIONS] or rivals
        return by_stem | {_in_nfc(path.name): [path] for path in paths}

    def matches(base: Path, name: str) -> list[Path]:
        paths = (base / spelling for spelling in (name, name.replace("\\", "/")))
        return next(filter(None, (files_in(path.parent).get(path.name) for path in paths)), [])

    # One base serves the whole table, so that a missing file is never replaced by its namesake elsewhere.
    attempts = []
    for base in root, table.path.parent, Path():
        attempts.append((base, [matches(base, name) for name in names]))
        if all(attempts[-1][1]):
            break
    base, files = min(attempts, key=lambda attempt: attempt[1].count([]))
    for row, (name, paths) in enumerate(zip(names, files, strict=True)):
        if len(paths) > 1:
            raise table.fault(row, f"{name!r} could be {paths[0]} or {paths[1]}; give its extension")
        if not paths:
            hint = "; if this line is a header, name the columns path and label" * (row == 0 and not table.has_header)
            raise table.fault(row, f"there is no file {name!r} in {base}{hint}")
    return [paths[0] for paths in files]
