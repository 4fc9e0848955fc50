"""Writing vectors to a .npy file as they are made."""

import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from bagmix.data.slicing import Items, chunks
from bagmix.io.csv_text import csv_row
from bagmix.utils.atomic import atomic_write, errors_naming, move_over

_CHUNK_VALUES = 2**24


def names_file(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".npy") + ".paths.csv")


def write_vectors(
    path: Path, partial: Path, transform: Callable[[Items], Items], items: Items, names: list[str]
) -> int:
    """Writes float32 rows and the list of their names, and returns the length of a row.

    The rows gather in the file `partial`, and any that are there already are kept.
    """

    def vectors_of(chunk: Items) -> np.ndarray:
        vectors = transform(chunk)
        if not hasattr(vectors, "shape"):
            raise ValueError("this model gives bags, not vectors")
        return np.ascontiguousarray(vectors.toarray() if sparse.issparse(vectors) else vectors, "<f4")

    first = vectors_of(items[:1])
    length, header = first.shape[1], io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (len(names), length)}
    )
    with errors_naming(path, partial), open(partial, "ab") as file:
        done = max(0, file.tell() - header.tell()) // first.nbytes
        file.truncate(done and header.tell() + done * first.nbytes)
        if not done:
            file.write(header.getvalue() + first.tobytes())
        for chunk in chunks(items[max(done, 1) :], max(1, min(256, _CHUNK_VALUES // length))):
            file.write(vectors_of(chunk).data)
            file.flush()
        os.fsync(file.fileno())
    with atomic_write(names_file(path)) as listing:
        listing.write("".join(map(csv_row, ["path", *names])).encode(errors="surrogateescape"))
        listing.flush()  # a full disk must show before the rows leave the checkpoint
        move_over(partial, path)
    return length
