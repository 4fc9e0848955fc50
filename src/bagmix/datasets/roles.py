"""The columns of a table of bags or texts that the user named, or that a model remembers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bagmix.data.table_layout import TableLayout
from bagmix.datasets.columns import in_one_spelling, keys_in, likely_groups, usually_headed
from bagmix.datasets.labels import open_label_file
from bagmix.datasets.reading import Reading
from bagmix.io.tables import Table, open_table
from bagmix.io.tables.delimited import trimmed
from bagmix.io.tables.numbers import number_in
from bagmix.io.tables.table import has_heading, is_place, text_of
from bagmix.utils.errors import UnreadableFile


class Roles:
    """Opens the table. `places` has a column for some of "key", "label", "id" and "group"."""

    def __init__(self, path: Path, kind: str, key: str | None, reading: Reading, usual: frozenset[str]) -> None:
        trained = reading.trained.table or TableLayout()
        given = {"key": key, "label": reading.label_column, "id": reading.id_column, "group": reading.group_column}
        wanted = (key or trained.key_column, None if reading.labels else reading.label_column)
        names = {name for name in wanted if name is not None and not is_place(name)}

        self.table = table = opened_table(path, reading.encoding, names, usual)
        self.remarks: list[str] = []
        self.steady: dict[str, np.ndarray] = {}  # the spare columns that have one value for each example
        self._reading = reading
        self._awaits_labels = reading.labels is not None
        self.trained = trained = fitted_to(table, trained)
        if key is None and trained.key_column is None:
            raise UnreadableFile(path, f"its columns are not those of the training table; give `{kind}_column`")
        ignored = reading.ignore
        if reading.labels is not None:
            beside = open_label_file(reading)
            elsewhere = {name for name in (*given.values(), *ignored) if name and beside.headed(name)}
            elsewhere |= {name for name in (given["label"],) if name and is_place(name)}
            elsewhere = {name for name in elsewhere if not table.headed(name)} - {key}
            given = {role: None if name in elsewhere else name for role, name in given.items()}
            ignored = [name for name in ignored if name not in elsewhere]
            if kind == "text" and given["id"] is None:
                given["id"] = _shared_key(table, beside)

        self.ignored = set(map(table.place, ignored))
        self.places = {role: table.place(name) for role, name in given.items() if name is not None}
        self.given = set(self.places) | {"key"}
        if key is None:
            self.places["key"] = table.place(str(trained.key_column))
        if self.places["key"] == self.places.get("label"):
            raise UnreadableFile(path, f"`{kind}_column` and `label_column` are the same column")
        remembered = {"label": trained.label_column, "id": trained.id_column, "group": trained.group_column}
        for role, name in remembered.items():
            is_there = name is not None and (trained.n_columns is not None or len(table.headed(name)) == 1)
            if is_there and (place := table.place(str(name))) not in self.ignored | {self.places["key"]}:
                self.places.setdefault(role, place)
        if reading.labels is not None and "label" in self.places.keys() - self.given:
            self.ignored.add(self.places.pop("label"))
        self.why_unlabelled = f"{path}: name the column of the labels by `label_column`, or give a file of `labels`"

    def of_examples(self, role: str, examples: np.ndarray, firsts: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """A column's value for each example. `examples` are those of the `rows`, and `firsts` is a row of each."""
        if role not in self.places:
            return None
        keys = keys_in(self.table, self.places[role])
        own, expected = keys[rows], keys[firsts][examples]
        is_needed = role != "group" and not self._reading.may_be_blank(role)
        if len(wrong := np.flatnonzero((own != expected) | ((own == "") & is_needed))) == 0:
            return keys[firsts]
        row, one, other = rows[wrong[0]], expected[wrong[0]], own[wrong[0]]
        fault = self.table.fault(row, f"has no {role}; fill it in, or delete the row")
        if one and other:
            bag = keys_in(self.table, self.places["key"])[row]
            remedy = f"give all its rows the bag's {role}, and check the two columns (their numbers count from 0)"
            fault = self.table.fault(row, f"the bag {bag!r} has the {role}s {one!r} and {other!r}; {remedy}")
        if role in self.given:
            raise fault
        self.why_unlabelled = str(fault) if role == "label" else self.why_unlabelled
        return None

    def groups(self, spare: list[int], labels: np.ndarray | None, *grouping: np.ndarray) -> np.ndarray | None:
        """From the named column, or else from the `spare` one that looks like it."""
        examples, firsts, rows = grouping
        if "group" not in self.places and (labels is not None or self._awaits_labels):
            columns = ((self.table.name(place), keys_in(self.table, place)) for place in spare)
            self.steady = {name: keys[firsts] for name, keys in columns if (keys[rows] == keys[firsts][examples]).all()}
            if (likely := likely_groups(self.steady, labels)) is not None:
                self.places["group"] = self.table.place(likely)
        if "group" not in self.places:
            return None
        name = self.table.name(self.places["group"])
        if (groups := self.of_examples("group", *grouping)) is None:
            self.remarks.append(f"Left out the column {name}, which is headed like the groups' but varies in a bag")
            return None
        self.remarks.append(f"Groups are in the column {name}")
        return in_one_spelling(groups)

    def take_usual_group(self, spare: list[int]) -> None:
        for place in usually_headed("group", [self.table.headings[place] for place in spare])[:1]:
            cells = (cell for row in self.table.head for cell in row[spare[place] :][:1])
            if not any(number_in(cell, None) % 1 > 0 for cell in cells):  # or else it is a measurement
                self.places.setdefault("group", spare[place])

    def spare(self) -> list[int]:
        return sorted(set(range(self.table.width)) - self.ignored - set(self.places.values()))

    def layout(self) -> TableLayout:
        names = {f"{role}_column": self.table.name(place) for role, place in self.places.items()}
        return replace(layout_of(self.table), **names)  # type: ignore[arg-type]


