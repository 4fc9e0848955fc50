"""Which value of a picture's samples is white. Black is always 0."""

import numpy as np

_BRIGHTEST_FLOAT = 2  # sharpening and added noise overshoot 1, and such a picture is still on that scale


def white_level(samples: np.ndarray) -> int:
    """Samples on no known scale are refused, since descriptors of contrast and networks both depend on the scale."""
    if samples.dtype == np.uint8:
        return 255
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the picture holds NaN or infinity")
    if samples.dtype.kind == "u" and samples.itemsize == 2:
        return 2 ** bits_in_use(int(high)) - 1
    # Undershoot is small beside the brightest sample. Data centred on 0 goes as far below it as above.
    if samples.dtype.kind in "fb" and high <= _BRIGHTEST_FLOAT and low >= -min(high, 1) / 2 - 0.01:
        return 1
    if low >= 0 and high <= 255 and (samples.dtype.kind != "f" or np.array_equal(samples, samples.round())):
        return 255
    advice = '. If this is a matrix of descriptors, use features="descriptors"' if samples.shape[2] == 1 else ""
    raise ValueError(
        f"the picture's {samples.dtype} samples run from {low:.4g} to {high:.4g}. Scale them to floats from 0 to 1, "
        f"or to whole numbers between 0 and 255 (up to 65535 as uint16){advice}"
    )


def bits_in_use(highest: int) -> int:
    """Cameras store 8 or 12 bits in 16 without saying so, and the picture would be almost black at its nominal depth.

    The depth goes by fours, so a picture that reaches a sixteenth of its nominal range keeps that range.
    """
    return max(8, 4 * -(-highest.bit_length() // 4))
