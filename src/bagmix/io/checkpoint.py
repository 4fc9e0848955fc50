"""The folder beside an output in which a long command keeps its finished work."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self

from bagmix.io.model_file import load, save_value
from bagmix.utils.atomic import atomic_write, remove_folder

_MARKER = "run.json"


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()


class Checkpoint:
    """A store of finished work, as a context manager that keeps its folder only if the command fails with work done.

    `identity` names all that the result depends on. A run may resume only from a checkpoint with the same identity.
    """

    def __init__(self, output: Path, identity: Mapping[str, object], resume: bool) -> None:
        self.folder = output.with_name(output.name + ".checkpoint")
        self._identity = json.loads(json.dumps({"bagmix version": version("bagmix"), **identity}, default=str))
        self.found = (self.folder / _MARKER).exists()
        # A folder with no marker is ours only if a run was killed as it wrote one, which leaves a temporary file.
        if (
            not self.found
            and self.folder.exists()
            and not all(path.name.startswith(".bagmix-") for path in self.folder.iterdir())
        ):
            raise ValueError(f"{self.folder}: the checkpoint would go here, but this is something else; move it")
        if self.found and resume:
            self._check_identity()
        elif self.folder.exists():
            shutil.rmtree(self.folder)

    def _check_identity(self) -> None:
        try:
            stored = dict(json.loads((self.folder / _MARKER).read_bytes()))
        except (ValueError, TypeError):
            raise ValueError(f"{self.folder}: the checkpoint is damaged; leave out --resume to start again") from None
        changed = [name for name in {**stored, **self._identity} if stored.get(name) != self._identity.get(name)]
        if changed:
            raise ValueError(
                f"{self.folder}: the checkpoint was made from other data or options (changed: {', '.join(changed)}); "
                "put back what is missing or changed, or leave out --resume to start again"
            )

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        with atomic_write(self.folder / _MARKER) as file:
            file.write(json.dumps(self._identity).encode())
        return self

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if fault is not None and any(path.name != _MARKER for path in self.folder.glob("*")):
            fault.add_note(f"(the work so far is kept in {self.folder}, for --resume)")
        else:
            remove_folder(self.folder)

    def __contains__(self, key: str) -> bool:
        return (self.folder / key).exists()

    def read(self, key: str) -> object:
        return load(self.folder / key)

    def write(self, key: str, value: object) -> None:
        save_value(value, self.folder / key)
        for step in self.folder.glob(f"{key}.*"):
            with suppress(PermissionError):  # it may be open, on Windows; but it will never be read again
                step.unlink()
