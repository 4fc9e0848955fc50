"""Finished work, kept so that a killed run can go on.

Each piece of work has a name, and pieces nest, so a key reads like `fit-model.codebook.try-0`. A resumed run
starts from the top, and each piece that is in the store comes back at once. Without a store, and on worker threads,
all of this does nothing.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from bagmix.utils.fields import Field

Value = TypeVar("Value")

SECONDS_BETWEEN_SAVES = 2.0
_AS_IT_IS = Field()


class Store(Protocol):
    def __contains__(self, key: str) -> bool: ...

    def read(self, key: str) -> Any: ...

    def write(self, key: str, value: object) -> None:
        """Also drops the keys that start with this one and a dot, which were steps toward it."""


@dataclass
class _Scope:
    store: Store
    key: str = "fit-model"
    uses: Counter[str] = field(default_factory=Counter)

    def inner(self, name: str) -> "_Scope":
        """A name that comes again is numbered, which is sound since a resumed run does its work in the same order."""
        self.uses[name] += 1
        return _Scope(self.store, f"{self.key}.{name}" + f"+{self.uses[name]}" * (self.uses[name] > 1))


_scope: ContextVar[_Scope | None] = ContextVar("checkpoint scope", default=None)


@contextmanager
def _entered(scope: _Scope | None) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def _inner(name: str) -> _Scope | None:
    return (scope := _scope.get()) and scope.inner(name)


def checkpoints_in(store: Store | None) -> AbstractContextManager[None]:
    return _entered(None if store is None else _Scope(store))


def checkpoint_scope(name: str) -> AbstractContextManager[None]:
    """Keeps the keys of the work inside apart from those of similar work."""
    return _entered(_inner(name))


def checkpointed(
    name: str, compute: Callable[[], Value], rng: np.random.Generator | None = None, saved_as: Field = _AS_IT_IS
) -> Value:
    """`compute()`, which may draw from `rng`, but must change nothing else."""
    if (scope := _inner(name)) is None:
        return compute()
    if scope.key in scope.store:
        stored, state = scope.store.read(scope.key)
        if rng is not None:
            rng.bit_generator.state = state
        return saved_as.load(stored, {})
    with _entered(scope):
        value = compute()
    scope.store.write(scope.key, (saved_as.dump(value), rng and rng.bit_generator.state))
    return value


def checkpointed_series(
    name: str, count: int, produce: Callable[[int], Iterator[Value]], saved_as: Field = _AS_IT_IS
) -> Iterator[Value]:
    """`count` results, where `produce(first)` yields those from number `first` on."""
    if (scope := _inner(name)) is None:
        yield from produce(0)
        return
    done = 0
    while f"{scope.key}-{done}" in scope.store:
        yield saved_as.load(scope.store.read(f"{scope.key}-{done}"), {})
        done += 1
    rest = produce(done)
    for number in range(done, count):
        with _entered(None):  # whether `produce` runs on this thread must not change the keys
            value = next(rest)
        scope.store.write(f"{scope.key}-{number}", saved_as.dump(value))
        yield value


class LoopCheckpoint(Generic[Value]):
    """The latest state of a loop. It is saved now and then, so that saving takes a twentieth of the time at most."""

    def __init__(self, name: str) -> None:
        self._scope, self._due = _inner(name), time.monotonic() + SECONDS_BETWEEN_SAVES

    def restore(self) -> Value | None:
        scope = self._scope
        return scope.store.read(scope.key) if scope and scope.key in scope.store else None

    def save_if_due(self, state: Callable[[], Value]) -> None:
        if self._scope and (start := time.monotonic()) >= self._due:
            self._scope.store.write(self._scope.key, state())
            self._due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - start))
