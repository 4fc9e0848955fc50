"""What a class saves in a model file, and what must be true of it when it is loaded.

A class lists its fitted state in `_fields`, a dictionary from the name in the file to a `Field`, and inherits the
fields of its bases. The attribute is that name with a trailing underscore, unless the field says otherwise. Shapes
are written with names, such as `array("components", "features")`, and a name must have one size throughout an object.
What no single field can check goes in the method `_check_fields`, which raises `ValueError`.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.utils.validation import whole_number

Instance = TypeVar("Instance")
Sizes: TypeAlias = dict[str, int]

FLOAT32_MAX = float(np.finfo(np.float32).max)
_REALS = "biuf"


@dataclass(frozen=True)
class Field:
    load: Callable[[Any, Sizes], Any] = lambda value, _: value  # raises ValueError, with the end of a sentence
    dump: Callable[[Any], object] = lambda value: value
    attribute: str | None = None
    required: bool = True

    def at(self, attribute: str) -> "Field":
        return replace(self, attribute=attribute)

    def optional(self) -> "Field":
        """It may be absent, or None."""
        return replace(self, required=False)


def declared(cls: type) -> dict[str, Field]:
    """The fields of the class and of its bases, each with its attribute filled in."""
    merged = {name: field for base in reversed(cls.__mro__) for name, field in vars(base).get("_fields", {}).items()}
    return {name: field.at(field.attribute or name + "_") for name, field in merged.items()}


def dump(instance: object) -> dict[str, object]:
    """The fields that the instance has, as plain values and public estimators."""
    return {
        name: None if (value := getattr(instance, str(field.attribute))) is None else field.dump(value)
        for name, field in declared(type(instance)).items()
        if _has(instance, str(field.attribute))
    }


def _has(instance: object, attribute: str) -> bool:
    """A default on the class does not count, but a value that is worked out when first read does."""
    is_lazy = isinstance(getattr(type(instance), attribute, None), cached_property)
    return attribute in vars(instance) or (is_lazy and hasattr(instance, attribute))


def load(instance: Instance, stored: Mapping[str, object], fields: Mapping[str, Field] | None = None) -> Instance:
    """Checks the stored fields, and sets them on the instance. `fields` is for a class that cannot declare its own."""
    fields, sizes = declared(type(instance)) if fields is None else fields, Sizes()
    if unknown := stored.keys() - fields.keys():
        raise ValueError(f"the field {min(map(str, unknown))!r} is unknown; a newer bagmix may have written it")
    for name, field in fields.items():
        value = stored.get(name)
        with naming(f"the field {name}" + ("" if field.attribute == name else f" ({field.attribute})")):
            require(value is not None or not field.required, "is missing")
            if name in stored:
                vars(instance)[str(field.attribute)] = None if value is None else field.load(value, sizes)
    if hasattr(instance, "_check_fields"):
        instance._check_fields()
    return instance


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Begins the sentence that a field's check ends. A value of the wrong type can also break the check itself."""
    try:
        yield
    except ValueError as fault:
        raise ValueError(f"{subject} {fault}") from None
    except Exception as fault:
        raise ValueError(f"{subject} is malformed: {fault}") from None


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _bind(sizes: Sizes, name: str, size: int) -> None:
    require(sizes.setdefault(name, size) == size, f"has {size} {name}, but the other fields have {sizes[name]}")


def satisfying(test: Callable[[Any], object], wanted: str) -> Field:
    def checked(value: object, _: Sizes) -> object:
        require(test(value), f"must be {wanted}")
        return value

    return Field(checked)


def choice(*choices: object) -> Field:
    return satisfying(lambda value: isinstance(value, Hashable) and value in choices, " or ".join(map(repr, choices)))


def either(*options: Field) -> Field:
    def checked(value: object, sizes: Sizes) -> object:
        faults = []
        for option in options:
            try:
                return option.load(value, sizes)
            except ValueError as fault:
                faults.append(str(fault))
        raise ValueError(", or ".join(faults))

    return Field(checked)


