"""The guard that every file a command writes goes through."""

import errno
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from bagmix.utils.atomic import check_writable
from bagmix.utils.errors import one_line

_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP
_claimed: ContextVar[tuple[Path, ...]] = ContextVar("claimed outputs", default=())


@dataclass(frozen=True)
class Output:
    path: Path
    kind: str  # for a message, such as "a model file"
    is_of_kind: Callable[[Path], bool]


@contextmanager
def claimed(outputs: Sequence[Output], inputs: Sequence[Path]) -> Iterator[None]:
    """Refuses now any output that could not be written or would destroy something, and keeps other runs off them.

    `inputs` are the files and folders that the user named. Files inside those folders need not be listed: an output
    replaces only an earlier output, and the readers pass over that.
    """
    outputs = [output for output in outputs if output.path not in _claimed.get()]
    with ExitStack() as locks:
        for output in outputs:
            check_writable(output.path)
            locks.enter_context(_sole_writer(output.path))
        for output in outputs:
            _check_replaceable(output, inputs)
        locks.callback(_claimed.reset, _claimed.set((*_claimed.get(), *(output.path for output in outputs))))
        yield


def is_claimed(path: Path) -> bool:
    """Whether this run will replace the file. An earlier run may have left it in a folder that is being read."""
    namesakes = (output for output in _claimed.get() if output.name.lower() == path.name.lower())
    return any(output.exists() and path.exists() and path.samefile(output) for output in namesakes)


def _check_replaceable(output: Output, inputs: Sequence[Path]) -> None:
    path = output.path
    if not path.exists():
        return
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path}: the output would replace an input; choose another output")
    is_empty = path.stat().st_size == 0  # as mktemp leaves it
    if not is_empty and not output.is_of_kind(path):
        raise ValueError(
            f"{path}: the output would replace this file, which is not {output.kind}; "
            "choose another output, or delete the file first"
        )


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    """The lock is the system's, which ends with the process. A marker file would outlast a killed run."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    lock_file = target.with_name(f".{target.name}.lock")
    lock = FileLock(lock_file, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        cause = f"another run is writing this, and holds {lock_file}; wait for it, or choose another output"
        raise OSError(errno.EBUSY, cause, path) from None
    except OSError as fault:
        if fault.errno not in _NO_LOCKS:
            raise
        warnings.warn(
            f"{lock_file} cannot be locked ({one_line(fault)}), so nothing keeps a second run from writing {path}",
            stacklevel=1,
        )
    try:
        yield
    finally:
        with suppress(OSError):  # Removed while still held: later, it might be the next run's lock.
            if lock_file.stat().st_size == 0:
                lock_file.unlink()
        lock.release()
