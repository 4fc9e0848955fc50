"""Writing vectors to a .npy file as they are made."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bagmix.evaluation import chunks
from bagmix.io.atomic import atomic_write
from bagmix.io.csv_text import csv_row

_CHUNK_VALUES = 2**24


def names_file(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".npy") + ".paths.csv")


def write_vectors(path: Path, transform: Callable[[Any], Any], items: Any, names: list[str]) -> int:
    """Writes float32 rows and the list of their names, and returns the length of a row."""

    def vectors_of(chunk: Any) -> np.ndarray:
        vectors = transform(chunk)
        if not hasattr(vectors, "shape"):
            raise ValueError("this model gives bags, not vectors")
        return np.ascontiguousarray(vectors.toarray() if sparse.issparse(vectors) else vectors, "<f4")

    first = vectors_of(items[:1])
    length = first.shape[1]
    with atomic_write(names_file(path)) as listing, atomic_write(path) as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (len(names), length)}
        )
        file.write(first.data)
        for chunk in chunks(items[1:], max(1, min(1024, _CHUNK_VALUES // length))):
            file.write(vectors_of(chunk).data)
        listing.write("".join(map(csv_row, ["path", *names])).encode(errors="surrogateescape"))
    return length
