"""Finished work, kept so that a killed run can go on.

A run is deterministic, so a piece of work is known by its place in the run. A resumed run starts from the top, and
each piece that is in the store comes back at once. Without a store, and on worker threads, all of this does nothing.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

Value = TypeVar("Value")

SECONDS_BETWEEN_SAVES = 2.0


class Store(Protocol):
    def __contains__(self, key: str) -> bool: ...

    def read(self, key: str) -> Any: ...

    def write(self, key: str, value: Any) -> None:
        """Also drops the keys that start with this one and a dot, which were steps toward it."""


@dataclass
class _Scope:
    store: Store
    prefix: str
    pieces: int = 0

    def next_key(self) -> str:
        self.pieces += 1
        return f"{self.prefix}.{self.pieces}"


_scope: ContextVar[_Scope | None] = ContextVar("journal", default=None)


@contextmanager
def kept_in(store: Store | None, prefix: str = "run") -> Iterator[None]:
    token = _scope.set(None if store is None else _Scope(store, prefix))
    try:
        yield
    finally:
        _scope.reset(token)


def remembered(compute: Callable[[], Value], rng: np.random.Generator | None = None) -> Value:
    """`compute()`, which may draw from `rng`, but must change nothing else."""
    if (scope := _scope.get()) is None:
        return compute()
    key = scope.next_key()
    if key in scope.store:
        value, state = scope.store.read(key)
        if rng is not None:
            rng.bit_generator.state = state
        return value
    with kept_in(scope.store, key):
        value = compute()
    scope.store.write(key, (value, rng and rng.bit_generator.state))
    return value


def resumed(count: int, produce: Callable[[int], Iterator[Value]]) -> Iterator[Value]:
    """`count` results, where `produce(first)` yields those from number `first` on."""
    if (scope := _scope.get()) is None:
        yield from produce(0)
        return
    key, done = scope.next_key(), 0
    while f"{key}.{done}" in scope.store:
        yield scope.store.read(f"{key}.{done}")
        done += 1
    rest = produce(done)
    for number in range(done, count):
        with kept_in(None):  # whether `produce` runs on this thread must not change the keys
            value = next(rest)
        scope.store.write(f"{key}.{number}", value)
        yield value


class LoopState:
    """The latest state of a loop, saved now and then."""

    def __init__(self) -> None:
        self._scope, self._due = _scope.get(), time.monotonic() + SECONDS_BETWEEN_SAVES
        self._key = self._scope.next_key() if self._scope else ""

    def restore(self) -> Any:
        return self._scope.store.read(self._key) if self._scope and self._key in self._scope.store else None

    def offer(self, state: Callable[[], Any]) -> None:
        if self._scope and (start := time.monotonic()) >= self._due:
            self._scope.store.write(self._key, state())
            self._due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - start))
