"""OpenCV's detectors and descriptors of keypoints."""

import os

import numpy as np

from bagmix.data.bags import Bag
from bagmix.features.base import Features, check_max_side
from bagmix.features.images import read_image
from bagmix.utils.errors import import_extra
from bagmix.utils.validation import check_choice, check_count

_WIDTHS = {"sift": 128, "orb": 256}
_SHOWN_SIDE = 32


class KeypointFeatures(Features):
    """Descriptors at the keypoints that OpenCV finds, from paths or image arrays. It needs the extra `opencv`.

    Unlike dense descriptors, they follow the scale and the rotation of what they show. A picture with no keypoints
    gives an empty bag.

    Parameters
    ----------
    detector : {"sift", "orb"}, default="sift"
        SIFT has 128 columns, in OpenCV's scale. ORB has a column for each of its 256 bits, so that a squared distance
        is a Hamming distance.
    max_keypoints : int, default=2000
        The strongest are kept, and any that tie with the last.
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
        check_choice("detector", self.detector, _WIDTHS)
        check_count("max_keypoints", self.max_keypoints, highest=2**20)
        check_max_side(self.max_side)
        if self.root and self.detector != "sift":
            raise ValueError("root is for SIFT, whose descriptors are histograms")

    def _outside_state(self) -> object:
        return import_extra("cv2", "opencv").__version__

    def _patch_sides(self, bag: Bag) -> np.ndarray:
        return np.full(len(bag), _SHOWN_SIDE)  # a bag does not keep the keypoints' sizes

    def _describe(self, source: object) -> Bag:
        cv2 = import_extra("cv2", "opencv")
        pixels = np.rint(255 * read_image(source, colour=False, max_side=self.max_side).clip(0, 1)).astype(np.uint8)
        detector = (cv2.SIFT_create if self.detector == "sift" else cv2.ORB_create)(nfeatures=int(self.max_keypoints))
        # OpenCV fails on a picture so thin that its coarser scales have no pixels.
        keypoints, found = detector.detectAndCompute(pixels, None) if min(pixels.shape) >= 8 else ((), None)
        if found is None or not keypoints:
            return Bag(np.zeros((0, _WIDTHS[self.detector]), np.float32), np.zeros((0, 2)), pixels.shape[::-1])
        rows = (found if self.detector == "sift" else np.unpackbits(found, axis=1)).astype(np.float32)
        if self.root:
            rows = np.sqrt(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1))
        return Bag(rows, np.array([keypoint.pt for keypoint in keypoints], np.float32), pixels.shape[::-1])
