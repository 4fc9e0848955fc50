"""A decoded picture as it was stored, and the sizes that it may have."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bagmix.features.sample_range import Range, range_of_array

MAX_PIXELS = 250_000_000
MAX_SIDE = 1_000_000  # shrinking costs time and memory for each row and column, however thin the picture is
TOO_LARGE = f"the picture has more than the limit of {MAX_PIXELS:,} pixels"


@dataclass(frozen=True)
class Samples:
    """`rows(top, bottom)` gives rows x width x channels: grey or RGB, and then perhaps alpha."""

    rows: Callable[[int, int], np.ndarray]
    shape: tuple[int, int]
    range: Range | None  # None if the samples are deep
    has_alpha: bool = False
    opaque: float | None = None  # the alpha that hides the ground. None if its depth, too, is left open
    is_premultiplied: bool = False
    is_negative: bool = False
    orientation: object = None  # as EXIF numbers them
    profile: bytes | None = None

    @classmethod
    def of_array(cls, array: np.ndarray) -> Self:
        check_size(array.shape[0], array.shape[1])
        colours, alpha = colours_and_alpha(array)
        known = range_of_array(colours)
        with_alpha = known if alpha is None else range_of_array(array)
        opaque = None if with_alpha is None else with_alpha.white
        shape = (array.shape[0], array.shape[1])
        return cls(lambda top, bottom: array[top:bottom], shape, known, alpha is not None, opaque)

    def whole(self) -> np.ndarray:
        return self.rows(0, self.shape[0])


def colours_and_alpha(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if samples.shape[2] in (1, 3):
        return samples, None
    return samples[..., :-1], samples[..., -1:]


def check_size(height: int, width: int) -> None:
    if not height * width:
        raise ValueError(f"the picture has no pixels: it is {width} x {height}")
    if height * width > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    if max(height, width) > MAX_SIDE:
        raise ValueError(f"at {width:,} x {height:,} pixels, the picture is longer than the limit of {MAX_SIDE:,}")
