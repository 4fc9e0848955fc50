"""Vectors that are kept on disk once they outgrow memory."""

import mmap
import shutil
import tempfile

import numpy as np

from bagmix.runtime.memory import memory_limit
from bagmix.utils.typing import Floats

MOST_HELD_BYTES = 2**31


def room_for_vectors(count: int, length: int) -> Floats:
    """An unfilled float32 matrix. A large one is a memory map of a temporary file, which ends with it."""
    size = 4 * count * length
    if size <= min(MOST_HELD_BYTES, memory_limit() // 4):
        return np.empty((count, length), np.float32)
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"{count:,} vectors of length {length:,} would need {size / 1e9:,.1f} GB of memory or of disk, and "
            f"{folder} has {free / 1e9:,.1f} GB. Set TMPDIR to a larger disk, or give fewer `components`"
        )
    with tempfile.TemporaryFile(prefix="bagmix-") as file:
        return np.memmap(file, np.float32, "w+", shape=(count, length))


def release_pages(matrix: object) -> None:
    """Lets the system take back what has been touched of a memory map, whose values stay. Call it after each part."""
    is_shared = False  # otherwise the pages may hold the only copy of a change
    while isinstance(matrix, np.ndarray):
        is_shared = isinstance(matrix, np.memmap) and matrix.mode != "c"
        matrix = matrix.base
    if is_shared and isinstance(matrix, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        matrix.madvise(mmap.MADV_DONTNEED)
