"""A picture as its features saw it, and values of its patches spread over its pixels."""

from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from bagmix.data.bags import Bag, unit_positions
from bagmix.features.base import Features
from bagmix.features.deep import DeepPatches, _load_processor
from bagmix.features.profiles import to_8_bits
from bagmix.utils.typing import Floats

_SHOWN_SIDE = 512
_LEAST_BLUR = 1 / 40  # of the picture's side, since neighbouring patches overlap and so tell of the same thing
_LEAST_DENSITY = 0.05  # of the mean. Where patches are scarcer, as far from any keypoint, the map fades

_processor_in = lru_cache(maxsize=1)(_load_processor)


def seen_picture(features: Features, source: object) -> Floats:
    """Height x width x 3, from 0 to 1: the frame that the bag's positions refer to."""
    pixels = features._read(source, colour=True, max_side=_SHOWN_SIDE)
    if not isinstance(features, DeepPatches):
        return pixels
    # The network's processor crops the picture. What it makes of black and white undoes its change of the colours.
    processor = _processor_in(features._network().folder)
    pictures = [Image.fromarray(to_8_bits(each)) for each in (pixels, np.zeros_like(pixels), np.ones_like(pixels))]
    seen, black, white = processor(images=pictures, return_tensors="pt")["pixel_values"].float().numpy()
    return np.moveaxis((seen - black) / np.where(white != black, white - black, 1), 0, 2).clip(0, 1)


def spread_over(shape: tuple[int, ...], features: Features, bag: Bag, values: Floats) -> Floats:
    """At each pixel, a Gaussian-weighted mean of the patches' values, times their number."""
    positions = unit_positions(bag)
    if getattr(features, "mirror", False):
        positions[len(bag) // 2 :, 0] = 1 - positions[len(bag) // 2 :, 0]
    is_patch = np.arange(len(bag)) >= getattr(features, "class_token", False)
    pixels = tuple(np.minimum((positions[is_patch, ::-1] * shape).astype(int), np.array(shape) - 1).T)
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, pixels, values[is_patch])
    np.add.at(counts, pixels, 1)
    spacing = np.sqrt(sums.size / len(bag))
    patch_side = features._patch_side() * shape[1] / np.asarray(bag.image_size)[0]
    blur = max(0.7 * spacing, patch_side / 3, _LEAST_BLUR * np.sqrt(sums.size))
    densities = np.maximum(gaussian_filter(counts, blur), _LEAST_DENSITY * counts.mean())
    return len(bag) * gaussian_filter(sums, blur) / densities
