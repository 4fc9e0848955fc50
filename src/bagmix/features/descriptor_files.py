"""The user's own descriptors, one file a bag."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from bagmix.data.bags import Bag, name_of
from bagmix.data.blocks import Block
from bagmix.data.inputs import Kind, as_bags, identify
from bagmix.data.tables import without_group_keys
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features
from bagmix.utils.errors import UnreadableFile, import_extra, one_line
from bagmix.utils.typing import BagsLike, FilePath

_DESCRIPTOR_NAMES = ("features", "descriptors", "feats", "embeddings")
_POSITION_NAMES = ("coords", "xy", "coordinates", "positions")
_SIZE_NAMES = ("image_size",)
# What NumPy, zipfile and h5py raise for a damaged file.
_FAULTS = (
    OSError,
    ValueError,
    TypeError,
    KeyError,
    EOFError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class DescriptorFiles(Features):
    """Reads each .npy, .npz or HDF5 file as a lazy bag. Arrays and bags go by as they are.

    A .npy file holds the descriptors, one a row. The others hold `features` (or `descriptors`, or a single 2-D array
    under any name), and may hold `coords` (or `xy`) and `image_size`. HDF5 needs the extra `hdf5`.

    Examples
    --------
    >>> np.savez("slide.npz", features=np.ones((100, 16)), coords=np.zeros((100, 2)))
    >>> (bag,) = bagmix.DescriptorFiles().transform(["slide.npz"])
    >>> bag.load()
    <Bag of 100 x 16, with positions>
    """

    def transform(self, X: BagsLike) -> list[Bag]:
        """Make a lazy bag for each file: it is read whenever it is used, and not kept.

        Parameters
        ----------
        X : sequence of path-like, Bag or array-like of shape (n_rows, n_features)

        Returns
        -------
        bags : list of Bag
        """
        is_one_array = identify(X := without_group_keys(X))[0] in (Kind.BAG, Kind.MATRIX, Kind.STACK)
        return super().transform([bag.item for bag in as_bags(X)] if is_one_array else X)

    def _reads(self, name: str) -> bool:
        return not super()._reads(name)

    def _check(self, source: FilePath) -> None:
        bag = self._describe(source)
        if not len(bag):
            raise UnreadableFile(source, "it holds no descriptors")
        try:
            Block(bag.descriptors).check_finite()
        except ValueError as fault:
            raise UnreadableFile(source, str(fault)) from None

    def _describe(self, source: object) -> Bag:
        name = name_of(source)
        if name is None:
            return source.load() if isinstance(source, Bag) else Bag(source)
        try:
            return _read(Path(name))
        except _FAULTS as fault:
            raise UnreadableFile(name, one_line(fault)) from None


def _read(path: Path) -> Bag:
    suffix = path.suffix.lower()
    if suffix not in DESCRIPTOR_SUFFIXES:
        raise ValueError("this model takes descriptor files (.npy, .npz, .h5 or .hdf5), and not pictures")
    if suffix == ".npy":
        return Bag(_without_unit_axes(np.lib.format.open_memmap(path, mode="r")))
    if suffix == ".npz":
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return _from_named(arrays)
    with import_extra("h5py", "hdf5").File(path, "r") as arrays:
        return _from_named(arrays)


def _from_named(arrays: Mapping[str, ArrayLike]) -> Bag:
    names = {name.lower(): name for name in arrays}

    def first_of(choices: tuple[str, ...]) -> np.ndarray | None:
        return next((_without_unit_axes(np.asarray(arrays[names[name]])) for name in choices if name in names), None)

    descriptors = first_of(_DESCRIPTOR_NAMES)
    if descriptors is None:
        others = [
            name for name in names if name not in _POSITION_NAMES + _SIZE_NAMES and _is_table(arrays, names[name])
        ]
        if len(others) != 1:
            raise ValueError(f"it has no array named 'features', and holds {', '.join(names.values()) or 'nothing'}")
        descriptors = first_of((others[0],))
    size = first_of(_SIZE_NAMES)
    frame = None if size is None else cast(tuple[float, float], tuple(size.astype(np.float64).ravel().tolist()))
    return Bag(descriptors, first_of(_POSITION_NAMES), frame)


def _is_table(arrays: Mapping[str, ArrayLike], name: str) -> bool:
    try:
        return getattr(arrays[name], "ndim", 0) > 1
    except ValueError:  # NumPy refuses to load a pickled object, such as a dict of metadata
        return False


def _without_unit_axes(array: np.ndarray) -> np.ndarray:
    """Drops the axes of length 1 in networks' outputs: (1, rows, cols), (rows, 1, cols) and (rows, cols, 1, 1)."""
    if array.ndim == 4 and array.shape[2:] == (1, 1):
        return array[:, :, 0, 0]
    if array.ndim == 3 and 1 in array.shape[:2]:
        return array.squeeze(array.shape.index(1))
    return array
