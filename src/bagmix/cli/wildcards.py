"""Wildcards in the names of inputs, which Windows' shells leave to the program."""

import glob
import sys
from pathlib import Path

_EXPLORERS_OWN = "desktop.ini", "thumbs.db"  # hidden files, which Windows' own commands would not match


def expanded(paths: list[Path]) -> list[Path]:
    """A pattern that matches nothing stays, so that an error names it."""
    return [each for path in paths for each in _matches(str(path)) or [path]] if sys.platform == "win32" else paths


def _matches(pattern: str) -> list[Path]:
    """Only * and ? are wildcards. Brackets are part of names such as photo[1].jpg."""
    found = sorted(glob.glob(pattern.replace("[", "[[]"))) if {"*", "?"} & set(pattern) else []
    return [path for path in map(Path, found) if path.name.lower() not in _EXPLORERS_OWN]
