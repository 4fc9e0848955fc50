"""Which classes a model file may hold, and what of their state."""

import inspect
from functools import cached_property
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from bagmix.utils.storable import STORABLE

_SKLEARN_MODULES = {
    "Pipeline": "sklearn.pipeline",
    "FeatureUnion": "sklearn.pipeline",
    "FrozenEstimator": "sklearn.frozen",
    "CountVectorizer": "sklearn.feature_extraction.text",
    "TfidfTransformer": "sklearn.feature_extraction.text",
    "TfidfVectorizer": "sklearn.feature_extraction.text",
    "Normalizer": "sklearn.preprocessing",
    "StandardScaler": "sklearn.preprocessing",
    "LinearSVC": "sklearn.svm",
    "LogisticRegression": "sklearn.linear_model",
}
# `memory` names a folder of pickles that a later fit would load; `_stop_words_id` is a memory address.
_SKLEARN_NOT_SAVED = ("memory", "_stop_words_id")


def allowed_class(name: str) -> type | None:
    """The class that a model file means by `name`, if there is one."""
    if name in _SKLEARN_MODULES:
        found = getattr(import_module(_SKLEARN_MODULES[name]), name)
    elif name in STORABLE:
        found = STORABLE[name]
    elif name in (package := import_module("bagmix")).__all__:
        found = getattr(package, name)
    else:
        for public in package.__all__:  # Importing a module registers its storable classes.
            getattr(package, public)
        found = STORABLE.get(name)
    return found if isinstance(found, type) else None


def state_of(instance: object) -> dict[str, Any]:
    """The attributes to store, in order of name."""
    cls = type(instance)
    if allowed_class(cls.__name__) is not cls or not hasattr(instance, "__dict__"):
        raise ValueError(f"a model file cannot hold {_describe(instance)}")
    names = [name for name in vars(instance) if not isinstance(getattr(cls, name, None), cached_property)]
    return _checked(cls, {name: vars(instance)[name] for name in sorted(names)})


def restore(name: str, state: dict[str, Any]) -> object:
    """An instance of the class `name` with this state, made without calling any of its methods."""
    cls = allowed_class(name)
    if cls is None:
        raise ValueError(f"unknown class {name!r}; a newer bagmix may have written it")
    instance: object = object.__new__(cls)
    vars(instance).update(_checked(cls, state))
    if issubclass(cls, BaseEstimator):
        for key, parameter in inspect.signature(cls).parameters.items():
            if key in state or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if parameter.default is parameter.empty:
                raise ValueError(f"{name} lacks its parameter {key!r}")
            vars(instance)[key] = parameter.default
    return instance


def _checked(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    for name in state:
        member = inspect.getattr_static(cls, name, None)
        is_method = callable(member) or (hasattr(member, "__get__") and not isinstance(member, property))
        if is_method or name.startswith("__"):
            raise ValueError(f"the attribute {name!r} would shadow a part of the class {cls.__name__}")
    not_saved = _SKLEARN_NOT_SAVED if cls.__name__ in _SKLEARN_MODULES else getattr(cls, "_not_saved", ())
    return {name: None if name in not_saved else value for name, value in state.items()}


def _describe(value: object) -> str:
    if inspect.isroutine(value) or isinstance(value, type):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    return f"an object of class {type(value).__module__}.{type(value).__qualname__}"
