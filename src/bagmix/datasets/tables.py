"""Data sets from tables: of bags, of texts, or one for each bag."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from bagmix.data.counters import why_no_feature
from bagmix.data.named_bags import named_bag
from bagmix.data.schema import Content, Schema, with_schema
from bagmix.data.table_layout import TableLayout
from bagmix.datasets.columns import factorized, keys_in, listed
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.reading import Reading
from bagmix.datasets.roles import Roles, fitted_to, has_names, layout_of
from bagmix.datasets.rows import RowFaults
from bagmix.io.tables import Table, open_table
from bagmix.io.tables.delimited import Delimited
from bagmix.io.tables.numbers import is_number
from bagmix.io.tables.table import has_heading, is_place
from bagmix.runtime.parallel import on_spans
from bagmix.utils.errors import UnreadableFile

_TEXT_HEADINGS = frozenset(
    "text texts body content contents message review document sentence comment tweet abstract label labels".split()  # noqa: SIM905
)
_TOTALS = re.compile(r"(grand )?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def bags_in_table(path: Path, reading: Reading) -> Dataset:
    roles = Roles(path, "bag", reading.bag_column, reading, frozenset())
    table = roles.table
    known = _known_features(table, roles.trained)
    roles.take_usual_group(sorted(set(roles.spare()).difference(known or ())))
    numeric = known or roles.spare()
    table.read(set(range(table.width)).difference(numeric).union(roles.places.values()), roles.trained.decimal_mark)
    table.keep(~table.blank_rows())
    _refuse_if_empty(table)

    keys, faults = keys_in(table, roles.places["key"]), RowFaults(table)
    faults.add(keys == "", "has no bag")
    if _TOTALS.fullmatch(keys[-1]) and (keys == keys[-1]).sum() == 1:
        faults.add(keys == keys[-1], "is a row of totals")
    if "label" in roles.given and not reading.may_be_blank("label"):
        faults.add(table.is_blank(roles.places["label"]), "has no label")
    codes = factorized(keys)[0]
    rows, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    columns = {place: table.numbers(place) for place in numeric}
    reasons = {} if known else _non_features(table, numeric, lambda place: columns[place][rows], sizes)
    features = _checked_features(table, [place for place in numeric if place not in reasons], reading)
    for place in features:
        faults.add_gaps(place, columns[place])
    rows = rows[faults.usable_rows(reading.skip_unreadable, roles.remarks)[rows]]

    examples = factorized(codes[rows])[0]
    sizes = np.bincount(examples)
    firsts = rows[np.cumsum(sizes) - sizes]
    labels = roles.of_examples("label", examples, firsts, rows)
    numbering = [place for place in features if _numbers_the_bags(columns[place], rows, firsts, examples)]
    unused = sorted(set(roles.spare()).difference(features))
    groups = roles.groups(unused + numbering, labels, examples, firsts, rows)
    layout = replace(roles.layout(), features=list(map(table.name, features)))
    reasons = dict.fromkeys(unused, "not the model's") | reasons
    reasons |= dict.fromkeys(roles.ignored, "ignored")
    reasons.pop(roles.places.get("group", -1), None)
    return Dataset(
        _bags(_stacked([columns[place] for place in features], rows), sizes, layout, reading),
        keys[firsts],
        _as_text(labels),
        groups,
        _names=[f"{path}:{key}" for key in keys[firsts]],
        _remarks=_remarks_on_columns(table, features, reasons) + roles.remarks,
        _spare=roles.steady,
        _why_unlabelled=roles.why_unlabelled,
    )


def texts_in_table(path: Path, reading: Reading) -> Dataset:
    roles = Roles(path, "text", reading.text_column, reading, _TEXT_HEADINGS)
    table = roles.table
    table.read(range(table.width))
    if not table.has_header and "label" in roles.given and _begins_with_header(table, roles.places["label"]):
        roles.remarks.append(f"Line {table.line_of(0)} is taken for a header, as no other has its label")
        table.name_columns(table.row(0))
        table.keep(np.arange(len(table)) > 0)
    if table.width > 1:  # spreadsheets pad a table with empty rows
        table.keep(~np.logical_and.accumulate(table.blank_rows()[::-1])[::-1])
    _refuse_if_empty(table)

    numbers, is_blank = np.arange(1, len(table) + 1), table.blank_rows()
    needed = [roles.places[role] for role in ("label", "id") if role in roles.places]
    if is_blank.any() and any((table.is_blank(place) == is_blank).all() for place in needed):
        roles.remarks.append(f"Left out empty rows: {is_blank.sum():,}")
        numbers = numbers[~is_blank]
        table.keep(~is_blank)
    faults = RowFaults(table)
    if n_headers := _n_further_headers(table, roles.places.get("label")):
        also = f", as is line {table.line_of(1)}" * (n_headers > 1)
        faults.add(np.arange(len(table)) < n_headers, f"is a further header{also}, as surveys have")
    for role in sorted(roles.given & {"label", "id"}):
        if not reading.may_be_blank(role):
            faults.add(table.is_blank(roles.places[role]), f"has no {role}")
    rows = np.flatnonzero(faults.usable_rows(reading.skip_unreadable, roles.remarks))

    grouping = np.arange(len(rows)), rows, rows
    labels, ids = roles.of_examples("label", *grouping), roles.of_examples("id", *grouping)
    roles.take_usual_group(roles.spare())
    groups = roles.groups(roles.spare(), labels, *grouping)
    schema = Schema(Content.TEXTS, reading.encoding, roles.layout())
    return Dataset(
        with_schema(table.texts(roles.places["key"])[rows].tolist(), schema),
        numbers[rows] if ids is None else ids,
        _as_text(labels),
        groups,
        _names=[f"{path}:{number}" for number in numbers[rows]] if ids is None else None,
        _remarks=[f"Texts are in the column {table.name(roles.places['key'])}", *roles.remarks],
        _spare=roles.steady,
        _why_unlabelled=roles.why_unlabelled,
    )


def bags_in_files(files: Dataset, reading: Reading) -> Dataset:
    """Each file is one bag. Unless a model says otherwise, the first file's columns are looked for in the others."""
    trained = reading.trained.table or TableLayout()
    layout, first, skipped, remarks = trained, None, [], list[str]()
    bags: dict[int, np.ndarray] = {}
    unmarked = []
    for number, path in enumerate(files.items):
        try:
            table, places, bags[number] = _bag_in(Path(path), layout, reading)
        except UnreadableFile as fault:
            if not reading.skip_unreadable:
                raise
            skipped.append(fault)
            continue
        if first is None:
            first, columns = table, places
            layout = replace(layout_of(table), features=list(map(table.name, places)))
        if table.decimal_mark is None:
            unmarked.append(number)
        layout = replace(layout, decimal_mark=layout.decimal_mark or table.decimal_mark)
    if first is None:
        raise skipped[0]
    for number in unmarked if layout.decimal_mark == "," else ():  # a later file has shown what 2.150 means
        bags[number] = _bag_in(Path(files.items[number]), layout, reading)[2]

    sizes, values = np.array(list(map(len, bags.values()))), np.concatenate(list(bags.values()))
    at = {place: number for number, place in enumerate(columns)}
    reasons = {}
    if not trained.features and len(values):
        reasons = _non_features(first, columns, lambda place: values[:, at[place]], sizes[sizes > 0])
    features = _checked_features(first, [place for place in columns if place not in reasons], reading)
    values = values[:, [at[place] for place in features]] if reasons else values
    is_usable = np.isfinite(values).all(axis=1)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    if not is_usable.all():
        only = replace(layout, features=list(map(first.name, features)))
        table, places, bag = _bag_in(Path(files.items[list(bags)[owners[is_usable.argmin()]]]), only, reading)
        faults = RowFaults(table)
        for place, column in zip(places, bag.T, strict=True):
            faults.add_gaps(place, column)
        if not reading.skip_unreadable:
            faults.usable_rows(False, remarks)
        remarks.append(f"Left out {(~is_usable).sum():,} of {len(values):,} rows with gaps, as in {table.path}")
        values, sizes = values[is_usable], np.bincount(owners[is_usable], minlength=len(sizes))
    reasons = dict.fromkeys(set(range(first.width)).difference(columns), "ignored") | reasons
    layout = replace(layout, features=list(map(first.name, features)))
    return replace(
        files._subset(list(bags)),
        items=_bags(np.ascontiguousarray(values), sizes, layout, reading),
        _remarks=[*files._remarks, *_remarks_on_columns(first, features, reasons), *remarks],
        _skipped=[*files._skipped, *skipped],
    )


