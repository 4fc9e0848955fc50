"""Exceptions that callers may want to tell apart."""

import os
from importlib import import_module
from types import ModuleType


class UnreadableFile(ValueError):
    """A file that cannot be used, with the reason."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{os.fspath(self.path)}: {self.cause}"


def one_line(error: BaseException) -> str:
    """What another library's exception says, short enough to serve as a cause."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text[:300].split())


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as fault:
        raise ImportError(
            f'{fault.name} is not installed. It comes with the extra "{extra}": '
            f'in a clone of bagmix, run pip install ".[{extra}]"'
        ) from None
