"""Write a file so that it is either whole or as it was before."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path`, or what it links to, if the block ends without an error.

    Without `sync` the file outlasts a killed process, but perhaps not a power cut.
    """
    with _file_beside(path) as (file, target):
        yield file
        file.flush()
        if sync:
            os.fsync(file.fileno())
        file.close()
        with suppress(OSError):  # There may be no older file, or no permissions on this file system.
            os.chmod(file.name, stat.S_IMODE(target.stat().st_mode))
        os.replace(file.name, target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the `OSError` that `atomic_write(path)` would raise, leaving nothing behind."""
    with _file_beside(path):
        pass


@contextmanager
def _file_beside(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, Path]]:
    name = os.fspath(path)
    target = Path(os.path.realpath(name))
    _check_target(name, target)
    temporary = target.with_name(f".bagmix-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            yield file, target
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, name) from error
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _check_target(name: str, target: Path) -> None:
    if name.endswith(os.sep) or target.is_dir():
        raise OSError(errno.EISDIR, "Is a folder, not a file", name)
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "The folder to write in does not exist", name)
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(os.stat(name).st_mode):  # Replacing a device or a pipe would destroy it.
            raise OSError(errno.EINVAL, "Not a regular file", name)
        if not os.access(name, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
