"""From the colours of an ICC profile to sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_ROUNDING = 1  # the many editions of sRGB's own profile differ by this much in 255


def image_in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB picture, from one of mode L, RGB or CMYK."""
    transform = _transform(profile, image.mode)
    return image.convert("RGB") if transform is None else transform.apply(image)


def pixels_in_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    """For H x W x (1 or 3) floats. Pillow converts 8 bits, so what those leave out is added back."""
    n_channels = pixels.shape[2]
    if _transform(profile, "L" if n_channels == 1 else "RGB") is None:
        return pixels
    levels = to_8_bits(pixels)
    image = Image.fromarray(levels[..., 0] if n_channels == 1 else levels)
    converted = np.asarray(image_in_srgb(image, profile))[..., :n_channels]
    return pixels + (converted.astype(np.float32) - levels) / 255


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return np.rint(255 * pixels.clip(0, 1)).astype(np.uint8)


@lru_cache(maxsize=16)
def _transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if there is nothing to change. Viewers ignore a profile that is damaged, or made for other channels."""
    if not profile:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None
