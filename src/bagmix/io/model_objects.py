"""An estimator as a model file holds it: a public class's name, its parameters, and its fitted fields."""

import inspect
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from bagmix.io import sklearn_steps
from bagmix.utils import fields

_NEVER_SAVED = ("cache", "memory")  # folders on the saving machine, whose files a later run would trust


@dataclass
class Stored:
    name: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
    extra: dict[str, Any]  # attributes that the class does not declare, such as a note that the user attached


def class_named(name: str) -> type | None:
    package = import_module("bagmix")
    found = getattr(package, name) if name in package.__all__ else sklearn_steps.class_named(name)
    return found if isinstance(found, type) else None


def parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters) if issubclass(cls, BaseEstimator) else []


def taken_apart(instance: object) -> Stored:
    cls = type(instance)
    if class_named(cls.__name__) is not cls:
        raise ValueError(f"a model file cannot hold {_describe(instance)}")
    rest = dict(sorted(vars(instance).items()))
    parameters = {name: rest.pop(name) for name in parameter_names(cls) if name in rest}
    if sklearn_steps.class_named(cls.__name__):
        fitted, extra = sklearn_steps.fitted_and_extra(instance, rest)
    else:
        known = {*(field.attribute for field in fields.declared(cls).values()), *getattr(cls, "_not_saved", ())}
        fitted, extra = fields.dump(instance), {name: value for name, value in rest.items() if name not in known}
    stored = Stored(cls.__name__, _without_folders(parameters), fitted, extra)
    put_together(stored)  # so that no file is written that could not be loaded
    return stored


def put_together(stored: Stored) -> object:
    """Of the class's code, only the constructor and the checks of its fields are run."""
    cls = class_named(stored.name)
    if cls is None:
        raise ValueError(f"unknown class {stored.name!r}; a newer bagmix may have written it")
    try:
        instance = _constructed(cls, _without_folders(stored.parameters))
        reserved = {*parameter_names(cls), *(field.attribute for field in fields.declared(cls).values())}
        for name in stored.extra:
            member = inspect.getattr_static(cls, name, None)
            if name in reserved or member is not None or (name.startswith("_") and hasattr(cls, name)):
                raise ValueError(f"the attribute {name!r} would shadow a part of the class")
        vars(instance).update(stored.extra)
        if sklearn_steps.class_named(stored.name):
            return sklearn_steps.with_fitted(instance, stored.fitted)
        is_unfitted = not stored.fitted and isinstance(instance, BaseEstimator)
        return instance if is_unfitted else fields.load(instance, stored.fitted)
    except ValueError as fault:
        raise ValueError(f"in {stored.name}, {fault}") from None


def _constructed(cls: type, parameters: dict[str, Any]) -> object:
    """A parameter that the file lacks takes its default."""
    if not issubclass(cls, BaseEstimator):
        return object.__new__(cls)
    signature = inspect.signature(cls).parameters
    for name, parameter in signature.items():
        fields.require(
            name in parameters or parameter.default is not parameter.empty, f"the parameter {name} is missing"
        )
    # scikit-learn removes parameters now and then, but bagmix never does.
    if (unknown := parameters.keys() - signature.keys()) and not sklearn_steps.class_named(cls.__name__):
        raise ValueError(f"the parameter {min(unknown)!r} is unknown; a newer bagmix may have written it")
    return cls(**{name: value for name, value in parameters.items() if name in signature})


def _without_folders(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: None if name in _NEVER_SAVED else value for name, value in parameters.items()}


def _describe(value: object) -> str:
    if inspect.isroutine(value) or isinstance(value, type):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    return f"an object of class {type(value).__module__}.{type(value).__qualname__}"
