"""From stored samples to what a viewer shows: opaque, upright, in sRGB, and from 0 to 1."""

import numpy as np
from PIL import ExifTags, Image, ImageOps

from bagmix.features.profiles import pixels_in_srgb
from bagmix.features.sample_range import Scale, deep_range, range_holding
from bagmix.features.samples import Samples, colours_and_alpha
from bagmix.features.shrinking import shrink

# Ink goes on black only if white leaves it under a fifth of that contrast, as with a grey above 212 in 255.
_GAIN_ON_BLACK = 5


def render(samples: Samples, shape: tuple[int, int], scale: Scale | None) -> np.ndarray:
    """H x W x (1 or 3) float32. All but the averaging is done at the working size, where it costs little."""
    colours, alpha = colours_and_alpha(_premultiplied(samples, shape, scale))
    pixels = colours if alpha is None else _on_ground(colours, alpha)
    return _upright(pixels_in_srgb(pixels, samples.profile), samples.orientation)


def _premultiplied(samples: Samples, shape: tuple[int, int], scale: Scale | None) -> np.ndarray:
    """Colours are weighted by alpha before they are averaged, so that hidden ones do not show."""
    black, white = samples.range or deep_range(colours_and_alpha(samples.whole())[0], scale)
    span = white - black
    opaque = 1.0
    if samples.has_alpha:
        opaque = samples.opaque or range_holding(0, int(samples.whole().max())).white

    def rows(top: int, bottom: int) -> np.ndarray:
        colours, alpha = colours_and_alpha(samples.rows(top, bottom))
        if samples.range is None or black:
            colours = np.clip(colours, black, white, dtype=np.float32) - np.float32(black)
        if samples.is_negative:
            colours = np.subtract(span, colours, dtype=np.float32)
        if alpha is None:
            return colours
        alpha = alpha.astype(np.float32 if span * opaque < 2**24 else np.float64)  # so that products are exact
        return np.dstack([colours * (opaque if samples.is_premultiplied else alpha), alpha * span])

    return shrink(rows, span * opaque, samples.shape, shape)


def _on_ground(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """On white, unless the ink would vanish there. Pillow's `alpha_composite` has only 8 bits, too few for deep ink."""
    on_white = colours + (1 - alpha)
    return colours if _contrast(colours) > _GAIN_ON_BLACK * _contrast(on_white) + 1e-6 else on_white


def _contrast(pixels: np.ndarray) -> float:
    return max(float(channel.std(dtype=np.float64)) for channel in np.moveaxis(pixels, 2, 0))


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    if orientation not in range(2, 9):
        return pixels
    planes = []
    for channel in np.moveaxis(pixels, 2, 0):  # Pillow holds floats only one channel to a picture
        plane = Image.fromarray(channel)
        plane.getexif()[ExifTags.Base.Orientation] = orientation
        planes.append(np.asarray(ImageOps.exif_transpose(plane)))
    return np.dstack(planes)
