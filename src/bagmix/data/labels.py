"""The user's labels, as numbered classes and as folds."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

# As `plain_spelling` spells them. Those with a # are what a spreadsheet shows for a formula that failed.
MISSING = {"", "?", "-", "--", "na", "n/a", "n.a", "<na>", "nan", "nat", "none", "null", "\\n"}
MISSING |= {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}


def check_labels(y: ArrayLike | None, count: int, of: str) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise ValueError(f"there are {count} {of} but {len(labels)} labels")
    if labels.dtype == object:
        for place, label in enumerate(labels):
            if is_missing(label):
                raise ValueError(f"y[{place}] is {label}, a missing value; give it a label, or leave its example out")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example a class is fine here
        check_classification_targets(labels)
    return labels


def is_missing(value: object) -> bool:
    """Whether it is None, NaN or one of pandas' own such values. Text is never taken for one."""
    return not isinstance(value, str | int) and str(value).lower() in MISSING


def encode_labels(y: ArrayLike | None, count: int, of: str, fewest_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    classes, codes = np.unique(check_labels(y, count, of), return_inverse=True)
    if len(classes) < fewest_classes:
        raise ValueError(f"a classifier needs at least two classes, but the labels hold {len(classes)} class")
    warn_of_doubtful_labels(classes.tolist())
    return classes, codes


def warn_of_doubtful_labels(labels: Iterable[object]) -> None:
    """Names the labels that mark a missing value, and those that differ only in how they were typed.

    Neither is an error, and none are merged: "a" and "A" can be two classes, and "NA" can be North America.
    """
    spellings = defaultdict(list)
    for label in sorted({str(label) for label in labels if isinstance(label, str)}):
        spellings[plain_spelling(label)].append(label)
    for plain, typed in spellings.items():
        # Two forms of one accented letter look the same unless they are escaped.
        look_alike = len({unicodedata.normalize("NFC", label) for label in typed}) < len(typed)
        named = " and ".join(map(ascii if look_alike else repr, typed))
        if plain in MISSING:
            doubt = f"{named} may mark a missing label, yet counts as a class; if so, leave those examples out"
        elif len(typed) > 1:
            doubt = f"the labels {named} differ only in how they were typed; if they are one class, spell them alike"
        else:
            continue
        warnings.warn(doubt, stacklevel=2)


def plain_spelling(label: str) -> str | Decimal:
    """A number's value, or else the text without case, invisible characters, a closing stop and word breaks."""
    text = unicodedata.normalize("NFKC", label).casefold()
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf").strip(" \t\r\n'\"")
    text = text.rstrip(".,;")
    if re.fullmatch(r"[+-]?\d*[.,]?\d+(e[+-]?\d{1,3})?", text):
        return Decimal(text.replace(",", "."))
    return re.sub(r"(?<!\d)[\s_]|[\s_](?!\d)|(?<=[^\W\d])-(?=\w)", "", text)


def as_classes(labels: np.ndarray, classes: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """A model's own class for each label. Files give text, where a model fitted in Python may have numbers."""
    spelling = plain_spelling if classes.dtype.kind in "biuf" else partial(unicodedata.normalize, "NFC")
    known = {spelling(str(each)): place for place, each in enumerate(classes.tolist())}
    places = [known.get(spelling(str(label))) for label in labels.tolist()]
    if None in places:
        first = places.index(None)
        raise ValueError(f"{names[first]}: its class {str(labels[first])!r} is not among the training classes")
    return classes[np.array(places)]


def encode_groups(groups: ArrayLike | None, count: int) -> np.ndarray:
    """Each example's group, as a number. Without groups, each is its own."""
    if groups is None:
        return np.arange(count)
    names = np.asarray(groups)
    if names.shape != (count,):
        raise ValueError(
            f"`groups` must name a group for each of the {count} examples, but has the shape {names.shape}"
        )
    return np.unique(names.astype(str) if names.dtype == object else names, return_inverse=True)[1]


def balancing_weights(codes: np.ndarray) -> np.ndarray:
    """Weights that average 1, and have one total in every class."""
    _, places, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return len(codes) / (len(sizes) * sizes[places])


def folds_within_classes(codes: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each example's fold. Groups stay whole, and are dealt out evenly by their rarest class.

    No fold takes all of a class. A group that would make it so gets -1, and is never held out.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    by_rarity = np.lexsort((codes, np.bincount(codes)[codes]))
    kinds = codes[by_rarity[np.unique(groups[by_rarity], return_index=True)[1]]]
    folds = np.empty(len(kinds), np.intp)
    folds[np.lexsort((rng.random(len(kinds)), kinds))] = np.arange(len(kinds)) % n_folds
    n_folds_of_class = np.bincount(np.unique([codes, folds[groups]], axis=1)[0])
    present, firsts = np.unique(codes, return_index=True)
    folds[groups[firsts[n_folds_of_class[present] == 1]]] = -1
    return folds[groups]
