"""Write a file so that it is either whole or as it was before."""

import errno
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bagmix.utils.errors import one_line

_IN_USE = "another program has this file open; close it there, or choose another output"
_SECONDS_TO_WAIT = 0.01, 0.03, 0.1, 0.3, 1.0


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, sync: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path`, or what it links to, if the block ends without an error.

    Without `sync` the file outlasts a killed process, but perhaps not a power cut. It has the permissions of the file
    that it replaces. A new one that is `private` can be read by its owner alone.
    """
    with _file_beside(path, private) as (file, target):
        yield file
        file.flush()
        if sync:
            os.fsync(file.fileno())
        file.close()
        _rename(Path(file.name), target)


def move_over(source: Path, path: Path) -> None:
    """As writing `source`'s bytes with `atomic_write`, but they are copied only if `path` is on another disk."""
    try:
        with _file_beside(path) as (empty, target), errors_naming(path, source):
            _copy_permissions(Path(empty.name), source)
            _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic_write(path) as file, source.open("rb") as finished:
            shutil.copyfileobj(finished, file)
        with suppress(PermissionError):
            source.unlink()


def make_private_folder(folder: str | os.PathLike[str]) -> None:
    """A folder that is there already keeps its permissions."""
    os.makedirs(folder, mode=0o700, exist_ok=True)


def open_private(name: str, flags: int) -> int:
    """An opener for `open`, whose new files can be read by their owner alone."""
    return os.open(name, flags, 0o600)


def _copy_permissions(model: Path, copy: Path) -> None:
    with suppress(OSError):  # There may be no older file, or no permissions on this file system.
        status = model.stat()
        if sys.platform != "win32":
            with suppress(PermissionError):  # one may give a file only to a group of one's own
                os.chown(copy, -1, status.st_gid)
        os.chmod(copy, stat.S_IMODE(status.st_mode))


def _rename(source: Path, target: Path) -> None:
    """Windows renames no file that is open, and its virus scanner opens each new one for a moment."""
    if sys.platform != "win32":
        return os.replace(source, target)
    for seconds in _SECONDS_TO_WAIT:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(seconds)
    raise OSError(errno.EACCES, _IN_USE, str(source))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the `OSError` that `atomic_write(path)` would raise, leaving nothing behind."""
    with _file_beside(path):
        pass


@contextmanager
def errors_naming(path: str | os.PathLike[str], stand_in: Path | None = None) -> Iterator[None]:
    """Put `path` in an `OSError` that names no file, as that of a full disk does, or that names its `stand_in`."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(stand_in)):
            raise OSError(error.errno, one_line(error), os.fspath(path)) from error
        raise


@contextmanager
def _file_beside(path: str | os.PathLike[str], private: bool = False) -> Iterator[tuple[BinaryIO, Path]]:
    name = os.fspath(path)
    target = Path(os.path.realpath(name))
    _check_target(name, target)
    temporary = target.with_name(f".bagmix-{secrets.token_hex(8)}.tmp")
    # It must not be open to others even for a moment, if the file that it will replace is not.
    opener = open_private if private or target.exists() else None
    try:
        with errors_naming(name, temporary), open(temporary, "xb", opener=opener) as file:
            _copy_permissions(target, temporary)
            yield file, target
    finally:
        with suppress(OSError):
            temporary.unlink()


def _check_target(name: str, target: Path) -> None:
    if name.endswith((os.sep, "/")) or target.is_dir():
        raise OSError(errno.EISDIR, "Is a folder, not a file", name)
    if sys.platform == "win32" and set('<>:"|?*') & set(Path(name).name):
        raise OSError(errno.EINVAL, 'On Windows, a name cannot have any of < > : " | ? *', name)
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "The folder to write in does not exist", name)
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(os.stat(name).st_mode):  # Replacing a device or a pipe would destroy it.
            raise OSError(errno.EINVAL, "Not a regular file", name)
        if not os.access(name, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
        if sys.platform == "win32":
            _rename(target, target)  # changes nothing, but fails if the file could not be replaced
