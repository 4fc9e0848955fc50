"""Colour DCT descriptors."""

import os
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from bagmix.data.bags import Bag
from bagmix.features.base import Features, grid_positions, with_mirror_image
from bagmix.runtime.pairwise import inner_products
from bagmix.utils.validation import whole_number

_SIDE = 8
_LUMA = np.array([0.299, 0.587, 0.114])
_YCRCB = np.array([_LUMA, 0.713 * ([1, 0, 0] - _LUMA), 0.564 * ([0, 0, 1] - _LUMA)])


class ColorDCT(Features):
    """The lowest frequencies of 8 x 8 blocks in YCrCb, from paths or image arrays.

    A descriptor has the orthonormal DCT of Y, then Cr, then Cb, each in JPEG's zigzag order. Pixels lie in [0, 1], and
    grey has a Cr and Cb of 0.

    Parameters
    ----------
    step : int, default=4
        Pixels between neighbouring blocks.
    n_frequencies : int, default=21
        The coefficients kept for each channel, up to 64. A descriptor has `3 * n_frequencies` columns.
    max_side : int, default=None
        Shrink a picture whose longer side exceeds this, but leave a strip as wide as one patch. Positions refer to the
        shrunken picture.
    root : bool, default=False
        Give x / sqrt(abs(x) + 0.01) for each coefficient x: a signed square root that does not magnify noise.
    skip_gray : bool, default=False
        Give an empty bag for a picture with no colour: one whose channels nowhere differ by more than 2 in 255.
    mirror : bool, default=False
        Append the descriptors of the mirror image, so that an encoding cannot tell left from right.
    cache : path-like, default=None
        A folder in which to keep each file's descriptors for later runs. It is not saved with the model.

    Examples
    --------
    >>> picture = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    >>> (bag,) = bagmix.ColorDCT(step=8).transform([picture])
    >>> bag.descriptors.shape, bag.image_size
    ((24, 63), (48, 32))
    """

    _parameters: ClassVar = {"n_frequencies": whole_number(1, _SIDE**2)}

    def __init__(
        self,
        step: int = 4,
        n_frequencies: int = 21,
        max_side: int | None = None,
        *,
        root: bool = False,
        skip_gray: bool = False,
        mirror: bool = False,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.step = step
        self.n_frequencies = n_frequencies
        self.max_side = max_side
        self.root = root
        self.skip_gray = skip_gray
        self.mirror = mirror
        self.cache = cache

    def _patch_side(self) -> int:
        return _SIDE

    def _describe(self, source: object) -> Bag:
        image = self._read(source, colour=True, max_side=self.max_side)
        if self.skip_gray and _is_gray(image):
            return Bag(np.zeros((0, 3 * self.n_frequencies), np.float32), np.zeros((0, 2)), image.shape[1::-1])
        return with_mirror_image(self._describe_pixels, image) if self.mirror else self._describe_pixels(image)

    def _describe_pixels(self, image: np.ndarray) -> Bag:
        height, width = image.shape[:2]
        basis = _basis(self.n_frequencies)
        descriptors = np.zeros((0, len(basis)), np.float32)
        if min(height, width) >= _SIDE:
            blocks = sliding_window_view(image, (_SIDE, _SIDE, 3))[:: self.step, :: self.step]
            descriptors = inner_products(blocks.reshape(-1, basis.shape[1]), basis)
        if self.root:
            descriptors /= np.sqrt(np.abs(descriptors) + np.float32(0.01))
        return Bag(descriptors, grid_positions(width, height, self.step, _SIDE - 1), (width, height))


def _is_gray(image: np.ndarray) -> bool:
    return all(np.abs(image[..., channel] - image[..., 1]).max() < 2.5 / 255 for channel in (0, 2))


@cache
def _basis(n_frequencies: int) -> np.ndarray:
    """The colour change and the DCT are both linear, so one matrix takes a block's RGB pixels to its descriptor."""
    waves = dct(np.eye(_SIDE), norm="ortho", axis=0)
    zigzag = sorted(np.ndindex(_SIDE, _SIDE), key=lambda at: (sum(at), at[0] if sum(at) % 2 else at[1]))
    patterns = np.array([np.outer(waves[down], waves[across]) for down, across in zigzag[:n_frequencies]])
    return np.einsum("cp,fyx->cfyxp", _YCRCB, patterns).reshape(3 * n_frequencies, -1).astype(np.float32)
