"""Checks of parameters, weights and labels that all the estimators share."""

import math
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets


def check_count(name: str, value: Any, lowest: int = 1, highest: float = math.inf) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not lowest <= int(value) <= highest:
        span = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")


def check_amount(name: str, value: Any, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        raise ValueError(f"{name} must be a finite number {'above' if positive else 'of at least'} 0, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def without_torch(values: Any) -> Any:
    """NumPy cannot read a tensor that has gradients or is bfloat16."""
    return values.detach().float().numpy() if hasattr(values, "detach") else values


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(without_torch(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    for wrong, fault in ((~np.isfinite(weights), "NaN or infinite"), (weights < 0, "negative")):
        if wrong.any():
            raise ValueError(f"sample_weight is {fault} at row {wrong.argmax()}")
    if n_rows and not weights.any():
        raise ValueError("sample_weight is all zero: at least one weight must be above zero")
    return weights


def check_labels(y: Any, count: int, of: str) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise ValueError(f"there are {count} {of} but {len(labels)} labels")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example a class is fine here
        check_classification_targets(labels)
    return labels


def encode_labels(y: Any, count: int, of: str, fewest_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's place among them."""
    classes, codes = np.unique(check_labels(y, count, of), return_inverse=True)
    if len(classes) < fewest_classes:
        raise ValueError(f"a classifier needs at least two classes, but the labels hold {len(classes)} class")
    return classes, codes


def seeded(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def warn_unconverged(estimator: Any) -> None:
    warnings.warn(
        f"{type(estimator).__name__} did not converge in {estimator.max_iter} iterations; raise max_iter or tol",
        ConvergenceWarning,
        stacklevel=3,
    )


@contextmanager
def undone_on_failure(estimator: Any) -> Iterator[None]:
    """A fit that is refused or interrupted leaves the last one as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def unwrapped(model: Any) -> Any:
    return model.estimator if isinstance(model, FrozenEstimator) else model


def check_part(name: str, model: Any, *kinds: type) -> None:
    if not isinstance(unwrapped(model), kinds):
        wanted = " or ".join(f"bagmix.{kind.__name__}" for kind in kinds)
        found = type(unwrapped(model))
        raise ValueError(f"{name} must be a {wanted}, not a {found.__module__}.{found.__name__}")


def fresh_copy(name: str, model: Any, rng: np.random.Generator) -> Any:
    """An unfitted clone of a wrapped model, seeded from `rng` unless it has a seed of its own."""
    if any(attribute.endswith("_") for attribute in vars(model)):
        warnings.warn(
            f"{name} is already fitted, and fit will discard that. "
            "To keep it, wrap it in sklearn.frozen.FrozenEstimator",
            stacklevel=4,
        )
    copy, seed = clone(model), draw_seed(rng)
    return copy.set_params(random_state=seed) if copy.random_state is None else copy


def folds_within_classes(codes: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each example's fold, with every class dealt out evenly. A class's only example gets -1, and is never held out."""
    order = np.lexsort((rng.random(len(codes)), codes))
    folds = np.empty(len(codes), np.intp)
    folds[order] = np.arange(len(codes)) % n_folds
    return np.where(np.bincount(codes)[codes] > 1, folds, -1)


def check_sparse(matrix: Any) -> Any:
    """A sparse matrix as canonical CSR; anything else as it is. SciPy's loops trust indices, so those come first."""
    if not sparse.issparse(matrix):
        return matrix
    try:
        if matrix.format in ("csr", "csc", "bsr"):
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
        elif matrix.format == "coo":
            matrix = sparse.coo_array((matrix.data, matrix.coords), matrix.shape)
        rows = sparse.csr_array(matrix)
        rows.check_format(full_check=True)
    except ValueError as fault:
        raise ValueError(f"the sparse matrix is malformed: {fault}") from None
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
