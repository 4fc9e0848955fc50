"""The user's labels, as numbered classes and as folds."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets


def check_labels(y: ArrayLike | None, count: int, of: str) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise ValueError(f"there are {count} {of} but {len(labels)} labels")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example a class is fine here
        check_classification_targets(labels)
    return labels


def encode_labels(y: ArrayLike | None, count: int, of: str, fewest_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    classes, codes = np.unique(check_labels(y, count, of), return_inverse=True)
    if len(classes) < fewest_classes:
        raise ValueError(f"a classifier needs at least two classes, but the labels hold {len(classes)} class")
    return classes, codes


def folds_within_classes(codes: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each example's fold, with every class dealt out evenly. A class's only example gets -1, and is never held out."""
    order = np.lexsort((rng.random(len(codes)), codes))
    folds = np.empty(len(codes), np.intp)
    folds[order] = np.arange(len(codes)) % n_folds
    return np.where(np.bincount(codes)[codes] > 1, folds, -1)
