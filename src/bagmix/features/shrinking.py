"""From a picture's samples to opaque float32 pixels, by area averaging."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

_STRIP_PIXELS = 1 << 18


def shrink(
    rows: Callable[[int, int], np.ndarray], white: int, old_shape: tuple[int, int], shape: tuple[int, int]
) -> np.ndarray:
    """Average the samples that `rows(top, bottom)` gives to an opaque float32 picture, a strip at a time.

    Sums of integer samples are exact, so a flat region stays flat and turning commutes with shrinking.
    """
    height, width = old_shape
    if shape == old_shape:
        samples, scale = _on_white(rows(0, height), white)
        return np.divide(samples, scale, dtype=np.float32)

    down, across = _overlaps(height, shape[0]), _overlaps(width, shape[1])
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        bottom = min(top + step, height)
        samples, scale = _on_white(rows(top, bottom), white)
        channels = samples.shape[2]
        if top == 0:
            sums = np.zeros((*shape, channels))
        first, last = top * shape[0] // height, -(-bottom * shape[0] // height)
        lines = down[first:last, top:bottom] @ samples.reshape(bottom - top, -1).astype(np.float64)
        columns = across @ lines.reshape(-1, width, channels).swapaxes(0, 1).reshape(width, -1)
        sums[first:last] += columns.reshape(shape[1], -1, channels).swapaxes(0, 1)
    sums /= scale * height * width
    return sums.astype(np.float32)


def _overlaps(old: int, new: int) -> sparse.csr_array:
    """How much of each of `old` pixels (columns), `new` units wide, lies in each of `new` pixels (rows)."""
    edges = np.union1d(np.arange(old + 1) * new, np.arange(new + 1) * old)
    starts = edges[:-1]
    return sparse.csr_array((np.diff(edges).astype(float), (starts // old, starts // new)), shape=(new, old))


def _on_white(samples: np.ndarray, white: int) -> tuple[np.ndarray, int]:
    """Opaque samples, and the value among them that is white."""
    if samples.shape[2] < 4:
        return samples, white
    samples = samples.astype(np.float32 if white < 4096 else np.float64)
    alpha = samples[..., 3:]
    return samples[..., :3] * alpha + white * (white - alpha), white * white
