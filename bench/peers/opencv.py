"""Dense SIFT, and the whole `agmm` method, as one would write them with OpenCV and scikit-learn."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from bench.peers.mixtures import as_sklearn, sklearn_mixture

ROWS_AN_IMAGE = 300
_STEP, _CELLS, _RELEVANCE, _WEIGHT_PRIOR, _FLOOR = 8, (4, 6, 8), 16, 1000, 0.01


@cache
def _grid(height: int, width: int, cells: tuple[int, ...]) -> tuple[list[cv2.KeyPoint], np.ndarray]:
    places = [
        (x + 1.5 * cell, y + 1.5 * cell, cell)
        for cell in cells
        for y in range(0, height - 3 * cell, _STEP)
        for x in range(0, width - 3 * cell, _STEP)
    ]
    # OpenCV's cell is 1.5 times the keypoint's size.
    return [cv2.KeyPoint(x, y, cell / 1.5, 0) for x, y, cell in places], np.array(places, int)


def dense_sift(image: np.ndarray, cells: tuple[int, ...] = (4,)) -> np.ndarray:
    """Descriptors of an 8-bit image on bagmix's grid."""
    return cv2.SIFT_create().compute(image, _grid(*image.shape, cells)[0])[1]


def _describe(path: Path) -> np.ndarray:
    """RootSIFT, then the logarithms of the contrast and of the cell size."""
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    sift = dense_sift(image, _CELLS)
    x, y, cell = _grid(*image.shape, _CELLS)[1].T
    gradient = cv2.magnitude(*np.gradient(image.astype(np.float32) / 255))
    contrast = np.stack([cv2.blur(gradient, (3 * size + 1,) * 2) for size in _CELLS])
    extra = np.column_stack([contrast[np.searchsorted(_CELLS, cell), y, x] + 1e-4, cell])
    root = np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1))
    return np.hstack([root, 0.1 * np.log(extra)], dtype=np.float32)


def _adapted(background: GaussianMixture, bags: list[np.ndarray], floor: np.ndarray) -> GaussianMixture:
    total = sum(
        (background.predict_proba(bag).T @ np.hstack([np.ones_like(bag[:, :1]), bag, bag**2])).astype(np.float64)
        for bag in bags
    )
    counts, (sums, squares) = total[:, 0], np.hsplit(total[:, 1:], 2)
    mass = counts[:, None] + _RELEVANCE
    means = (sums + _RELEVANCE * background.means_) / mass
    variances = (squares + _RELEVANCE * (background.covariances_ + background.means_**2)) / mass - means**2
    weights = counts + _WEIGHT_PRIOR * background.weights_
    return as_sklearn(weights / weights.sum(), means, np.maximum(variances, floor))


def agmm_labels(training: list[Path], labels: np.ndarray, test: list[Path], n_components: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        bags = list(pool.map(_describe, [*training, *test]))
    sample = np.concatenate([rng.choice(bag, ROWS_AN_IMAGE, replace=False) for bag in bags[: len(training)]])
    pca = PCA(78, svd_solver="covariance_eigh").fit(sample[:, :-2])
    sample, *bags = (np.hstack([pca.transform(rows[:, :-2]), rows[:, -2:]]) for rows in [sample, *bags])
    background = sklearn_mixture(sample, n_components, _FLOOR)
    classes, floor = np.unique(labels), _FLOOR * sample.var(axis=0)
    models = [_adapted(background, [bags[i] for i in np.flatnonzero(labels == name)], floor) for name in classes]
    return classes[[np.argmax([model.score(bag) for model in models]) for bag in bags[len(training) :]]]
