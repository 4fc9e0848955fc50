"""Pictures as a viewer shows them, as float32 arrays of a working size."""

import os
import threading
import warnings
from contextlib import suppress
from io import BufferedReader

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from tifffile import TiffFile

from bagmix.data.bags import Bag
from bagmix.features.sample_range import white_level
from bagmix.features.shrinking import shrink
from bagmix.features.tiff import SIGNATURES, holds_intensities, tiff_samples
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
# Pillow keeps only the upper 8 bits of these PNG samples, which leaves 12-bit data with 16 levels.
_DEEP_PNG = ("RGB;16B", "RGBA;16B", "LA;16B")

_first_with_pages: dict[str, object] = {}  # the folders whose files of several pages have been reported


class _PillowLimit:
    """Holds Pillow's pixel limit, which is only a global, at ours while any thread reads a picture."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._users_limit: int | None = None
        lock = self._lock
        if hasattr(os, "register_at_fork"):  # Windows does not fork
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
    longer side is at most `max_side`. Black is 0 and white is 1.
    Any fault of a file is an `UnreadableFile`.
    """
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, not {max_side}")
    if isinstance(source, str | os.PathLike):
        pixels = _from_file(source, max_side)
    elif isinstance(source, Image.Image):
        with _our_pixel_limit:
            pixels = _from_pillow(source, _working_shape(source.height, source.width, max_side))
    elif isinstance(source, Bag):
        raise ValueError('expected a picture, but got a Bag. For bags, use features="descriptors"')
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
        with open(path, "rb") as file, _our_pixel_limit:
            read = _from_tiff if file.peek(4).startswith(SIGNATURES) else _from_other_file
            pixels, has_more_pages = read(file, max_side)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableFile(path, _TOO_LARGE) from error
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise UnreadableFile(path, one_line(error)) from error
    # A lazy bag reads its file at every use, on any thread. Only one caller can get its own marker back.
    folder, marker = os.path.dirname(os.path.abspath(path)), object()
    if has_more_pages and _first_with_pages.setdefault(folder, marker) is marker:
        warnings.warn(
            f"{os.fspath(path)} has several pages or frames. Only the first is read, from it and from any such file "
            "in its folder. To use them all, save each as a file of its own",
            stacklevel=2,
        )
    return pixels


def _from_tiff(file: BufferedReader, max_side: int | None) -> tuple[np.ndarray, bool]:
    """The first page, and whether there are others besides thumbnails and masks."""
    with TiffFile(file) as tiff:
        if not tiff.pages:
            raise ValueError("the TIFF is damaged: it has no pages")
        page = tiff.pages.first
        others = (other.aspage() for other in tiff.pages if other.offset != page.offset)
        has_more_pages = page.imagedepth > 1 or any(not (other.is_reduced or other.is_mask) for other in others)
        if not holds_intensities(page):
            return _from_other_file(file, max_side)[0], has_more_pages
        _working_shape(page.imagedepth * page.imagelength, page.imagewidth, None)  # refuses a huge one undecoded
        pixels = _from_samples(*tiff_samples(page), max_side)
        return _upright(pixels, page.tags.valueof("Orientation")), has_more_pages


def _from_other_file(file: BufferedReader, max_side: int | None) -> tuple[np.ndarray, bool]:
    """The first frame, and whether there are others. Those of an MPO or PSD file are previews and layers."""
    with _open(file) as image:
        height, width = shape = _working_shape(image.height, image.width, max_side)
        if image.width * image.height > DRAFT_PIXELS:
            image.draft(None, (2 * width, 2 * height))
        if image.format == "PNG" and image.tile[0][3] in _DEEP_PNG:
            file.seek(0)
            samples = imagecodecs.png_decode(file.read())
            samples = samples[..., [0, 0, 0, 1]] if samples.shape[2] == 2 else samples
            pixels = _upright(_from_array(samples, max_side), _orientation(image))
        else:
            pixels = _from_pillow(image, shape)
        return pixels, image.format not in ("MPO", "PSD") and getattr(image, "is_animated", False)


def _open(file: BufferedReader) -> ImageFile.ImageFile:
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

    white = white_level(rows(0, image.height)) if image.mode.startswith(("I", "F")) else 255
    return _upright(shrink(rows, white, (image.height, image.width), shape), _orientation(image))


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
    if image.mode == "I" and samples.min() >= 0 and samples.max() < 2**16:  # How Pillow holds 16-bit PGM.
        samples = samples.astype(np.uint16)
    if key is not None:
        samples = np.where((samples == key).all(axis=2, keepdims=True), np.iinfo(samples.dtype).max, samples)
    return samples


def _orientation(image: Image.Image) -> object:
    with suppress(Exception):  # Viewers show a picture whose EXIF block is damaged.
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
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
    _working_shape(samples.shape[0], samples.shape[1], None)  # refuses an empty one, which has no range
    white = white_level(samples[..., :3])
    if samples.shape[2] == 4 and (opaque := white_level(samples)) != white:  # as with 12-bit colours and 16-bit alpha
        samples, white = samples / np.array([white, white, white, opaque], np.float32), 1
    return _from_samples(samples, white, max_side)


def _from_samples(samples: np.ndarray, white: int, max_side: int | None) -> np.ndarray:
    height, width = samples.shape[:2]
    shape = _working_shape(height, width, max_side)
    return shrink(lambda top, bottom: samples[top:bottom], white, (height, width), shape)


def _working_shape(height: int, width: int, max_side: int | None) -> tuple[int, int]:
    if not height * width:
        raise ValueError(f"the picture has no pixels: it is {width} x {height}")
    if height * width > MAX_PIXELS:
        raise ValueError(_TOO_LARGE)
    scale = 1 if max_side is None else min(1, max_side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))
