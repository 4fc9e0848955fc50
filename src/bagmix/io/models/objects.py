"""An estimator as a model file holds it: a public class's name, its parameters, and its fitted fields."""

import inspect
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from bagmix.io.models import parameters as model_parameters
from bagmix.io.models import sklearn_steps
from bagmix.utils import fields

_NEVER_SAVED = ("cache", "memory")  # folders on the saving machine, whose files a later run would trust
# The modules of the classes that recipes use, and that are not public.
_OF_RECIPES = {
    "BagSummaries": "encoding.summaries.encoder",
    "Recipe": "workflows.pipeline",
    "SVMRegressor": "classify.svm.heads",
    "SVMTagger": "classify.svm.heads",
    "SmallBagKernels": "encoding.small_bags",
    "WhitenedPCA": "encoding.whitening",
}
_OUTPUTS = [{}, *({"transform": kind} for kind in ("default", "pandas", "polars"))]


@dataclass
class Stored:
    name: str
    parameters: dict[str, object]
    fitted: dict[str, object]
    extra: dict[str, object]  # attributes that the class does not declare, such as a note that the user attached


def class_named(name: str) -> type | None:
    if name in _OF_RECIPES:
        return getattr(import_module(f"bagmix.{_OF_RECIPES[name]}"), name)
    package = import_module("bagmix")
    found = getattr(package, name) if name in package.__all__ else sklearn_steps.class_named(name)
    return found if isinstance(found, type) else None


def parameter_names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters) if issubclass(cls, BaseEstimator) else []


def taken_apart(instance: object) -> Stored:
    cls = type(instance)
    if class_named(cls.__name__) is not cls:
        remedy = "; use pickle or joblib, as with scikit-learn" * cls.__module__.startswith("bagmix.compat")
        raise ValueError(f"a model file cannot hold {_describe(instance)}{remedy}")
    rest = dict(sorted(vars(instance).items()))
    parameters = {name: rest.pop(name) for name in parameter_names(cls) if name in rest}
    if cls.__name__ in sklearn_steps.STEPS:
        fitted, extra = sklearn_steps.fitted_and_extra(instance, rest)
    else:
        known = {*(field.attribute for field in fields.declared(cls).values()), *getattr(cls, "_not_saved", ())}
        fitted, extra = fields.dump(instance), {name: value for name, value in rest.items() if name not in known}
    stored = Stored(cls.__name__, _without_folders(parameters), fitted, extra)
    put_together(stored)  # so that no file is written that could not be loaded
    return stored


def put_together(stored: Stored) -> object:
    """Of the class's code, only the constructor, the checks, and the rebuilding of what is derived are run."""
    cls = class_named(stored.name)
    if cls is None:
        raise ValueError(f"unknown class {stored.name!r}; a newer bagmix may have written it")
    try:
        instance = _constructed(cls, _without_folders(stored.parameters))
        is_step, declared = stored.name in sklearn_steps.STEPS, fields.declared(cls).values()
        reserved = {*vars(instance), *(field.attribute for field in declared)}
        for name in stored.extra:
            member = inspect.getattr_static(cls, name, None)
            is_taken = name in reserved or member is not None or (name.startswith("_") and hasattr(cls, name))
            if is_taken or (is_step and not sklearn_steps.is_extra(name)):
                raise ValueError(f"the attribute {name!r} would shadow a part of the class")
        for name in sklearn_steps.OUTPUT_SETTINGS & stored.extra.keys():
            fields.require(stored.extra[name] in _OUTPUTS, f"the attribute {name} is not a setting of set_output")
        for field in declared:  # a field that the file lacks stays absent, whatever the constructor set
            vars(instance).pop(str(field.attribute), None)
        vars(instance).update(stored.extra)
        if not isinstance(instance, BaseEstimator):
            return fields.load(instance, stored.fitted)
        (model_parameters.check_sklearn if _has_sklearn_parameters(cls) else model_parameters.check_own)(instance)
        if stored.fitted:
            (sklearn_steps.set_fitted if is_step else fields.load)(instance, stored.fitted)
        if "classes" in stored.fitted and not hasattr(instance, "partial_fit"):  # which may begin with one class
            fields.require(len(instance.classes_) >= 2, "the field classes must have two classes or more")
        return instance
    except ValueError as fault:
        raise ValueError(f"in {stored.name}, {fault}") from None


def _constructed(cls: type, parameters: dict[str, object]) -> object:
    """A parameter that the file lacks takes its default."""
    if not issubclass(cls, BaseEstimator):
        return object.__new__(cls)
    signature = inspect.signature(cls).parameters
    for name, parameter in signature.items():
        fields.require(
            name in parameters or parameter.default is not parameter.empty, f"the parameter {name} is missing"
        )
    # scikit-learn removes parameters now and then, but bagmix never does.
    if (unknown := parameters.keys() - signature.keys()) and not _has_sklearn_parameters(cls):
        raise ValueError(f"the parameter {min(unknown)!r} is unknown; a newer bagmix may have written it")
    # It marks one that is on its way out by a default of "deprecated", which other releases would refuse.
    kept = {name: value for name, value in parameters.items() if not (isinstance(value, str) and value == "deprecated")}
    return cls(**{name: value for name, value in kept.items() if name in signature})


def _has_sklearn_parameters(cls: type) -> bool:
    return cls.__name__ in sklearn_steps.STEPS or issubclass(cls, Pipeline)


def _without_folders(parameters: dict[str, object]) -> dict[str, object]:
    return {name: None if name in _NEVER_SAVED else value for name, value in parameters.items()}


def _describe(value: object) -> str:
    if inspect.isroutine(value) or isinstance(value, type | np.ufunc):
        return f"the {'class' if isinstance(value, type) else 'function'} {value.__name__}"
    return f"an object of class {type(value).__module__}.{type(value).__qualname__}"
