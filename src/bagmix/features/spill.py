"""A temporary file for bags that are too costly to compute twice and too many to hold."""

import os
import tempfile
import threading
import uuid
import weakref
from functools import lru_cache

from bagmix.data.bags import Bag
from bagmix.features.cache import read_bag, write_bag
from bagmix.utils.atomic import errors_naming


class Spill:
    """Each process has a file of its own. Pickling sends only a token, by which a process finds its spill."""

    def __init__(self, token: str | None = None) -> None:
        self._token = token or uuid.uuid4().hex
        self._process = -1
        self._lock = threading.Lock()
        self._bag_locks: dict[tuple[int, int], threading.Lock] = {}
        _open_spills[self._token] = self

    def __reduce__(self) -> tuple[object, ...]:
        return _in_this_process, (self._token,)

    def load(self, number: int, lazy: Bag) -> Bag:
        # Threads that want the same bag wait for the first of them to compute it.
        with self._bag_locks.setdefault((os.getpid(), number), threading.Lock()):
            return self._read_or_compute(number, lazy)

    def _read_or_compute(self, number: int, lazy: Bag) -> Bag:
        with self._lock:
            if self._process != os.getpid():  # a forked child would share its parent's file offset
                self._file = tempfile.TemporaryFile(prefix="bagmix-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self._offsets: dict[int, int] = {}
                self._process = os.getpid()
            if number in self._offsets:
                self._file.seek(self._offsets[number])
                return read_bag(self._file)
        bag = lazy.load()
        with self._lock, errors_naming(tempfile.gettempdir()):
            offset = self._file.seek(0, os.SEEK_END)
            write_bag(self._file, bag)
            self._file.flush()  # or a forked child would write the buffer a second time
            self._offsets[number] = offset
        return bag


_open_spills: weakref.WeakValueDictionary[str, Spill] = weakref.WeakValueDictionary()


@lru_cache(maxsize=4)
def _in_this_process(token: str) -> Spill:
    """A worker unpickles its bags again for every pass. The cache keeps their spill open from one pass to the next."""
    return _open_spills.get(token) or Spill(token)
