"""The checks of a stored estimator's constructor parameters, which a fitted model goes on reading as it predicts."""

import inspect
import re
import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from bagmix.utils import fields
from bagmix.utils.fields import Field, array, choice, count, either, require, satisfying
from bagmix.utils.validation import check_parameters


def _instance(cls: type) -> Field:
    return satisfying(lambda value: isinstance(value, cls), f"a {cls.__name__}")


_NONE = choice(None)
_FUNCTION = satisfying(lambda value: value is None or (callable(value) and not isinstance(value, type)), "a function")
# Where scikit-learn's own checks let through what would fail later, or start threads without limit.
_OF_SKLEARN = {
    "n_jobs": either(count(-1024, 1024), _NONE),
    "n_neighbors": count(1),
    "degree": count(0, 2**31 - 1),
    "sample_steps": count(1, 1024),
    "ngram_range": satisfying(
        lambda value: array("two", lowest=1, highest=1024, kinds="i").load(value, {"two": 2}).any(), "a pair"
    ),
    "feature_range": satisfying(lambda value: array("two").load(value, {"two": 2}).size, "a pair"),
    "dtype": satisfying(lambda value: np.dtype(value).kind in "biuf", "a type of number"),
    "encoding": satisfying(lambda value: not "".encode(value).decode(value), "the name of an encoding"),
    "token_pattern": satisfying(lambda value: value is None or re.compile(value), "a regular expression"),
    "stop_words": satisfying(lambda value: value is None or all(isinstance(word, str) for word in value), "words"),
    "transformer_weights": satisfying(lambda value: all(map(np.isfinite, dict(value or {}).values())), "weights"),
    "func": _FUNCTION,
    "inverse_func": _FUNCTION,
    "kw_args": _NONE,
    "inv_kw_args": _NONE,
    "transform_input": either(_NONE, fields.list_of(_instance(str), "names")),
}
_MAY_BE_CALLABLE = ("func", "inverse_func", "dtype", "estimator")


check_own = check_parameters


def check_sklearn(step: BaseEstimator) -> None:
    for name in inspect.signature(type(step)).parameters:
        if callable(value := vars(step)[name]) and name not in _MAY_BE_CALLABLE:
            raise ValueError(f"the parameter {name} cannot be the function {getattr(value, '__name__', value)}")
        _check(step, name, _OF_SKLEARN.get(name, Field()))
    if vars(step).get("analyzer") == "word":
        _check(step, "token_pattern", _instance(str))
    if isinstance(step, Pipeline | FeatureUnion):
        name = "steps" if isinstance(step, Pipeline) else "transformer_list"
        _check(step, name, satisfying(lambda steps: _are_steps(steps, name == "steps"), "a list of (name, step)"))
    elif isinstance(step, FrozenEstimator):
        _check(step, "estimator", _instance(BaseEstimator))
    else:
        # `fit` is the public way to scikit-learn's checks of parameters. It runs them before it refuses the data.
        try:
            with warnings.catch_warnings(action="ignore"):
                clone(step).fit(None, None)
        except Exception as fault:
            require(not re.match(r"The '\w+' parameter", str(fault)), str(fault))


def _are_steps(steps: Sequence[tuple[str, object]], is_chain: bool) -> bool:
    return bool(steps) and all(
        isinstance(name, str)
        and (
            (isinstance(step, BaseEstimator) and (hasattr(step, "transform") or (is_chain and place == len(steps))))
            or step in ("passthrough", None if is_chain else "drop")
        )
        for place, (name, step) in enumerate(steps, 1)
    )


def _check(estimator: BaseEstimator, name: str, field: Field) -> None:
    with fields.naming(f"the parameter {name}"):
        field.load(vars(estimator)[name], {})