def count(lowest: int = 0, highest: int = 2**63 - 1, *, of: str | None = None) -> Field:
    """A whole number. With `of`, it is the size of that name."""
    rule = whole_number(lowest, highest)

    def checked(value: Any, sizes: Sizes) -> object:
        require(rule.allows(value), f"must be {rule.wanted}")
        if of is not None:
            _bind(sizes, of, int(value))
        return value

    return Field(checked)


def number(lowest: float = -math.inf, *, above: float = -math.inf) -> Field:
    def is_within(value: object) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        if isinstance(value, int) and abs(value) >= 2**63:  # NumPy cannot multiply by it
            return False
        return above < float(value) < math.inf and lowest <= float(value)

    bound = f" above {above:g}" if above > lowest else f" from {lowest:g} up" if lowest > above else ""
    return satisfying(is_within, f"a finite number{bound}")


def flag() -> Field:
    return satisfying(lambda value: isinstance(value, bool | np.bool_), "true or false")


def array(
    *axes: str, lowest: float = -1e300, highest: float = 1e300, kinds: str = _REALS, empty: bool = False
) -> Field:
    """An array, dense or sparse, of one of NumPy's `kinds`. Numbers must be finite, and within the limits.

    By default any real numbers will do. They come back as float32 or float64, which the models' arithmetic assumes.
    """

    def checked(stored: object, sizes: Sizes) -> object:
        is_sparse = "s" in kinds and isinstance(stored, sparse.csr_array | sparse.csr_matrix)
        value = cast(np.ndarray, stored) if is_sparse else np.asarray(stored)
        require(value.dtype.kind in kinds, f"cannot be an array of {value.dtype}")
        require(value.ndim == len(axes), f"must have the shape ({', '.join(axes)}), not {value.shape}")
        require(empty or all(value.shape), "is empty")
        for name, size in zip(axes, value.shape, strict=True):
            _bind(sizes, name, size)
        if value.dtype.kind in "biuf" and value.size:
            within = lowest <= float(value.min()) and float(value.max()) <= highest
            require(within, f"must hold finite numbers from {lowest:g} to {highest:g}")
        is_real = value.dtype.kind == "f" or kinds == _REALS
        return value.astype(np.float64) if is_real and value.dtype not in (np.float32, np.float64) else value

    return Field(checked)


def floats(*axes: str, lowest: float = -FLOAT32_MAX, empty: bool = False) -> Field:
    """An array of floats that float32 can hold."""
    return array(*axes, lowest=lowest, highest=FLOAT32_MAX, kinds="f", empty=empty)


def probabilities(*axes: str) -> Field:
    return array(*axes, lowest=0, highest=1.001)


def labels(axis: str) -> Field:
    return array(axis, kinds="biufSUOTMm")


def omitted() -> Field:
    """An attribute that describes the training data and not the model. It comes back as None."""
    return Field(lambda *_: None, lambda _: None).optional()


def estimator(*kinds: type, columns: str | None = None) -> Field:
    """A fitted public estimator. With `columns`, the width of its input is the size of that name."""

    def checked(value: BaseEstimator, sizes: Sizes) -> object:
        require(isinstance(value, kinds), f"must be a {' or '.join(kind.__name__ for kind in kinds)}")
        check_is_fitted(value, msg="must be fitted")
        if columns is not None:
            _bind(sizes, columns, value.n_features_in_)
        return value

    return Field(checked)


def record(cls: type) -> Field:
    """An instance of a private class, stored as a dictionary of its own fields, so that no file names the class."""

    def checked(value: Mapping[str, object], _: Sizes) -> object:
        require(isinstance(value, dict), "must be a dictionary")
        with naming("is malformed:"):
            return load(object.__new__(cls), value)

    return Field(checked, dump)


def list_of(item: Field, axis: str) -> Field:
    def checked(value: list[object], sizes: Sizes) -> object:
        require(isinstance(value, list) and value, "must be a list with entries")
        _bind(sizes, axis, len(value))
        return [item.load(each, sizes) for each in value]

    return Field(checked, lambda value: [item.dump(each) for each in value])


INPUT_COLUMNS = {"n_features_in": count(1, of="features"), "feature_names_in": labels("features").optional()}
CONVERGENCE = {"n_iter": count().optional(), "converged": flag().optional()}