def has_key_column(path: Path, reading: Reading) -> bool:
    """Whether a file, which may be just prose, is a table with the column of a model's texts."""
    layout = reading.trained.table or TableLayout()
    try:
        table = Roles(
            path, "text", None, Reading(encoding=reading.encoding, trained=reading.trained), frozenset()
        ).table
    except UnreadableFile:
        return False
    if isinstance(table.source, Delimited) and table.source.delimiter == " ":
        return False
    if layout.n_columns is not None:
        return table.width == layout.n_columns > 1 and sum(len(row) == table.width for row in table.head) > 1
    return table.has_header and all(len(row) <= table.width for row in table.head) and bool(table.head)


def _bag_in(path: Path, layout: TableLayout, reading: Reading) -> tuple[Table, list[int], np.ndarray]:
    name = next((name for name in layout.features or () if not is_place(name)), None)
    table = open_table(path, reading.encoding, lambda row: name is not None and has_heading(row, name))
    places = _known_features(table, fitted_to(table, layout))
    if places is None:
        ignored = {table.place(name) for name in reading.ignore if not reading.labels or table.headed(name)}
        places = [place for place in range(table.width) if place not in ignored]
        if layout.features and len(places) != len(layout.features):
            raise UnreadableFile(path, f"it has {len(places)} columns, and the other bags have {len(layout.features)}")
    table.read(set(range(table.width)).difference(places), layout.decimal_mark)
    table.keep(~table.blank_rows())
    if not table.has_header:
        _refuse_if_empty(table)
    return table, places, np.array([table.numbers(place) for place in places]).T


