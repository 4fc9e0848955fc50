"""Pictures as a viewer shows them, as float32 arrays of a working size."""

import os
import threading
import warnings
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from bagmix.features.shrinking import narrowed, shrink
from bagmix.utils.errors import UnreadableFile, one_line

MAX_PIXELS = 250_000_000
# A larger JPEG is reduced by its decoder, which is close to area averaging but not equal to it.
DRAFT_PIXELS = 16_000_000

# Most of these are TIFF containers, in which Pillow would find only the thumbnail.
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw"}
    | {".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"}
)
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TOO_LARGE = f"the picture has more than the limit of {MAX_PIXELS:,} pixels"

# Pillow widens or narrows these PNG samples to 8 bits, but leaves the transparent colour as it was stored.
_KEY_TO_8_BITS = {"L;2": 85, "L;4": 17, "RGB;16B": 1 / 256}


class _PillowLimit:
    """Holds Pillow's pixel limit, which is only a global, at ours while any thread reads a picture."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._users_limit: int | None = None
        lock = self._lock
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
        warnings.filterwarnings("ignore", f".* limit of {MAX_PIXELS} pixels", Image.DecompressionBombWarning)

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._users_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                Image.MAX_IMAGE_PIXELS = self._users_limit


_our_pixel_limit = _PillowLimit()


def read_image(source: object, *, colour: bool, max_side: int | None) -> np.ndarray:
    """Read a path, a PIL image or an array as C-contiguous float32: H x W x 3 RGB if `colour`, else H x W.

    The picture comes upright, on white where it is transparent, and shrunk by area averaging until its
    longer side is at most `max_side`. Integers are scaled to [0, 1], and floats are taken as they are.
    Any fault of a file is an `UnreadableFile`.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    if isinstance(source, str | os.PathLike):
        pixels = _from_file(source, max_side)
    elif isinstance(source, Image.Image):
        with _our_pixel_limit:
            pixels = _from_pillow(source, _working_shape(source.height, source.width, max_side))
    else:
        pixels = _from_array(np.asarray(source), max_side)

    if colour:
        return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))
    if pixels.shape[2] == 1:
        return np.ascontiguousarray(pixels[..., 0])
    red, green, blue = np.moveaxis(pixels, 2, 0)
    # Rec. 601 luma, in a form that is exact where the three are equal.
    return np.ascontiguousarray(green + 0.299 * (red - green) + 0.114 * (blue - green))


def _from_file(path: str | os.PathLike[str], max_side: int | None) -> np.ndarray:
    try:
        if os.path.splitext(path)[1].lower() in RAW_SUFFIXES:
            raise ValueError("camera RAW is a format that cannot be decoded; convert it to JPEG or PNG")
        with open(path, "rb") as file, _our_pixel_limit, _open(file) as image:
            height, width = shape = _working_shape(image.height, image.width, max_side)
            if image.width * image.height > DRAFT_PIXELS:
                image.draft(None, (2 * width, 2 * height))
            return _from_pillow(image, shape)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableFile(path, _TOO_LARGE) from error
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise UnreadableFile(path, one_line(error)) from error


def _open(file: BinaryIO) -> Image.Image:
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        file.seek(0)
        head = file.read(12)
        if head[4:].startswith(_HEIC_BRANDS):
            raise ValueError("HEIC is a format that cannot be decoded; convert it to JPEG or PNG") from None
        cause = "not a picture, or damaged, or in a format that cannot be decoded"
        raise ValueError(cause if head else "the file is empty") from None
    if image.format == "EPS":  # Pillow would hand it to Ghostscript, which runs it.
        raise ValueError("PostScript is a format that cannot be decoded")
    return image


def _from_pillow(image: Image.Image, shape: tuple[int, int]) -> np.ndarray:
    key = _transparent_colour(image)
    image.load()

    def rows(top: int, bottom: int) -> np.ndarray:
        strip = image if bottom - top == image.height else image.crop((0, top, image.width, bottom))
        return _samples(strip, key)

    return _upright(shrink(rows, (image.height, image.width), shape), image)


def _transparent_colour(image: Image.Image) -> np.ndarray | None:
    """The colour that stands for "transparent" in a grey or RGB picture. Ask before the pixels are loaded."""
    if "transparency" not in image.info or image.mode not in ("L", "I", "I;16", "RGB"):
        return None
    tiles = getattr(image, "tile", None)
    scale = _KEY_TO_8_BITS.get(tiles[0][3], 1) if tiles and image.format == "PNG" else 1
    return (np.array(image.info["transparency"]) * scale).astype(int)


def _samples(image: Image.Image, key: np.ndarray | None) -> np.ndarray:
    """H x W x C samples, with C of 1 (grey), 3 (RGB) or 4 (RGBA)."""
    if not image.mode.startswith(("I", "F")) and image.mode not in ("L", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    samples = np.atleast_3d(np.asarray(image))
    if image.mode == "I":  # How Pillow holds 16-bit PGM and signed TIFF.
        samples = narrowed(samples, np.uint16)
    if key is not None:
        samples = np.where((samples == key).all(axis=2, keepdims=True), np.iinfo(samples.dtype).max, samples)
    return samples


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    orientation = None
    with suppress(Exception):  # Viewers show a picture whose EXIF block is damaged.
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def _from_array(array: np.ndarray, max_side: int | None) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise ValueError(f"an image must be a path, a PIL image or an array of numbers, not of {array.dtype}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"an image must have shape (H, W) or (H, W, 1, 3 or 4 channels), not {array.shape}")
    samples = np.atleast_3d(array)
    height, width = samples.shape[:2]
    shape = _working_shape(height, width, max_side)
    return shrink(lambda top, bottom: samples[top:bottom], (height, width), shape)


def _working_shape(height: int, width: int, max_side: int | None) -> tuple[int, int]:
    if not height * width:
        raise ValueError(f"the picture has no pixels: it is {width} x {height}")
    if height * width > MAX_PIXELS:
        raise ValueError(_TOO_LARGE)
    scale = 1 if max_side is None else min(1, max_side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))
