"""Knowing that a fitted array has not been edited, without reading it.

An edit must take effect, but comparing a large model with a copy costs far more than scoring a row. An array cannot
change while only its estimator refers to it. So it is compared only if it has been read from the estimator since the
last comparison, or if something else still refers to it.
"""

import sys
from collections.abc import Sequence
from inspect import getattr_static
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from bagmix.utils.typing import Floats

_SMALL = 2**13  # values, below which it is quicker to compare bytes
_unread: WeakValueDictionary[int, "Snapshot"] = WeakValueDictionary()  # by the id of each array that is watched


class Watched:
    """An attribute that is kept in the estimator's `__dict__` as usual, and notes when it is read."""

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    def __get__(self, owner: object, kind: type | None = None) -> Floats:
        if owner is None or self.name not in vars(owner):
            raise AttributeError(f"{getattr(kind, '__name__', kind)!r} object has no attribute {self.name!r}")
        _unread.pop(id(value := vars(owner)[self.name]), None)
        return value

    def __set__(self, owner: object, value: ArrayLike) -> None:
        _unread.pop(id(vars(owner).get(self.name)), None)
        vars(owner)[self.name] = value

    def __delete__(self, owner: object) -> None:
        self.__get__(owner, type(owner))
        del vars(owner)[self.name]


class Snapshot:
    """Copies of some of an estimator's attributes. Those that are not `Watched` are compared every time."""

    def __init__(self, owner: object, names: Sequence[str]) -> None:
        self.copies = {name: np.array(getattr(owner, name)) for name in names}
        self.watchable = {name for name in names if isinstance(getattr_static(type(owner), name, None), Watched)}
        self.watched: dict[str, object] = {}  # these references keep the ids from being used again

    def is_current(self, owner: object) -> bool:
        attributes = vars(owner)
        for name in self.copies:
            is_same = name in self.watched and self.watched[name] is attributes.get(name)
            if not (is_same and _unread.get(id(attributes[name])) is self) and not self._compare(owner, name):
                self.watched.clear()
                return False
        return True

    def _compare(self, owner: object, name: str) -> bool:
        if name in self.watchable and name in vars(owner):
            self.watched[name] = vars(owner)[name]
            if _is_private(self.watched, name):  # before the comparison, so that a read during it is not missed
                _unread[id(self.watched[name])] = self
        value, copy = np.asarray(vars(owner)[name] if name in vars(owner) else getattr(owner, name)), self.copies[name]
        if value.shape != copy.shape or value.dtype != copy.dtype:
            return False
        return value.tobytes() == copy.tobytes() if copy.size < _SMALL else bool((value == copy).all())


def _is_private(holder: dict[str, object], name: str) -> bool:
    """Whether only the estimator and `holder` refer to the array, and nothing else to the memory that it views."""
    alone = {name: object()}
    if sys.getrefcount(holder[name]) != sys.getrefcount(alone[name]) + 1:
        return False
    link = holder[name]
    while type(link) is np.ndarray and link.base is not None:
        if sys.getrefcount(link.base) != sys.getrefcount(alone[name]):
            return False
        link = link.base
    return type(link) in (np.ndarray, bytes)
