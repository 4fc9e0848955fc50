"""Exceptions that callers may want to tell apart."""

import os
import re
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


def shell_word(text: str | os.PathLike[str]) -> str:
    """For a command that a message suggests. Windows' shells know only double quotes, and paths cannot hold those."""
    text = os.fspath(text)
    if sys.platform == "win32":
        return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'
    return shlex.quote(text)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as fault:
        # This Python's own pip finds bagmix installed, and fetches only what the extra adds.
        command = f'{shell_word(sys.executable)} -m pip install "bagmix[{extra}]"'
        command += " (in PowerShell, put & before it)" * command.startswith('"')
        raise ImportError(f"{fault.name} is not installed. To add it, run: {command}") from None
