"""The arrays in .npy and .npz files, whose sizes can be checked before any of them is read."""

import math
from dataclasses import dataclass
from io import BytesIO
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from bagmix.utils.unpacking import check_unpacked_size

_HEADER_BYTES = 2**14  # NumPy refuses a header of over 10,000


@dataclass
class ArchivedArray:
    """An array in a .npz file. Like an HDF5 data set, it is read by `np.asarray`."""

    archive: ZipFile
    member: ZipInfo
    shape: tuple[int, ...]
    dtype: np.dtype

    def check_size(self) -> None:
        check_unpacked_size(
            str(self.archive.filename),
            self.member.file_size,
            f"its array {self.member.filename!r} unpacks to",
            "if that is meant, save it uncompressed",
        )

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        with self.archive.open(self.member) as file:
            return npy.read_array(file, allow_pickle=False)


def archived_arrays(archive: ZipFile) -> dict[str, ArchivedArray]:
    """Each array by its name. Only the headers are read."""
    arrays = {}
    for member in archive.infolist():
        if not member.filename.endswith(".npy") or member.filename.startswith("__MACOSX/"):
            continue
        # zipfile puts no bound on what one read gives under the other methods.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("it is not compressed as NumPy does it; save it with numpy.savez_compressed")
        with archive.open(member) as file:
            shape, dtype = read_header(file, member.file_size)
        arrays[member.filename.removesuffix(".npy")] = ArchivedArray(archive, member, shape, dtype)
    return arrays


def read_header(file: IO[bytes], file_size: int) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type of a .npy file's array, which the file must be large enough to hold."""
    head = BytesIO(file.read(_HEADER_BYTES))  # NumPy would read as long a header as the file declares
    is_first_version = npy.read_magic(head) == (1, 0)
    shape, _, dtype = npy.read_array_header_1_0(head) if is_first_version else npy.read_array_header_2_0(head)
    claimed = math.prod(shape) * max(dtype.itemsize, 1)
    held = file_size - head.tell()
    if claimed > held and not dtype.hasobject:  # objects are pickled, and so have no fixed size
        raise ValueError(
            f"it is truncated: a header declares {claimed:,} bytes of values, and {held:,} follow; "
            "copy or save the file again"
        )
    return shape, dtype