def opened_table(path: Path, encoding: str, names: set[str], usual: frozenset[str]) -> Table:
    """Failing `names`, a header is a first row of short cells that has one of the `usual` headings."""

    def is_header(row: list[str]) -> bool:
        return any(has_heading(row, name) for name in names) and (len(row) > 1 or len(names) == 1)

    table = open_table(path, encoding, is_header)
    if names or table.has_header or not table.head:
        return table
    first = trimmed(list(map(text_of, table.head[0])))
    if usual.isdisjoint(map(str.lower, first)) or any(len(cell.split()) > 2 for cell in first):
        return table
    return open_table(path, encoding, lambda row: row == first)


def _shared_key(table: Table, labels: Table) -> str | None:
    """The heading of a column that both tables have, and that looks like a key in that of the labels."""
    columns = enumerate(zip(*labels.head, strict=False))
    distinct = [place for place, cells in columns if len(set(cells)) == len(cells)]
    others = usually_headed("label", labels.headings) + usually_headed("group", labels.headings)
    places = usually_headed("path", labels.headings)[:1] or [place for place in distinct if place not in others]
    headings = [heading for place, heading in enumerate(labels.headings) if place in places]
    return next((heading for heading in headings if heading and table.headed(heading)), None)


def layout_of(table: Table) -> TableLayout:
    return TableLayout(decimal_mark=table.decimal_mark, n_columns=None if has_names(table) else table.width)


def has_names(table: Table) -> bool:
    """Headings that just number the columns would change if one were left out."""
    headings = list(filter(None, table.headings))
    return headings != list(map(str, range(len(headings))))


def fitted_to(table: Table, trained: TableLayout) -> TableLayout:
    """What still holds of a layout. Places hold if the table is as wide as it was, or lacks just the labels."""
    forgotten = TableLayout(decimal_mark=trained.decimal_mark)
    if trained.n_columns is None:
        return trained if has_names(table) else replace(forgotten, key_column=trained.key_column)
    if table.width == trained.n_columns:
        return trained
    if trained.label_column is None or table.width != trained.n_columns - 1:
        return forgotten
    gone = int(trained.label_column)

    def moved(name: str) -> str:
        return str(int(name) - (int(name) > gone))

    features = trained.features and list(map(moved, trained.features))
    key = trained.key_column and moved(trained.key_column)
    return replace(forgotten, key_column=key, features=features, n_columns=table.width)
