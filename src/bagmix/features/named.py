"""The transformers that `features` can name."""

import os

from bagmix.features.base import Features
from bagmix.features.dct import ColorDCT
from bagmix.features.deep import DeepPatches
from bagmix.features.descriptor_files import DescriptorFiles
from bagmix.features.keypoints import KeypointFeatures
from bagmix.features.sift import DenseSIFT
from bagmix.utils.typing import FilePath

WORKING_SIZE = 512
OF_PICTURES = ("sift", "sift-plain", "sift-keypoints", "orb", "dct")
FEATURES = (*OF_PICTURES, "descriptors", "counts", "text")


def named_features(name: str, max_side: int = WORKING_SIZE, cache: FilePath | None = None) -> Features:
    match name:
        case "sift":
            return DenseSIFT(cell_sizes=(4, 6, 8), root=True, extra_columns=True, max_side=max_side, cache=cache)
        case "sift-plain":
            return DenseSIFT(max_side=max_side, cache=cache)
        case "dct":
            return ColorDCT(max_side=max_side, cache=cache)
        case "sift-keypoints":
            return KeypointFeatures(root=True, max_side=max_side, cache=cache)
        case "orb":
            return KeypointFeatures("orb", max_side=max_side, cache=cache)
        case "descriptors":
            return DescriptorFiles()
    if "/" not in name and not os.path.isdir(name):
        raise ValueError(
            f"`features` must be one of {', '.join(FEATURES)}, a Hugging Face model such as facebook/dinov2-small, "
            f"or a model's folder, not {name!r}"
        )
    return DeepPatches(name, cache=cache)
