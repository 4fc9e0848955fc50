"""What the subclasses of scikit-learn's estimators share."""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, DensityMixin

Method = TypeVar("Method", bound=Callable[..., Any])


def on_kernels(method: Method) -> Method:
    """Where the kernels would pass over a user's own step, or cannot read the arrays, scikit-learn's method runs."""

    @wraps(method)
    def chosen(self: BaseEstimator, *arguments: Any, **keywords: Any) -> Any:
        if _overrides_a_step(self) or get_config()["array_api_dispatch"]:
            return getattr(original_of(self.__class__), method.__name__)(self, *arguments, **keywords)
        return method(self, *arguments, **keywords)

    return cast(Method, chosen)


@cache
def original_of(cls: type) -> Any:
    """The class of scikit-learn's that this one replaces."""
    ours = next(each for each in cls.__mro__ if each.__module__.startswith(f"{__package__}."))
    return ours.__bases__[-1]


def _overrides_a_step(estimator: BaseEstimator) -> bool:
    """It is asked at each call, because a step may be set at any time, on a class or on the estimator itself."""
    original = original_of(estimator.__class__)
    owners = estimator, *(each for each in estimator.__class__.__mro__ if each not in original.__mro__)
    return not all(_steps(original).isdisjoint(vars(each)) for each in owners)


@cache
def _steps(original: type) -> frozenset[str]:
    private = (name for name in dir(original) if name.startswith("_") and not name.endswith("__"))
    return frozenset(name for name in private if callable(getattr(original, name, None)))


class _Reached(Exception):
    pass


class Stop:
    """In an array's place, it ends one of scikit-learn's fits at the point where that array would be read."""

    def __array__(self, *_: object, **__: object) -> None:
        raise _Reached


def checked_by_sklearn(estimator: BaseEstimator, X: object = Stop(), **keywords: object) -> BaseEstimator:
    """A copy, after what comes before a `Stop` in scikit-learn's own fit. That is the public way to its checks."""
    original, probe = original_of(estimator.__class__), copy.copy(estimator)
    fit = original.fit_predict if issubclass(original, DensityMixin) else original.fit  # the one that does the work
    with suppress(_Reached):
        fit(probe, X, **keywords)
    return probe


def result_type(*arrays: object) -> type[np.floating]:
    """scikit-learn computes in the type of its input, and programs rely on the type of what it returns."""
    types = (getattr(X, "dtypes", [getattr(X, "dtype", None)]) for X in arrays)  # a frame has one for each column
    return np.float32 if {_name(each) for own in types for each in own} == {"float32"} else np.float64


@lru_cache(typed=True)  # NumPy takes longer to name a type than the kernels to score a row
def _name(dtype: object) -> str:
    return str(dtype).lower()
