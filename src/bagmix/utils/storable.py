"""The private classes that a model file may hold."""

from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

STORABLE: dict[str, type] = {}


def storable(cls: _Class) -> _Class:
    """Let model files hold instances of `cls`, as their `__dict__` under the class's bare name."""
    known = STORABLE.get(cls.__name__, cls)
    if known.__module__ != cls.__module__:
        raise TypeError(f"the storable name {cls.__name__} is taken by {known.__module__}")
    STORABLE[cls.__name__] = cls
    return cls
