"""A temporary file for bags that are too costly to compute twice and too many to hold."""

import os
import tempfile
import threading
import uuid
import weakref
from functools import lru_cache
from typing import Any

from bagmix.data.bags import Bag
from bagmix.features.cache import read_bag, write_bag


class Spill:
    def __init__(self, token: str | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        self._process = -1
        self._lock = threading.Lock()
        self._turns: dict[tuple[int, int], threading.Lock] = {}
        _living[self._token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_this_process, (self._token,)

    def load(self, number: int, lazy: Bag) -> Bag:
        # Threads that want the same bag wait for the first of them to compute it.
        with self._turns.setdefault((os.getpid(), number), threading.Lock()):
            return self._read_or_compute(number, lazy)

    def _read_or_compute(self, number: int, lazy: Bag) -> Bag:
        with self._lock:
            if self._process != os.getpid():  # a forked child must not move its parent's place in the file
                self._file = tempfile.TemporaryFile(prefix="bagmix-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self._places: dict[int, int] = {}
                self._process = os.getpid()
            if number in self._places:
                self._file.seek(self._places[number])
                return read_bag(self._file)
        bag = lazy.load()
        with self._lock:
            place = self._file.seek(0, os.SEEK_END)
            write_bag(self._file, bag)
            self._file.flush()  # or a forked child would write the buffer a second time
            self._places[number] = place
        return bag


_living: weakref.WeakValueDictionary[str, Spill] = weakref.WeakValueDictionary()


@lru_cache(maxsize=4)
def _in_this_process(token: str) -> Spill:
    """A worker gets its bags anew for every pass, and keeps the last few spills between them."""
    return _living.get(token) or Spill(token)