def _known_features(table: Table, trained: TableLayout) -> list[int] | None:
    """The places of a model's features, in its order."""
    for name in trained.features or ():
        is_unheaded = is_place(name) and (trained.n_columns is not None or not _heading_is_clear(table, int(name)))
        if not table.headed(name) and not is_unheaded:
            raise UnreadableFile(table.path, f"it has no column {name!r}, which is a feature of the other bags")
    return list(map(table.place, trained.features)) if trained.features else None


def _heading_is_clear(table: Table, place: int) -> bool:
    return not -table.width <= place < table.width or table.name(place % table.width) == table.headings[place]


def _non_features(
    table: Table, places: Sequence[int], values_of: Callable[[int], np.ndarray], sizes: np.ndarray
) -> dict[int, str]:
    headings = ["index" if table.has_header and not table.headings[0] else table.headings[0], *table.headings[1:]]
    reasons = {}
    for place in places:
        values, is_numeric = values_of(place), table.is_numeric(place)
        if is_numeric is False:
            reasons[place] = "text or dates"
        elif np.isnan(values).all():
            if is_numeric is None:  # otherwise its first cell is named as a fault
                reasons[place] = "no numbers"
        elif reason := why_no_feature(values, headings[place], sizes, len(places)):
            reasons[place] = reason
    return reasons


def _numbers_the_bags(values: np.ndarray, rows: np.ndarray, firsts: np.ndarray, examples: np.ndarray) -> bool:
    """Whether each bag has one whole number, as it would a donor's. In bags of one row, any count is such."""
    own = values[firsts]
    return len(firsts) < len(rows) and not (own % 1).any() and bool((values[rows] == own[examples]).all())


def _checked_features(table: Table, features: list[int], reading: Reading) -> list[int]:
    if not features:
        raise UnreadableFile(table.path, "it has no column of numbers, besides the bags, labels, ids and counters")
    if reading.width not in (None, len(features)):
        remedy = "if one holds labels, name it with `label_column`, and leave others out by `ignore`"
        raise UnreadableFile(table.path, f"it has {len(features)} features, and not {reading.width}; {remedy}")
    return features


def _stacked(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """In blocks that fit the cache, since the result is written across its rows."""
    values = np.empty((len(rows), len(columns)))

    def fill(span: slice) -> None:
        values[span] = np.array([column[rows[span]] for column in columns]).T

    on_spans(fill, values.shape)
    return values


def _bags(values: np.ndarray, sizes: np.ndarray, layout: TableLayout, reading: Reading) -> list[np.ndarray]:
    bags = [values[start:end] for start, end in pairwise([0, *np.cumsum(sizes).tolist()])]
    if layout.n_columns is None:
        names = tuple(layout.features or ())
        bags = [named_bag(bag, names) for bag in bags]
    return with_schema(bags, Schema(Content.BAGS, reading.encoding, layout))


def _remarks_on_columns(table: Table, features: list[int], reasons: dict[int, str]) -> list[str]:
    left_out = defaultdict(list)
    for place, reason in sorted(reasons.items()):
        left_out[reason].append(table.name(place))
    lines = [f"Features ({len(features):,}): {'columns ' * (not has_names(table))}{listed(map(table.name, features))}"]
    return lines + [f"Left out columns ({reason}): {listed(names)}" for reason, names in left_out.items()]


def _begins_with_header(table: Table, label: int) -> bool:
    return _n_lone_labels(table, label) > 0 and all(len(cell.split()) < 4 for cell in table.row(0))


def _n_lone_labels(table: Table, label: int) -> int:
    """How many of the first two rows have a label of their own, where the other rows share theirs."""
    codes = factorized(table.texts(label))[0]
    counts = np.bincount(codes)
    return int(np.cumprod(counts[codes[:2]] == 1).sum()) if len(codes) > 2 * len(counts) else 0


def _n_further_headers(table: Table, label: int | None) -> int:
    """A survey has its questions below their codes, and then perhaps what Qualtrics or SurveyMonkey adds."""
    for row in range(min(2, len(table))):
        if any(cell.startswith(('{"ImportId"', "Open-Ended Response")) for cell in table.row(row)):
            return row + 1
    if label is None or not table.has_header or not (count := _n_lone_labels(table, label)):
        return 0
    labels = table.texts(label)
    is_question = labels[0].endswith("?") or len(labels[0].split()) > 2 + max(len(x.split()) for x in labels[count:])
    columns = (table.texts(place)[:100] for place in range(table.width))
    heads_numbers = any(own[0] and not is_number(own[0]) and all(map(is_number, own[count:])) for own in columns)
    return count if is_question or heads_numbers else 0


def _refuse_if_empty(table: Table) -> None:
    if not len(table):
        raise UnreadableFile(table.path, "this table has no rows")


def _as_text(labels: np.ndarray | None) -> np.ndarray | None:
    return None if labels is None else labels.astype(str)
