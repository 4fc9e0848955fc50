"""Errors for scikit-learn's arguments, where one of our estimators has another name for them, or none."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar

Estimator = TypeVar("Estimator", bound=type)


def translating(**ours: str | None) -> Callable[[Estimator], Estimator]:
    """A class decorator. Each keyword is an argument of scikit-learn's, and its value the nearest of ours, if any."""

    def decorate(cls: Estimator) -> Estimator:
        for name, error in ("__init__", TypeError), ("set_params", ValueError):
            setattr(cls, name, _refusing(getattr(cls, name), cls, ours, error))
        return cls

    return decorate


def _refusing(
    method: Callable[..., object], cls: type, ours: Mapping[str, str | None], error: type[Exception]
) -> Callable[..., object]:
    @wraps(method)
    def checked(self: object, *arguments: Any, **keywords: Any) -> object:
        if type(self) is cls and (foreign := keywords.keys() & ours.keys()):  # a subclass may have added the argument
            name = min(foreign)
            nearest = f"The nearest here is {ours[name]}. " if ours[name] else ""
            raise error(
                f"{name} is an argument of scikit-learn's, and not of bagmix.{cls.__name__}. {nearest}"
                "The estimators in bagmix.compat take scikit-learn's arguments, with their meanings"
            )
        return method(self, *arguments, **keywords)

    return checked
