"""Checks of parameters and weights that all the estimators share."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from bagmix.utils.arrays import without_torch


def check_count(name: str, value: object, lowest: int = 1, highest: float = math.inf) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not lowest <= int(value) <= highest:
        span = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")


def check_amount(name: str, value: object, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        raise ValueError(f"{name} must be a finite number {'above' if positive else 'of at least'} 0, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    value = value.item() if isinstance(value, np.generic) else value
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_weights(sample_weight: object, n_rows: int) -> np.ndarray | None:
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
