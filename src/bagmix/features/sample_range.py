"""Which values of a picture's samples are black and white.

Cameras store 8 or 12 bits in 16 without saying so, and such a picture would be almost black at its nominal depth.
Samples whose file leaves their range open in this way are called deep. A model fixes their range in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bagmix.utils import fields

_BRIGHTEST_FLOAT = 2  # sharpening and added noise overshoot 1, and such a picture is still on that scale


class Range(NamedTuple):
    black: float
    white: float


@dataclass(frozen=True)
class Scale:
    """What training showed of the range of deep samples. The ends are None if no picture was deep."""

    black: float | None = None
    white: float | None = None
    _fields: ClassVar = {
        "black": fields.number().at("black").optional(),
        "white": fields.number(1).at("white").optional(),
    }

    def _check_fields(self) -> None:
        fields.require((self.black is None) == (self.white is None), "must have both black and white, or neither")
        fields.require(self.black is None or self.black <= 0, "must not have black above 0")


def scale_holding(extents: Sequence[Range]) -> Scale:
    """The one scale for pictures of these extents."""
    if not extents:
        return Scale()
    darkest = min(extent.black for extent in extents)
    brightest = max(extent.white for extent in extents)
    return Scale(*_range_holding_extent(Range(darkest, brightest)))


def extent_of(samples: np.ndarray) -> Range:
    """The darkest and brightest values that fill 2 x 2 pixels, which a sensor's hot pixel or column does not."""
    floor = ceiling = samples
    if samples.shape[0] > 1:
        floor = np.minimum(floor[1:], floor[:-1])
        ceiling = np.maximum(ceiling[1:], ceiling[:-1])
    if samples.shape[1] > 1:
        floor = np.minimum(floor[:, 1:], floor[:, :-1])
        ceiling = np.maximum(ceiling[:, 1:], ceiling[:, :-1])
    return Range(float(ceiling.min()), float(floor.max()))


def deep_range(samples: np.ndarray, scale: Scale | None) -> Range:
    """The range of one deep picture, for a model with this scale. None stands for a model that was not fitted."""
    if scale is None:
        return range_holding(int(samples.min()), int(samples.max()))
    extent = extent_of(samples)
    if scale.black is None or scale.white is None:
        return _range_holding_extent(extent)
    # Clipping could leave nothing of a picture that outshines the scale, so the range gives way by as much as it must.
    return Range(min(scale.black, extent.black), max(scale.white, extent.white))


def _range_holding_extent(extent: Range) -> Range:
    # Programs that scale by a power of two leave saturated regions at 4096, and those are still 12 bits.
    return range_holding(int(extent.black), max(0, int(extent.white) - 1))


def range_holding(low: int, high: int) -> Range:
    """Wide signed types often hold unsigned data, so only a negative sample shows that 0 is mid-grey."""
    if low >= 0:
        return range_of_depth(_bits_in_use(high), signed=False)
    return range_of_depth(_bits_in_use(2 * max(high, -low - 1)), signed=True)


def range_of_depth(bits: int, *, signed: bool) -> Range:
    black = -(2.0 ** (bits - 1)) if signed else 0.0
    return Range(black, black + 2.0**bits - 1)


def _bits_in_use(highest: int) -> int:
    """The depth goes by fours, so a picture that reaches a sixteenth of its nominal range keeps that range."""
    return max(8, 4 * -(-highest.bit_length() // 4))


def is_deep_type(dtype: np.dtype) -> bool:
    return dtype.kind == "u" and dtype.itemsize == 2


def range_of_array(samples: np.ndarray) -> Range | None:
    """None for deep samples. Those on no known scale are refused, since descriptors of contrast depend on it."""
    if samples.dtype == np.uint8:
        return Range(0, 255)
    if is_deep_type(samples.dtype):
        return None
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the picture holds NaN or infinity")
    # Undershoot is small beside the brightest sample. Data centred on 0 goes as far below it as above.
    if samples.dtype.kind in "fb" and high <= _BRIGHTEST_FLOAT and low >= -min(high, 1) / 2 - 0.01:
        return Range(0, 1)
    if low >= 0 and high <= 255 and (samples.dtype.kind != "f" or np.array_equal(samples, samples.round())):
        return Range(0, 255)
    advice = '. If this is a matrix of descriptors, use features="descriptors"' if samples.shape[2] == 1 else ""
    raise ValueError(
        f"the picture's {samples.dtype} samples run from {low:.4g} to {high:.4g}. Scale them to floats from 0 to 1, "
        f"or to whole numbers between 0 and 255 (up to 65535 as uint16){advice}"
    )
