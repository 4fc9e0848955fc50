"""A global setting of another library, which we need at a value of our own for a while."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class HeldSetting(Generic[Value]):
    """Holds the setting at `ours` while any thread is inside, and then puts the user's value back."""

    def __init__(self, read: Callable[[], Value], write: Callable[[Value], object], ours: Value) -> None:
        self._read, self._write, self._ours = read, write, ours
        self._holders = 0
        self._lock = lock = threading.Lock()
        if hasattr(os, "register_at_fork"):  # Windows does not fork
            os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._users = self._read()
                self._write(self._ours)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._write(self._users)
