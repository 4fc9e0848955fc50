"""The folder beside an output in which a long command keeps its finished work."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self

from bagmix.io.models.file import load, write_model
from bagmix.utils.atomic import atomic_write, make_private_folder

_MARKER = "run.json"
_VERSION = "bagmix version"
_TEMPORARY = re.compile(r"\.bagmix-\w+\.tmp")
# The keys of a fit's steps, and the rows of vectors. Nothing else in the folder was made here.
_WORK = re.compile(r"fit-.+|rows")


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()


class Checkpoint:
    """A store of finished work, as a context manager that keeps its folder only if the command fails with work done.

    `identity` names all that the result depends on. A run may resume only from a checkpoint with the same identity.
    """

    def __init__(self, output: Path, identity: Mapping[str, object], resume: bool) -> None:
        self.folder = output.with_name(output.name + ".checkpoint")
        self._identity = json.loads(json.dumps({_VERSION: version("bagmix"), **identity}, default=str))
        stored = self._stored_identity()
        self.found = stored is not None
        if not self.found and not self._is_vacant():
            raise ValueError(f"{self.folder}: the checkpoint would go here, but this is something else; move it")
        if stored is not None and resume:
            self._check_identity(stored)
        else:
            self._remove()
            if any(_WORK.fullmatch(path.name) for path in self._contents()):
                raise ValueError(f"{self.folder}: the earlier checkpoint cannot be deleted; delete it, or move it")

    def _is_vacant(self) -> bool:
        """A folder with no marker is ours only if a run was killed as it wrote one, which leaves a temporary file."""
        return not self.folder.is_file() and all(_TEMPORARY.fullmatch(path.name) for path in self._contents())

    def _contents(self) -> list[Path]:
        return list(self.folder.iterdir()) if self.folder.exists() else []

    def _stored_identity(self) -> dict[str, object] | None:
        """None unless bagmix wrote the marker: other tools keep a run.json too."""
        try:
            stored = json.loads((self.folder / _MARKER).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        return stored if isinstance(stored, dict) and _VERSION in stored else None

    def _remove(self) -> None:
        """The marker goes last, so a folder that keeps any of our files is still known for ours."""
        with suppress(OSError):  # Windows deletes no open file, and the user may have put files here
            for path in self._contents():
                if _WORK.fullmatch(path.name) or _TEMPORARY.fullmatch(path.name):
                    path.unlink()
            if self._contents() == [self.folder / _MARKER]:
                (self.folder / _MARKER).unlink()
            self.folder.rmdir()

    def _check_identity(self, stored: dict[str, object]) -> None:
        changed = [name for name in {**stored, **self._identity} if stored.get(name) != self._identity.get(name)]
        if changed:
            raise ValueError(
                f"{self.folder}: the checkpoint was made from other data or options (changed: {', '.join(changed)}); "
                "put back what is missing or changed, or leave out --resume to start again"
            )

    def __enter__(self) -> Self:
        make_private_folder(self.folder)
        with atomic_write(self.folder / _MARKER, private=True) as file:
            file.write(json.dumps(self._identity).encode())
        return self

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if fault is not None and any(_WORK.fullmatch(path.name) for path in self._contents()):
            fault.add_note(f"(the work so far is kept in {self.folder}, for --resume)")
        else:
            self._remove()

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()

    def read(self, key: str) -> object:
        return load(self.folder / key)

    def write(self, key: str, value: object) -> None:
        write_model(value, self.folder / key, is_checkpoint=True)
        for step in self.folder.glob(f"{key}.*"):
            with suppress(PermissionError):  # it may be open, on Windows; but it will never be read again
                step.unlink()
