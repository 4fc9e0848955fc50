"""Writing vectors as they are made: to a .npy file with a list of their names beside it, or to one CSV table."""

import csv
import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from bagmix.data.slicing import Items, chunks
from bagmix.io.csv_text import csv_row
from bagmix.utils.atomic import atomic_write, errors_naming, move_over, open_private
from bagmix.utils.guard import Output

_CHUNK_VALUES = 2**24


def vector_outputs(path: Path) -> list[Output]:
    """The files that `write_vectors` writes for this name."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return [Output(path, "a table that bagmix encode wrote", _is_vector_table)]
    if suffix != ".npy" and suffix[1:2].isalpha():
        raise ValueError(f"{path}: vectors cannot be written as {suffix}; end the name with .npy or .csv")
    listing = _names_file(path)
    return [
        Output(path, f"an array that bagmix encode wrote, with {listing.name} beside it", _is_listed_array),
        Output(listing, f"a list of paths that bagmix encode wrote for {path.name}", lambda _: _owns_listing(path)),
    ]


def write_vectors(
    path: Path, partial: Path, transform: Callable[[Items], Items], items: Items, names: list[str]
) -> int:
    """Writes float32 rows and their names, and returns the length of a row.

    The rows gather in the file `partial`, and any that are there already are kept.
    """
    with errors_naming(path, partial):
        length = _gather_rows(partial, transform, items, len(names))
    if path.suffix.lower() == ".csv":
        _write_table(path, np.load(partial, mmap_mode="r"), names)
        return length
    with atomic_write(_names_file(path)) as listing:
        listing.writelines(_encoded(csv_row(name)) for name in ["path", *names])
        listing.flush()  # a full disk must show before the rows leave the checkpoint
        move_over(partial, path)
    return length


def _gather_rows(partial: Path, transform: Callable[[Items], Items], items: Items, n_rows: int) -> int:
    def vectors_of(chunk: Items) -> np.ndarray:
        vectors = transform(chunk)
        if not hasattr(vectors, "shape"):
            raise ValueError("this model gives bags, not vectors")
        return np.ascontiguousarray(vectors.toarray() if sparse.issparse(vectors) else vectors, "<f4")

    first = vectors_of(items[:1])
    length, header = first.shape[1], io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (n_rows, length)})
    with open(partial, "ab", opener=open_private) as file:
        done = max(0, file.tell() - header.tell()) // first.nbytes
        file.truncate(done and header.tell() + done * first.nbytes)
        if not done:
            file.write(header.getvalue() + first.tobytes())
        for chunk in chunks(items[max(done, 1) :], max(1, min(256, _CHUNK_VALUES // length))):
            file.write(vectors_of(chunk).data)
            file.flush()
        os.fsync(file.fileno())
    return length


def _write_table(path: Path, vectors: np.ndarray, names: list[str]) -> None:
    length = vectors.shape[1]
    numbers = ",%.9g" * length + "\n"  # nine digits tell any two float32 apart
    with atomic_write(path) as file:
        file.write(_encoded(csv_row("path", *range(length))))
        for name, vector in zip(names, vectors, strict=True):
            file.write(_encoded(csv_row(name).removesuffix("\n") + numbers % tuple(vector.tolist())))


def _encoded(line: str) -> bytes:
    return line.encode(errors="surrogateescape")


def _names_file(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".npy") + ".paths.csv")


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(64)


def _is_vector_table(path: Path) -> bool:
    numbered = csv_row("path", *range(64)).encode()
    heading = _first_line(path).rstrip()
    return heading.startswith(b"path,0") and numbered.startswith(heading)


def _is_listing(path: Path) -> bool:
    return _first_line(path).rstrip() == b"path"


def _owns_listing(path: Path) -> bool:
    """NAME and NAME.npy give their lists one name, so the list may be the other array's."""
    stem = path.name.removesuffix(".npy")
    others = {stem, f"{stem}.npy"} - {path.name}
    return _is_listing(_names_file(path)) and not any(_is_listed_array(path.parent / name) for name in others)


def _is_listed_array(path: Path) -> bool:
    """A user's own array, such as a slide's tiles, has no list of as many paths beside it."""
    try:
        n_rows = len(np.lib.format.open_memmap(path, "r"))
        with _names_file(path).open(encoding="utf-8", errors="replace", newline="") as listing:
            n_names = sum(1 for _ in csv.reader(listing)) - 1
    except (OSError, ValueError, TypeError, csv.Error):
        return False
    return n_names == n_rows and _is_listing(_names_file(path))
