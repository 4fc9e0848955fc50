"""The user's own descriptors, one file a bag."""

import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from bagmix.data.bags import Bag, loaded_bag, name_of
from bagmix.data.blocks import Block
from bagmix.data.inputs import (
    Kind,
    as_bags,
    identify,
    names_in,
    names_of_bags,
    set_names_in,
)
from bagmix.data.tables import without_group_keys
from bagmix.features.base import DESCRIPTOR_SUFFIXES, Features
from bagmix.features.tiles import are_tiles, with_positions_apart
from bagmix.utils import fields
from bagmix.utils.errors import UnreadableFile, import_extra, one_line
from bagmix.utils.numpy_files import ArchivedArray, archived_arrays, read_header
from bagmix.utils.typing import BagsLike, FilePath
from bagmix.utils.unpacking import check_unpacked_size

StoredArray: TypeAlias = Any  # an HDF5 data set or an ArchivedArray, which has a shape and a type before it is read

_DESCRIPTOR_NAMES = ("features", "descriptors", "feats", "embeddings")
_POSITION_NAMES = ("coords", "xy", "coordinates", "positions")
_SIZE_NAMES = ("image_size",)
_SLIDE_SIDES = ("level0_width", "level0_height")  # TRIDENT's attributes of the positions
_CHUNK_BYTES = 4000  # what HDF5 takes to keep track of a chunk that it reads, even one that was never written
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
    TRIDENT's attributes `level0_width` and `level0_height` serve as the image's size.

    If the bags in `fit` have columns `x` and `y` of whole numbers, no `z`, and four others or more, then those two are
    the tiles' positions, and no features.

    Examples
    --------
    >>> np.savez("slide.npz", features=np.ones((100, 16)), coords=np.zeros((100, 2)))
    >>> (bag,) = bagmix.DescriptorFiles().transform(["slide.npz"])
    >>> bag.load()
    <Bag of 100 x 16, with positions>
    """

    _fields: ClassVar = {
        # A model that was saved without this field was trained on the positions' bounding boxes, and keeps to them.
        "reads_slide_size": fields.choice(True, False).at("_reads_slide_size").optional(),
        "positions_in_columns": fields.choice(True, False).at("_has_position_columns").optional(),
        "feature_names_in": fields.INPUT_COLUMNS["feature_names_in"],
    }
    _reads_slide_size = _has_position_columns = False

    def __init__(self) -> None:
        self._reads_slide_size = True

    def fit(self, X: Any = None, y: object = None) -> Self:
        """Learn the names of the columns, if the bags have any. No file is read.

        Parameters
        ----------
        X : sequence, default=None
            As for `transform`.
        y : object, default=None
            Ignored.

        Returns
        -------
        self
        """
        set_names_in(self, names := names_of_bags(X))
        self._has_position_columns = names is not None and are_tiles(self._listed(X), names)
        return self

    def transform(self, X: BagsLike) -> list[Bag]:
        """Make a lazy bag for each file: it is read whenever it is used, and not kept.

        Parameters
        ----------
        X : sequence of path-like, Bag or array-like of shape (n_rows, n_features)

        Returns
        -------
        bags : list of Bag
        """
        return super().transform(self._listed(X))

    def _listed(self, X: Any) -> list[Any]:
        is_one_array = identify(X := without_group_keys(X))[0] in (Kind.BAG, Kind.MATRIX, Kind.STACK)
        return super()._listed([bag.item for bag in as_bags(X)] if is_one_array else X)

    def _takes_pictures(self) -> bool:
        return False

    def _checked_contents(self, source: FilePath) -> np.ndarray:
        bag = self._describe(source)
        if not len(bag):
            raise UnreadableFile(source, "it holds no descriptors")
        try:
            Block(bag.descriptors).check_finite()
        except ValueError as fault:
            raise UnreadableFile(source, str(fault)) from None
        return bag.descriptors

    def _describe(self, source: object) -> Bag:
        name = name_of(source)
        if name is None:
            bag = loaded_bag(source, names := names_in(self))
            return with_positions_apart(bag, names) if self._has_position_columns and names else bag
        try:
            return _read(Path(name), self._reads_slide_size)
        except UnreadableFile:
            raise
        except _FAULTS as fault:
            raise UnreadableFile(name, one_line(fault)) from None


def _read(path: Path, reads_slide_size: bool) -> Bag:
    suffix = path.suffix.lower()
    if suffix not in DESCRIPTOR_SUFFIXES:
        raise ValueError("this model takes descriptor files (.npy, .npz, .h5 or .hdf5), and not pictures")
    if suffix == ".npy":
        with path.open("rb") as file:
            read_header(file, path.stat().st_size)
        return Bag(_without_unit_axes(np.lib.format.open_memmap(path, mode="r")))
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            return _from_named(archived_arrays(archive), ArchivedArray.check_size)
    h5py = import_extra("h5py", "hdf5")
    with h5py.File(path, "r") as file:
        datasets = {
            name: item for name, item in file.items() if isinstance(item, h5py.Dataset) and item.size is not None
        }
        slide_size = _slide_size(datasets) if reads_slide_size else None
        return _from_named(datasets, _check_dataset_size, slide_size)


def _check_dataset_size(dataset: StoredArray) -> None:
    """A chunk is unpacked whole, however little of it lies within the data set's shape."""
    n_bytes = dataset.nbytes
    if dataset.chunks:
        n_chunks = math.prod(math.ceil(size / side) for size, side in zip(dataset.shape, dataset.chunks, strict=True))
        n_bytes = n_chunks * (math.prod(dataset.chunks) * dataset.dtype.itemsize + _CHUNK_BYTES)
    check_unpacked_size(
        dataset.file.filename,  # which is another file if the data set is a link
        n_bytes,
        f"its data set {dataset.name!r}, of shape {dataset.shape}, unpacks to",
        "if that is meant, write all its values into the file, with no compression or chunks",
    )


