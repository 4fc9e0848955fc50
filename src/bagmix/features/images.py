"""Pictures as a viewer shows them, as float32 arrays of a working size."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from bagmix.data.bags import Bag, name_of
from bagmix.features.formats import loses_bits, open_image, samples_of_file, samples_of_image
from bagmix.features.held_setting import HeldSetting
from bagmix.features.rendering import render
from bagmix.features.sample_range import Range, Scale, extent_of, is_deep_type
from bagmix.features.samples import MAX_PIXELS, TOO_LARGE, Samples, colours_and_alpha
from bagmix.features.shrinking import working_shape
from bagmix.features.tiff import SIGNATURES, tiff_is_deep, tiff_samples
from bagmix.utils.errors import UnreadableFile, one_line

# A larger JPEG is reduced by its decoder, which is close to area averaging but not equal to it.
DRAFT_PIXELS = 16_000_000

# Most of these are TIFF containers, in which Pillow would find only the thumbnail.
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw"}
    | {".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"}
)
_FILES = (str, os.PathLike, bytes)  # by name, or by their contents

_first_with_frames: dict[str, object] = {}  # the folders whose animations have been reported
_our_pixel_limit = HeldSetting(
    partial(getattr, Image, "MAX_IMAGE_PIXELS"), partial(setattr, Image, "MAX_IMAGE_PIXELS"), MAX_PIXELS
)
warnings.filterwarnings("ignore", f".* limit of {MAX_PIXELS} pixels", Image.DecompressionBombWarning)


def read_image(
    source: object, *, colour: bool | None, max_side: int | None, min_side: int = 1, scale: Scale | None = None
) -> np.ndarray:
    """Read a path, a file's bytes, a PIL image or an array as C-contiguous float32: H x W x 3 if `colour`, else H x W.

    The picture comes as `render` gives it, shrunk by area averaging to its `working_shape`. Black is 0 and white is 1.
    With `colour=None`, only a picture whose channels differ keeps them. Any fault of a file is an `UnreadableFile`.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    with _decoded(source, max_side, min_side) as (samples, shape):
        pixels = render(samples, shape, scale)

    if colour is None:
        colour = bool((pixels[..., 1:] != pixels[..., :1]).any())
    if colour:
        return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))
    if pixels.shape[2] == 1:
        return np.require(pixels[..., 0], requirements=["C", "W"])
    red, green, blue = np.moveaxis(pixels, 2, 0)
    # Rec. 601 luma, in a form that is exact where the three are equal.
    return np.ascontiguousarray(green + 0.299 * (red - green) + 0.114 * (blue - green))


def may_be_deep(source: object) -> bool:
    """Whether the picture could depend on a model's scale. Only a file's header is read."""
    if isinstance(source, Image.Image):
        return source.mode.startswith("I")
    if not isinstance(source, _FILES):
        return not isinstance(source, Bag) and is_deep_type(np.asarray(source).dtype)
    with _opened(source) as file:
        if _is_tiff(file):
            return tiff_is_deep(file)
        image = open_image(file)
        return may_be_deep(image) or loses_bits(image, file)


def deep_extent(source: object) -> Range | None:
    """The values that a deep picture spans, or None for any other."""
    if not may_be_deep(source):
        return None
    with _decoded(source, None, 1) as (samples, _):
        return None if samples.range else extent_of(colours_and_alpha(samples.whole())[0])


@contextmanager
def _decoded(source: object, max_side: int | None, min_side: int) -> Iterator[tuple[Samples, tuple[int, int]]]:
    """The samples, and the shape to shrink them to."""
    if not isinstance(source, _FILES):
        with _our_pixel_limit:
            samples = samples_of_image(source) if isinstance(source, Image.Image) else _samples_of_array(source)
            yield samples, working_shape(samples.shape, max_side, min_side)
        return
    with _opened(source) as file:
        if _is_tiff(file):
            samples = tiff_samples(file)
            yield samples, working_shape(samples.shape, max_side, min_side)
            return
        image = open_image(file)
        height, width = working_shape((image.height, image.width), max_side, min_side)
        if image.width * image.height > DRAFT_PIXELS:
            image.draft(None, (2 * width, 2 * height))
        yield samples_of_file(image, file), (height, width)
        # The further frames of an MPO or PSD file are previews and layers.
        is_animation = image.format not in ("MPO", "PSD") and getattr(image, "is_animated", False)
    if is_animation:
        _warn_of_frames(_name(source))


@contextmanager
def _opened(source: str | os.PathLike[str] | bytes) -> Iterator[BinaryIO]:
    """Whatever goes wrong inside is a fault of this file."""
    name = _name(source)
    try:
        if os.path.splitext(name)[1].lower() in RAW_SUFFIXES:
            raise ValueError("camera RAW is a format that cannot be decoded; convert it to JPEG or PNG")
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file, _our_pixel_limit:
            yield file
    except Exception as error:  # Pillow's decoders raise many kinds.
        is_too_large = isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning)
        path = name if isinstance(source, bytes) else source
        raise UnreadableFile(path, TOO_LARGE if is_too_large else one_line(error)) from error


def _name(source: Any) -> str:
    return f"the picture given as {len(source):,} bytes" if isinstance(source, bytes) else str(name_of(source))


def _is_tiff(file: BinaryIO) -> bool:
    signature = file.read(4)
    file.seek(0)
    return signature in SIGNATURES


def _warn_of_frames(name: str) -> None:
    # A lazy bag reads its file at every use, on any thread. Only one caller can get its own marker back.
    folder, marker = os.path.dirname(os.path.abspath(name)), object()
    if _first_with_frames.setdefault(folder, marker) is marker:
        warnings.warn(
            f"{name} has several pages or frames. Only the first is read, from it and from any such file "
            "in its folder. To use them all, save each as a file of its own",
            stacklevel=1,
        )


def _samples_of_array(source: object) -> Samples:
    if isinstance(source, Bag):
        raise ValueError('expected a picture, but got a Bag. For bags, use features="descriptors"')
    array = np.asarray(source)
    if array.dtype.kind not in "buif":
        raise ValueError(
            f"an image must be a path, a file or its bytes, a PIL image or an array of numbers, not of {array.dtype}"
        )
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"an image must have shape (H, W) or (H, W, 1, 3 or 4 channels), not {array.shape}")
    return Samples.of_array(np.atleast_3d(array))
