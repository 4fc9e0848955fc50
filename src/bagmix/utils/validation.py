"""Checks of parameters and weights that all the estimators share.

A class lists its parameters' rules in `_parameters`, and inherits those of its bases. `random_state`, `verbose` and
whatever has a default of True or False need no entry. What concerns several parameters goes in the method
`_check_parameters`. `check_parameters` runs both, in `fit` and when a model is loaded.
"""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from bagmix.utils.arrays import without_torch

_LARGEST_INTEGER = 2**63 - 1  # NumPy cannot multiply by more


@dataclass(frozen=True)
class Rule:
    wanted: str
    test: Callable[[Any], object]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.wanted}, or {other.wanted}", lambda value: self.allows(value) or other.allows(value))

    def allows(self, value: object) -> bool:
        try:
            return bool(self.test(value))
        except (TypeError, ValueError):
            return False

    def check(self, name: str, value: object) -> None:
        if not self.allows(value):
            kind = f"a {type(value).__module__}.{type(value).__name__}"
            found = kind if hasattr(value, "get_params") else repr(value)
            raise ValueError(f"{name} must be {self.wanted}, not {found:.200}")


def whole_number(lowest: int = 1, highest: int = _LARGEST_INTEGER) -> Rule:
    span = f"of at least {lowest}" if highest == _LARGEST_INTEGER else f"from {lowest} to {highest}"
    return Rule(f"a whole number {span}", lambda value: _is_integer(value) and lowest <= value <= highest)


def choice(*choices: object) -> Rule:
    typed = [(type(each), each) for each in choices]  # or 1 would pass for True

    def is_among(value: object) -> bool:
        value = value.item() if isinstance(value, np.generic) else value
        return (type(value), value) in typed

    return Rule("one of " * (len(choices) > 1) + ", ".join(map(repr, choices)), is_among)


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, bool)


def _is_amount(value: Any) -> bool:
    if _is_integer(value):
        return 0 <= value <= _LARGEST_INTEGER
    return isinstance(value, (float, Real)) and 0 <= float(value) < math.inf


NONE = Rule("None", lambda value: value is None)
COUNT = whole_number()
FLAG = Rule("True or False", lambda value: isinstance(value, (int, np.bool_, np.integer)) and value in (False, True))
AMOUNT = Rule("a finite number of at least 0", _is_amount)
POSITIVE = Rule("a finite number above 0", lambda value: _is_amount(value) and value > 0)
NUMBERS = Rule("an array of numbers", lambda value: np.asarray(without_torch(value)).dtype.kind in "biuf")
POSITIVES = Rule("positive numbers", lambda value: all(map(POSITIVE.allows, np.ravel(value).tolist())))
_GENERATOR = Rule("a generator", lambda value: isinstance(value, np.random.Generator | np.random.RandomState))
_CONVENTIONAL = {"random_state": NONE | whole_number(0, 2**32 - 1) | _GENERATOR, "verbose": FLAG | whole_number(0)}


@cache
def _rules(cls: type) -> dict[str, Rule]:
    """A base may have rules for parameters that only some of its subclasses take."""
    parameters = inspect.signature(cls).parameters
    rules = {name: FLAG for name, each in parameters.items() if isinstance(each.default, bool)} | _CONVENTIONAL
    for base in reversed(cls.__mro__):
        rules |= vars(base).get("_parameters", {})
    return {name: rules[name] for name in parameters if name in rules}


def check_parameters(estimator: Any, *names: str) -> None:
    """All of them; or only those named, as a prediction does for what may have been set anew since the fit."""
    rules = _rules(estimator.__class__)
    for name in names or rules:
        if name in rules:
            rules[name].check(name, getattr(estimator, name))
    if not names and hasattr(estimator, "_check_parameters"):
        estimator._check_parameters()


def check_count(name: str, value: object, lowest: int = 1, highest: int = _LARGEST_INTEGER) -> None:
    whole_number(lowest, highest).check(name, value)


def check_amount(name: str, value: object, *, positive: bool = False) -> None:
    (POSITIVE if positive else AMOUNT).check(name, value)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    choice(*choices).check(name, value)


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