def _from_named(
    arrays: Mapping[str, StoredArray],
    check_size: Callable[[StoredArray], None],
    frame: tuple[float, float] | None = None,
) -> Bag:
    """`frame` serves if no array gives the image's size."""
    by_name = {name.lower(): array for name, array in arrays.items()}

    def first_of(choices: tuple[str, ...]) -> StoredArray | None:
        return next((by_name[name] for name in choices if name in by_name), None)

    descriptors = first_of(_DESCRIPTOR_NAMES)
    if descriptors is None:
        others = [array for name, array in by_name.items() if name not in _POSITION_NAMES + _SIZE_NAMES]
        tables = [array for array in others if len(array.shape) > 1 and not array.dtype.hasobject]
        if len(tables) != 1:
            raise ValueError(f"it has no array named 'features', and holds {', '.join(arrays) or 'nothing'}")
        descriptors = tables[0]
    positions = first_of(_POSITION_NAMES)
    size = first_of(_SIZE_NAMES)
    for array in (descriptors, positions, size):
        if array is not None:
            check_size(array)
    xy = None if positions is None else _values(positions)
    if size is not None:
        frame = _width_and_height(_values(size))
    return Bag(_values(descriptors), xy, frame)


def _values(array: StoredArray) -> np.ndarray:
    if array.dtype.hasobject:  # their size is not known until they are read
        raise ValueError("it holds objects or rows of varying length; save plain arrays of numbers")
    return _without_unit_axes(np.asarray(array))


def _slide_size(datasets: Mapping[str, StoredArray]) -> tuple[float, float] | None:
    for dataset in datasets.values():
        if all(side in dataset.attrs for side in _SLIDE_SIDES):
            return _width_and_height(np.array([dataset.attrs[side] for side in _SLIDE_SIDES]))
    return None


def _width_and_height(size: np.ndarray) -> tuple[float, float]:
    if size.size != 2:
        raise ValueError(f"the image's size must be a width and a height, not {size.size:,} numbers")
    width, height = size.astype(np.float64).ravel().tolist()
    return width, height


def _without_unit_axes(array: np.ndarray) -> np.ndarray:
    """Drops the axes of length 1 in networks' outputs: (1, rows, cols), (rows, 1, cols) and (rows, cols, 1, 1)."""
    if array.ndim == 4 and array.shape[2:] == (1, 1):
        return array[:, :, 0, 0]
    if array.ndim == 3 and 1 in array.shape[:2]:
        return array.squeeze(array.shape.index(1))
    return array
