"""The user's own descriptors, one file a bag."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from bagmix._errors import UnreadableFile, import_extra, one_line
from bagmix.bags import Bag, name_of
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features
from bagmix.rows import Rows

_DESCRIPTOR_NAMES = ("features", "descriptors", "feats", "embeddings")
_POSITION_NAMES = ("coords", "xy", "coordinates", "positions")
_SIZE_NAMES = ("image_size",)


class DescriptorFiles(Features):
    """Reads each .npy, .npz or HDF5 file as a lazy bag. Arrays and bags go by as they are.

    A .npy file holds the descriptors, one a row. The others hold `features` (or `descriptors`, or a single 2-D array
    under any name), and may hold `coords` (or `xy`) and `image_size`. HDF5 needs the extra `hdf5`.
    """

    def _reads(self, name: str) -> bool:
        return not super()._reads(name)

    def _check(self, source: Any) -> None:
        bag = self._describe(source)
        try:
            Rows(bag.descriptors).check_finite()
        except ValueError as fault:
            raise UnreadableFile(source, str(fault)) from None

    def _describe(self, source: Any) -> Bag:
        name = name_of(source)
        if name is None:
            return source.load() if isinstance(source, Bag) else Bag(source)
        try:
            return _read(Path(name))
        except (
            OSError,
            ValueError,
            EOFError,
            MemoryError,
            TokenError,
            zipfile.BadZipFile,
            zlib.error,
        ) as fault:
            raise UnreadableFile(name, one_line(fault)) from None


def _read(path: Path) -> Bag:
    suffix = path.suffix.lower()
    if suffix not in DESCRIPTOR_SUFFIXES:
        raise ValueError("this model takes descriptor files (.npy, .npz, .h5 or .hdf5), and not pictures")
    if suffix == ".npy":
        return Bag(_without_batch_axis(np.lib.format.open_memmap(path, mode="r")))
    with np.lib.npyio.NpzFile(path) if suffix == ".npz" else import_extra("h5py", "hdf5").File(path, "r") as arrays:
        return _from_named(arrays)


def _from_named(arrays: Mapping[str, Any]) -> Bag:
    names = {name.lower(): name for name in arrays}

    def first_of(choices: tuple[str, ...]) -> np.ndarray | None:
        return next((_without_batch_axis(np.asarray(arrays[names[name]])) for name in choices if name in names), None)

    descriptors = first_of(_DESCRIPTOR_NAMES)
    if descriptors is None:
        others = [
            name for name in names if name not in _POSITION_NAMES and len(getattr(arrays[names[name]], "shape", ())) > 1
        ]
        if len(others) != 1:
            raise ValueError(f"it has no array named 'features', and holds {', '.join(names.values()) or 'nothing'}")
        descriptors = first_of((others[0],))
    size = first_of(_SIZE_NAMES)
    return Bag(descriptors, first_of(_POSITION_NAMES), None if size is None else tuple(size.ravel().tolist()))


def _without_batch_axis(array: np.ndarray) -> np.ndarray:
    return array[0] if array.ndim == 3 and len(array) == 1 else array
