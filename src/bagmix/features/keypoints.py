"""OpenCV's detectors and descriptors of keypoints."""

import math
import os
from typing import Any, ClassVar

import numpy as np

from bagmix.data.bags import Bag
from bagmix.features.base import Features
from bagmix.features.held_setting import HeldSetting
from bagmix.features.profiles import to_8_bits
from bagmix.utils.errors import import_extra
from bagmix.utils.validation import choice, whole_number

_WIDTHS = {"sift": 128, "orb": 256}
_SHOWN_SIDE = 32
_GRID_STEP = 8
_GRID_SIZES = {"sift": 16 / 6, "orb": 31}  # SIFT describes six times a keypoint's size, and ORB a patch of 31 pixels
_MARGIN = 32  # ORB describes nothing that lies nearer to the border


def _opencv() -> Any:
    return import_extra("cv2", "opencv")


# Pictures are already spread over the threads that are allowed, and OpenCV would add its own to each.
_one_opencv_thread = HeldSetting(lambda: _opencv().getNumThreads(), lambda count: _opencv().setNumThreads(count), 1)


class KeypointFeatures(Features):
    """Descriptors at the keypoints that OpenCV finds, from paths or image arrays. It needs the extra `opencv`.

    Unlike dense descriptors, they follow the scale and the rotation of what they show. A picture in which OpenCV
    finds none, such as a small or faint one, is described on a grid instead. Only a flat picture gives an empty bag.

    Parameters
    ----------
    detector : {"sift", "orb"}, default="sift"
        SIFT has 128 columns, in OpenCV's scale. ORB has a column for each of its 256 bits, so that a squared distance
        is a Hamming distance.
    max_keypoints : int, default=2000
        SIFT keeps the strongest, and any that tie with the last. ORB gives each of its eight scales a share of this
        number, and keeps the strongest within each, so it may keep fewer in all.
    root : bool, default=False
        RootSIFT: normalise each descriptor to unit sum, and take the square roots.
    max_side : int, default=None
        Shrink a picture whose longer side exceeds this. Positions refer to the shrunken picture.
    cache : path-like, default=None
        A folder in which to keep each file's descriptors for later runs. It is not saved with the model.

    Examples
    --------
    >>> picture = np.kron(np.random.default_rng(0).random((12, 12)), np.ones((8, 8)))  # or a path
    >>> (bag,) = bagmix.KeypointFeatures().transform([picture])
    >>> bag.descriptors.shape[1], bag.image_size
    (128, (96, 96))
    """

    _parameters: ClassVar = {"detector": choice(*_WIDTHS), "max_keypoints": whole_number(1, 2**20)}

    def __init__(
        self,
        detector: str = "sift",
        *,
        max_keypoints: int = 2000,
        root: bool = False,
        max_side: int | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.detector = detector
        self.max_keypoints = max_keypoints
        self.root = root
        self.max_side = max_side
        self.cache = cache

    def _check_parameters(self) -> None:
        if self.root and self.detector != "sift":
            raise ValueError("root is for SIFT, whose descriptors are histograms")

    def _outside_state(self) -> object:
        return _opencv().__version__

    def _patch_sides(self, bag: Bag) -> np.ndarray:
        return np.full(len(bag), _SHOWN_SIDE)  # a bag does not keep the keypoints' sizes

    def _describe(self, source: object) -> Bag:
        cv2 = _opencv()
        image = self._read(source, colour=False, max_side=self.max_side)
        pixels = to_8_bits(image)
        detector = (cv2.SIFT_create if self.detector == "sift" else cv2.ORB_create)(nfeatures=int(self.max_keypoints))
        with _one_opencv_thread:
            # OpenCV fails on a picture so thin that its coarser scales have no pixels.
            keypoints, found = detector.detectAndCompute(pixels, None) if min(pixels.shape) >= 8 else ((), None)
            xy = np.array([keypoint.pt for keypoint in keypoints], np.float32)
            if not keypoints and np.ptp(image):
                xy, found = self._describe_grid(detector, image)
        if found is None or not len(xy):
            return Bag(np.zeros((0, _WIDTHS[self.detector]), np.float32), np.zeros((0, 2)), pixels.shape[::-1])
        rows = (found if self.detector == "sift" else np.unpackbits(found, axis=1)).astype(np.float32)
        if self.root:
            rows = np.sqrt(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1))
        return Bag(rows, xy, pixels.shape[::-1])

    def _describe_grid(self, detector: Any, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions and upright descriptors. Both kinds ignore contrast, so it is stretched to fill the 8 bits."""
        stretched = to_8_bits((image - image.min()) / np.ptp(image))
        padded = np.pad(stretched, _MARGIN, mode="symmetric")
        xy = _even_grid(image.shape[1], image.shape[0], int(self.max_keypoints))
        size = _GRID_SIZES[self.detector]
        keypoints = [_opencv().KeyPoint(x, y, size, angle=0) for x, y in (xy + _MARGIN).tolist()]
        keypoints, found = detector.compute(padded, keypoints)
        return np.array([keypoint.pt for keypoint in keypoints], np.float32) - _MARGIN, found


def _even_grid(width: int, height: int, most: int) -> np.ndarray:
    """The centres of at most `most` equal cells."""
    step = max(_GRID_STEP, math.sqrt(width * height / most))
    across = int(np.clip(width // step, 1, most))
    down = int(np.clip(height // step, 1, most // across))
    xs = (np.arange(across) + 0.5) * width / across - 0.5
    ys = (np.arange(down) + 0.5) * height / down - 0.5
    return np.stack(np.meshgrid(xs, ys), axis=2).reshape(-1, 2)
