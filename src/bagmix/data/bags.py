"""Bags of descriptors, held or computed on demand."""

import os
from collections.abc import Callable, Iterable, Sized
from typing import Any, ClassVar, cast

import numpy as np
from scipy import sparse

from bagmix.data.frames import Names, as_frame, column_names, columns_of, stacked, with_columns
from bagmix.data.named_bags import named_bag
from bagmix.utils import fields
from bagmix.utils.arrays import check_unmasked, without_torch


class Bag:
    """The descriptors of one image, slide or utterance.

    Parameters
    ----------
    descriptors : array-like of shape (n_rows, n_features) or None
        A row for each descriptor. None, which OpenCV gives for a picture with no keypoints, is an empty bag.
        A data frame's columns are matched by their names.
    xy : array-like of shape (n_rows, 2), default=None
        Each descriptor's position in pixels. Pyramids need it.
    image_size : tuple of (width, height), default=None
        The frame of the positions. By default it is their bounding box.

    Attributes
    ----------
    name : str or None
        The file that a lazy bag comes from.

    Examples
    --------
    >>> bag = bagmix.Bag(np.ones((2, 8)), xy=[[4, 4], [12, 4]], image_size=(16, 8))
    >>> bag
    <Bag of 2 x 8, with positions>
    >>> bag.descriptors.shape
    (2, 8)
    """

    name: str | None = None
    _columns: Names = None
    _fields: ClassVar = {
        "descriptors": fields.Field().at("_descriptors"),
        "xy": fields.Field().at("_xy").optional(),
        "image_size": fields.Field().at("_image_size").optional(),
        "columns": fields.Field(lambda names, _: tuple(map(str, names)), list).at("_columns").optional(),
    }

    def __init__(self, descriptors: Any, xy: Any = None, image_size: tuple[float, float] | None = None) -> None:
        self._descriptors = _numbers(() if descriptors is None else descriptors, "descriptors")
        if names := column_names(descriptors):
            self._columns = names
        if self._descriptors.shape == (0,):
            self._descriptors = self._descriptors.reshape(0, 0)
        if self._descriptors.ndim != 2 or (len(self) > 0 and self._descriptors.shape[1] == 0):
            raise ValueError(f"descriptors must be a 2-D array with columns, not of shape {self._descriptors.shape}")
        self._xy = None if xy is None else _positions(xy, len(self))
        if image_size is not None and (
            np.shape(image_size) != (2,) or not all(0 < side < np.inf for side in image_size)
        ):
            raise ValueError(f"image_size must be a positive (width, height), not {image_size!r}")
        self._image_size = None if image_size is None else (image_size[0], image_size[1])

    def load(self) -> "Bag":
        """The bag with its descriptors in memory. A lazy bag computes them anew at each call.

        Returns
        -------
        Bag
            This bag itself, unless it is lazy.
        """
        return self

    @property
    def descriptors(self) -> np.ndarray:
        """The rows. To read several attributes of a lazy bag, `load` it first."""
        return self.load()._descriptors

    @property
    def xy(self) -> np.ndarray | None:
        """The rows' positions in pixels, if they have any."""
        return self.load()._xy

    @property
    def image_size(self) -> tuple[float, float] | None:
        """The width and height of the positions' frame."""
        bag = self.load()
        if bag._image_size is None and bag._xy is not None and len(bag):
            width, height = np.ptp(bag._xy.astype(np.float64), axis=0)
            return float(width), float(height)
        return bag._image_size

    def __len__(self) -> int:
        return len(self.descriptors)

    def __repr__(self) -> str:
        return f"<Bag of {len(self)} x {self._descriptors.shape[1]}{'' if self._xy is None else ', with positions'}>"

    def _check_fields(self) -> None:
        vars(self).update(vars(Bag(self._descriptors, vars(self).get("_xy"), vars(self).get("_image_size"))))
        is_named_well = self._columns is None or len(self._columns) == self._descriptors.shape[1]
        fields.require(is_named_well, "the fields columns and descriptors disagree")


class LazyBag(Bag):
    """A bag that is `compute(*arguments)`, and keeps nothing."""

    def __init__(self, name: str | None, compute: Callable[..., Bag], *arguments: Any) -> None:
        self.name, self._compute, self._arguments = name, compute, arguments

    def load(self) -> Bag:
        return self._compute(*self._arguments)

    def __repr__(self) -> str:
        return f"<lazy Bag of {self.name or 'an array'}>"


def name_of(source: Any) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def loaded_bag(item: Any, columns: Names) -> Bag:
    """A Bag, or anything that makes one, in memory and with these columns."""
    if not isinstance(item, Bag):
        return Bag(with_columns(item, columns))
    bag = item.load()
    if columns is None or bag._columns in (None, columns):
        return bag
    return with_descriptors(bag, with_columns(named_bag(bag.descriptors, bag._columns), columns))


def held_names(items: Iterable[object]) -> Names:
    """The columns of the first bag that has rows and names them. No lazy bag is loaded."""
    for item in items:
        names = item._columns if isinstance(item, Bag) else column_names(item)
        if names and len(cast(Sized, item)):
            return names
    return None


def with_descriptors(bag: Bag, descriptors: np.ndarray) -> Bag:
    """Other descriptors at a loaded bag's positions."""
    return Bag(descriptors, bag._xy, bag._image_size)


def rows_of_bag(bag: Bag, places: np.ndarray) -> Bag:
    """Some of a loaded bag's rows, in the same cells of the pyramid as before."""
    if bag._xy is None:
        return Bag(bag.descriptors[places])
    return Bag(bag.descriptors[places], unit_positions(bag)[places], (1, 1))


def unit_positions(bag: Bag) -> np.ndarray:
    """A loaded bag's positions as shares of its frame, from 0 to 1."""
    if bag._xy is None or not len(bag):
        return np.zeros((len(bag), 2))
    xy = bag._xy.astype(np.float64)
    if bag._image_size is None:
        xy -= xy.min(axis=0)
    extent = np.array(bag.image_size, np.float64)
    return np.clip(xy / np.where(extent > 0, extent, 1), 0, 1)


def _numbers(values: Any, what: str) -> np.ndarray:
    if sparse.issparse(values):
        raise ValueError(f"{what} must be a dense array, not a sparse matrix")
    array = np.asarray(without_torch(check_unmasked(values)))
    if array.dtype.kind not in "biuf" and array.size and as_frame(values) is not None:
        return stacked(columns_of(values))  # which names the column at fault
    if array.dtype == object:
        array = array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, not {array.dtype}")
    return array


def _positions(values: Any, n_rows: int) -> np.ndarray:
    xy = _numbers(values, "xy")
    if xy.size == n_rows == 0:
        return xy.reshape(0, 2)
    if xy.shape != (n_rows, 2):
        raise ValueError(f"xy has shape {xy.shape}, but {n_rows} descriptors need ({n_rows}, 2)")
    if not np.isfinite(xy).all():
        raise ValueError(f"xy holds NaN or infinity in row {np.isfinite(xy).all(axis=1).argmin()}")
    return xy
