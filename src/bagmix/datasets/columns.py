"""What a table's columns are for, as their headings and their values show it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bagmix.datasets.targets import target_of_labels
from bagmix.io.tables import Table

# The usual headings, in lower case and without punctuation. Each string lists headings of equal rank.
HEADINGS = {
    "path": (
        "path",
        "filepath imagepath imgpath",
        "file filename fname imagefile imagefilename",
        "image imagename img picture photo",
        "imageid imgid fileid",
        "slideid slide bag bagid bagname",
        "id name",
        "index idx doc docid document documentid",
    ),
    "label": (
        "label",
        "labels labelname class classname category categoryname",
        "target diagnosis species classid labelid categoryid",
        "tags",
    ),
    "group": (
        "group",
        "groupid",
        "patient patientid patientno patientnumber subject subjectid subjectno subjectnumber",
        "case caseid speaker speakerid",
        "participant participantid participantno participantnumber",
    ),
}
_PUNCTUATION = re.compile(r"[\W_]")
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})(\.0+|,00?|\.\d+[eE]\+\d\d?)")
_MAX_UNGROUPED = 0.1  # a column with more gaps describes some examples, and does not group them


def usually_headed(kind: str, headings: Sequence[str]) -> list[int]:
    """The places of the headings of the best rank."""
    names = [_PUNCTUATION.sub("", heading.lower()) for heading in headings]
    ranks = ([place for place, name in enumerate(names) if name in rank] for rank in map(str.split, HEADINGS[kind]))
    return next(filter(None, ranks), [])


def keys_in(table: Table, place: int) -> np.ndarray:
    """Text in one Unicode form. A column that was saved from floats spells 1 as 1.0, or as 1.000e+00."""
    codes, distinct = factorized(table.texts(place))
    keys = [unicodedata.normalize("NFC", key) for key in distinct]
    if all(map(_FLOAT.fullmatch, filter(None, keys))):
        whole = [key and f"{float(key.replace(',', '.')):.15g}" for key in keys]
        keys = whole if len(set(whole)) == len(keys) else keys
    return np.array(keys, object)[codes]


def factorized(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's code, and the distinct values in order of first appearance."""
    import pandas as pd

    return pd.factorize(values)


def in_one_spelling(groups: np.ndarray) -> np.ndarray:
    """P3 and p3 are one patient. An example with no group is in one of its own."""
    spellings: dict[str, str] = {}
    named = (group or f"(none {place + 1})" for place, group in enumerate(groups))
    return np.array([spellings.setdefault(group.casefold(), group) for group in named])


def likely_groups(columns: Mapping[str, np.ndarray], labels: np.ndarray | None) -> str | None:
    """The coarsest column whose values repeat, never span two labels, and are several in a typical class."""
    if labels is None:
        return None
    classes, sizes = factorized(labels)[0], {}
    fewest = 1 if target_of_labels(labels.astype(str)) == "number" else 2  # a measurement is its group's alone
    for name, values in columns.items():
        if np.mean(values == "") > _MAX_UNGROUPED:
            continue
        codes, groups = factorized(in_one_spelling(values))
        class_of = np.empty(len(groups), np.intp)
        class_of[codes] = classes
        is_nested = len(groups) < len(codes) and (class_of[codes] == classes).all()
        if is_nested and np.median(np.bincount(class_of)) >= fewest:
            sizes[name] = len(groups)
    return min(sizes, key=sizes.__getitem__, default=None)


def listed(names: Iterable[str]) -> str:
    names = [name[:40] for name in names]
    return ", ".join(names if len(names) <= 10 else [*names[:6], "...", *names[-2:]])
