"""Dense SIFT with a flat window, as VLFeat defines it, in plain float64."""

import numpy as np
from scipy.ndimage import correlate1d


def orientation_planes(image):
    """[height, width, 8]: each gradient's length, split between its two nearest orientations."""
    dy, dx = np.gradient(np.asarray(image, np.float64))
    eighths = np.arctan2(dy, dx) * 4 / np.pi
    distance = np.abs((eighths[..., None] - np.arange(8) + 4) % 8 - 4)
    return np.hypot(dx, dy)[..., None] * np.maximum(1 - distance, 0)


def dense_sift(image, step, cell_size, root=False, extra_columns=False):
    """The descriptors, row by row, and their (x, y)."""
    b, (height, width) = cell_size, np.shape(image)
    corners = [(x, y) for y in range(0, height - 3 * b, step) for x in range(0, width - 3 * b, step)]
    if not corners:
        return np.zeros((0, 130 if extra_columns else 128)), np.zeros((0, 2))
    offsets = np.arange(1 - b, b)
    cells = orientation_planes(image)
    for axis in (0, 1):
        cells = correlate1d(cells, 1 - np.abs(offsets) / b, axis, mode="nearest")
    window = np.array([np.exp(-0.5 * ((offsets + (i - 1.5) * b) / (2 * b)) ** 2).mean() for i in range(4)])
    weights = np.outer(window, window)[..., None]
    raw = np.array([(cells[y : y + 3 * b + 1 : b, x : x + 3 * b + 1 : b] * weights).ravel() for x, y in corners])
    descriptors = _unit(np.minimum(_unit(raw, 2), 0.2), 2)
    if root:
        descriptors = np.sqrt(_unit(descriptors, 1))
    if extra_columns:
        contrast = raw.sum(axis=1) / (3 * b + 1) ** 2
        descriptors = np.column_stack([descriptors, 0.1 * np.log(contrast + 1e-4), np.full(len(raw), 0.1 * np.log(b))])
    return descriptors, np.array(corners) + 1.5 * b


def _unit(rows, order):
    return rows / np.maximum(np.linalg.norm(rows, order, axis=1, keepdims=True), 1e-300)
