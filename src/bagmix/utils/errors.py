"""Exceptions that callers may want to tell apart."""

import os
import shlex
import sys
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
    return " ".join(text[:400].split())


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as fault:
        # This Python's own pip finds bagmix installed, and fetches only what the extra adds.
        command = f'{shlex.quote(sys.executable)} -m pip install "bagmix[{extra}]"'
        raise ImportError(f"{fault.name} is not installed. To add it, run: {command}") from None
