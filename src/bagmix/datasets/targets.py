"""What labels stand for: classes, a number, or several tags."""

import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelBinarizer

from bagmix.classify.svm.heads import SVMTagger
from bagmix.data.labels import MISSING, plain_spelling

TARGETS = ("classes", "number", "tags")
_MOST_GRADES = 10  # so few values that recur, such as 0, 0.5, 1 and 2, are names of classes
_SEPARATOR = re.compile(r"[;,|]")


def target_of_labels(labels: np.ndarray) -> str:
    if labels.ndim == 2 and labels.shape[1] > 1:
        return "tags"
    values = [plain_spelling(label) for label in set(map(str, labels.ravel()))]
    numbers = [value for value in values if isinstance(value, Decimal)]
    if any(isinstance(value, str) and value not in MISSING for value in values):
        return "classes"
    are_grades = labels.dtype.kind != "f" and len(numbers) <= min(_MOST_GRADES, len(labels) / 2)
    return "classes" if are_grades or all(number == int(number) for number in numbers) else "number"


def target_of_model(model: Any) -> str | None:
    """None if it predicts nothing. A classifier of scikit-learn's shows that it gives tags only once it is fitted."""
    if isinstance(model, Pipeline):
        return target_of_model(model[-1])
    if not hasattr(model, "__sklearn_tags__"):
        return None
    if is_regressor(model):
        return "number"
    binarizers = [part for part in vars(model).values() if isinstance(part, LabelBinarizer)]
    if isinstance(model, SVMTagger) or any(part.y_type_ == "multilabel-indicator" for part in binarizers):
        return "tags"
    return "classes" if is_classifier(model) else None


def warn_of_tags(labels: np.ndarray) -> None:
    """Of a class whose name joins the names of others."""
    parts_of = {label: _parts(label, bool(_SEPARATOR.search(label))) for label in sorted(set(map(str, labels)))}
    combinations = list(parts_of.values())
    for label, parts in parts_of.items():
        alone = sorted(parts & parts_of.keys() - {label})
        if alone and len(parts) > 1 and (len(alone) == len(parts) or ";" in label or combinations.count(parts) > 1):
            warnings.warn(
                f"{label!r} and {alone[0]!r} count as unrelated classes. If a label lists several tags, "
                'give `target="tags"`; if not, `target="classes"` silences this',
                stacklevel=3,
            )
            return


def as_numbers(labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    if labels.size != len(labels):
        raise ValueError(f'`target="number"` takes one number for each example, and these have {labels.shape[1]}')
    values = labels.ravel().tolist()
    if labels.dtype.kind not in "biuf":
        values = [plain_spelling(str(value)) for value in values]
    numbers = np.array([np.nan if isinstance(value, str) else float(value) for value in values])
    for place in np.flatnonzero(~np.isfinite(numbers))[:1]:
        label = str(labels.ravel()[place])
        raise ValueError(f"{names[place]}: its label {label!r} is not a number; mend it, or leave the example out")
    return numbers


def labels_and_headings(labels: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """As arrays. A data frame's headings name its tags."""
    headings = np.array(list(map(str, labels.columns))) if hasattr(labels, "columns") else None
    return labels.toarray() if sparse.issparse(labels) else np.asarray(labels), headings


def as_tags(
    labels: np.ndarray, headings: np.ndarray | None, names: Sequence[str], known: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """An indicator matrix, and its columns' tags. Those are a model's own, if they are `known`."""
    if labels.ndim == 2:
        return _checked_indicators(labels, headings, known)
    cells = list(map(str, labels))
    spellings = [] if known is None else list(map(str, known))
    is_separated = any(map(_SEPARATOR.search, cells)) or any(" " in tag for tag in spellings)
    found = [_parts(cell, is_separated) for cell in cells]
    tags = np.array(sorted(set().union(*found))) if known is None else known
    column_of = {str(tag): column for column, tag in enumerate(tags)}
    indicators = np.zeros((len(cells), len(tags)), int)
    for row, own in enumerate(found):
        if unknown := own - column_of.keys():
            raise ValueError(f"{names[row]}: its tag {min(unknown)!r} is not among the training tags")
        indicators[row, [column_of[tag] for tag in own]] = 1
    return indicators, tags


def _checked_indicators(
    labels: np.ndarray, headings: np.ndarray | None, known: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    if not np.isin(labels, (0, 1)).all():
        raise ValueError("tags must be an indicator matrix, with a column of 0 and 1 for each tag")
    indicators = labels.astype(int)
    if known is None:
        return indicators, np.arange(labels.shape[1]) if headings is None else headings
    if labels.shape[1] != len(known):
        raise ValueError(f"the labels have {labels.shape[1]} columns, and the training labels had {len(known)} tags")
    if headings is None or known.dtype.kind in "iu":
        return indicators, known
    if unknown := set(headings.tolist()) - set(known):
        raise ValueError(f"the tag {min(unknown)!r} is not among the training tags")
    return indicators[:, [headings.tolist().index(tag) for tag in known]], known


def _parts(cell: str, is_separated: bool) -> set[str]:
    """Where commas, semicolons or bars part the tags, a tag may hold spaces."""
    return {part.strip() for part in (_SEPARATOR.split(cell) if is_separated else cell.split())} - {""}
