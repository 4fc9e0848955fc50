"""Where a pretrained network's files are, and a digest that tells it from every other."""

import errno
import hashlib
import os
import re
import sys
import threading
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache, lru_cache
from pathlib import Path

from bagmix.features.cache import file_digest
from bagmix.utils.errors import import_extra, one_line
from bagmix.utils.typing import FilePath

# Saved models hold a digest of these files, so the list cannot change.
_DEFINING_FILES = ("config.json", "*processor_config.json", "model*.safetensors", "model.safetensors.index.json")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_lock = threading.Lock()

_StampedFiles = tuple[tuple[Path, tuple[int, ...]], ...]


@dataclass(frozen=True)
class NetworkFiles:
    name: str
    folder: Path
    revision: str | None  # the hub's commit
    digest: str
    stamps: _StampedFiles  # Loaded weights are mapped from their files, so any write to those makes them stale.


def find_network(model: FilePath, revision: str | None = None, *, is_folder: bool = False) -> NetworkFiles:
    """The hub is asked only for a string of the form owner/name, that is not known to mean a folder."""
    name = os.fspath(model)
    if os.path.isdir(name):
        folder, revision = Path(name), None
    elif is_folder or not isinstance(model, str) or not _HUB_NAME.fullmatch(name):
        remedy = "the network's folder is missing; put it there, or work from the folder that holds it"
        raise FileNotFoundError(errno.ENOENT, remedy, os.path.abspath(name))
    else:
        folder = _download(name, revision)
        revision = folder.name
    files = sorted(file.absolute() for file in folder.iterdir() if _defines_network(file))
    if not any(file.suffix == ".safetensors" for file in files):
        raise OSError(
            f"cannot load the vision model {name}: it has no safetensors weights. Convert it, and give the folder"
        )
    stamps = tuple((file, _stamp(file)) for file in files)
    with _lock:  # The first thread reads the weights, and the others get its digest.
        digest = _digest(stamps)
    return NetworkFiles(name, folder, revision, digest, stamps)


def _defines_network(file: Path) -> bool:
    return any(fnmatch(file.name, pattern) for pattern in _DEFINING_FILES) and not file.name.startswith(".")


def _stamp(file: Path) -> tuple[int, ...]:
    """What changes with a file's contents, even if a copy has kept its size and date."""
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=16)
def _digest(stamps: _StampedFiles) -> str:
    lines = sorted(f"{file.name} {file_digest(file)}\n" for file, _ in stamps)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@cache
def _download(name: str, revision: str | None) -> Path:
    """transformers is only ever given a folder. Given a name, it may ask an online service to convert the weights."""
    hub = import_extra("huggingface_hub", "deep")
    quieten_unless_watched()
    try:
        folder = hub.snapshot_download(
            name, revision=revision, allow_patterns=list(_DEFINING_FILES), ignore_patterns="*/*"
        )
    except (OSError, ValueError) as fault:
        raise OSError(
            f"cannot load the vision model {name}: there is no folder {os.path.abspath(name)}, "
            f"and the hub did not give it: {one_line(fault)}"
        ) from None
    return Path(folder)


def quieten_unless_watched() -> None:
    if not sys.stderr.isatty():
        import_extra("transformers", "deep").utils.logging.disable_progress_bar()
