"""Dense SIFT with OpenCV."""

from functools import cache

import cv2
import numpy as np

_STEP, _CELL = 8, 4


@cache
def _grid(height: int, width: int) -> list[cv2.KeyPoint]:
    return [
        cv2.KeyPoint(x + 1.5 * _CELL, y + 1.5 * _CELL, _CELL / 1.5, 0)  # OpenCV's cell is 1.5 times the keypoint's size
        for y in range(0, height - 3 * _CELL, _STEP)
        for x in range(0, width - 3 * _CELL, _STEP)
    ]


def dense_sift(image: np.ndarray) -> np.ndarray:
    """Descriptors of an 8-bit image on bagmix's grid."""
    return cv2.SIFT_create().compute(image, _grid(*image.shape))[1]
