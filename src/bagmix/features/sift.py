"""Dense SIFT."""

import os
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from bagmix.data.bags import Bag
from bagmix.features.base import Features, grid_positions, with_mirror_image
from bagmix.runtime.machine import kernels
from bagmix.utils.validation import COUNT, Rule

_SIZES = Rule(
    "a sequence such as (4, 6, 8)", lambda sizes: np.ndim(sizes) == 1 and len(sizes) and all(map(COUNT.allows, sizes))
)


class DenseSIFT(Features):
    """SIFT descriptors on a regular grid, from paths or image arrays.

    The defaults give VLFeat's flat-window descriptors as unit-length float32. A bag lists each cell size in turn,
    row by row. A blank patch gives zeros, and an image smaller than one patch an empty bag.

    Parameters
    ----------
    step : int, default=8
        Pixels between neighbouring descriptors.
    cell_sizes : sequence of int, default=(4,)
        The side in pixels of one of a descriptor's 4 x 4 cells, for each scale.
    root : bool, default=False
        RootSIFT: normalise each descriptor to unit sum, and take the square roots.
    extra_columns : bool, default=False
        Append 0.1 log(contrast + 1e-4) and 0.1 log(cell size) to the 128 columns.
    max_side : int, default=None
        Shrink a picture whose longer side exceeds this, but leave a strip as wide as one patch. Positions refer to the
        shrunken picture.
    unsigned : bool, default=False
        Add each orientation to its opposite, so that dark on light looks like light on dark. It leaves 64 of the
        128 columns, at unit length.
    mirror : bool, default=False
        Append the descriptors of the mirror image, so that an encoding cannot tell left from right.
    cache : path-like, default=None
        A folder in which to keep each file's descriptors for later runs. It is not saved with the model.

    Examples
    --------
    >>> picture = np.random.default_rng(0).integers(0, 256, (32, 48), np.uint8)  # or a path
    >>> (bag,) = bagmix.DenseSIFT().transform([picture])
    >>> bag.descriptors.shape
    (15, 128)
    >>> bag.xy[:2].tolist()
    [[6.0, 6.0], [14.0, 6.0]]
    """

    _parameters: ClassVar = {"cell_sizes": _SIZES}

    def __init__(
        self,
        step: int = 8,
        cell_sizes: Sequence[int] = (4,),
        root: bool = False,
        extra_columns: bool = False,
        max_side: int | None = None,
        *,
        unsigned: bool = False,
        mirror: bool = False,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.step = step
        self.cell_sizes = cell_sizes
        self.root = root
        self.extra_columns = extra_columns
        self.max_side = max_side
        self.unsigned = unsigned
        self.mirror = mirror
        self.cache = cache

    def _patch_side(self) -> int:
        return 3 * min(self.cell_sizes) + 1

    def _patch_sides(self, bag: Bag) -> np.ndarray:
        assert bag.image_size is not None
        width, height = map(int, bag.image_size)
        counts = [len(grid_positions(width, height, self.step, 3 * size)) for size in self.cell_sizes]
        return np.resize(np.repeat(4 * np.array(self.cell_sizes), counts), len(bag))

    def _describe(self, source: object) -> Bag:
        image = self._read(source, colour=False, max_side=self.max_side)
        return with_mirror_image(self._describe_pixels, image) if self.mirror else self._describe_pixels(image)

    def _describe_pixels(self, image: np.ndarray) -> Bag:
        height, width = image.shape
        sizes = [int(size) for size in self.cell_sizes]
        descriptors = kernels.dense_sift(image, self.step, sizes, self.root, self.extra_columns)
        if self.unsigned:
            descriptors = _without_signs(descriptors, self.root)
        xy = np.concatenate([grid_positions(width, height, self.step, 3 * size) for size in sizes])
        return Bag(descriptors, xy, (width, height))


def _without_signs(descriptors: np.ndarray, root: bool) -> np.ndarray:
    """Adds the bins of opposite orientations. RootSIFT's entries are square roots of bins, so their squares add."""
    cells = descriptors[:, :128].reshape(-1, 16, 2, 4)
    forward, backward = cells[:, :, 0].reshape(-1, 64), cells[:, :, 1].reshape(-1, 64)
    folded = np.sqrt(forward**2 + backward**2) if root else forward + backward
    if not root:
        folded /= np.maximum(np.linalg.norm(folded, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return np.hstack([folded, descriptors[:, 128:]])
