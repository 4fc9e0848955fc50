"""The samples of the pictures that Pillow opens, with the bits that it would drop."""

from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, UnidentifiedImageError

from bagmix.features.profiles import image_in_srgb
from bagmix.features.sample_range import Range
from bagmix.features.samples import Samples, check_size
from bagmix.utils.errors import one_line

_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_JPEG_START = b"\xff\xd8\xff"
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_JPEG_2000_DEPTH_AT = 42  # bytes from that start to the first channel's depth, less one
_JPEG_2000_HEADER = 1 << 20  # bytes, which leaves room for a profile before that start


def open_image(file: BinaryIO) -> ImageFile.ImageFile:
    """Reads only the header."""
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        raise ValueError(_why_unidentified(file)) from None
    if image.format == "EPS":  # Pillow would hand it to Ghostscript, which runs it.
        raise ValueError("PostScript is a format that cannot be decoded")
    check_size(image.height, image.width)
    return image


def _why_unidentified(file: BinaryIO) -> str:
    file.seek(0)
    head = file.read(12)
    if head[4:].startswith(_HEIC_BRANDS):
        return "HEIC is a format that cannot be decoded; convert it to JPEG or PNG"
    if head.startswith(_JPEG_START):
        file.seek(0)
        try:
            JpegImagePlugin.JpegImageFile(file)  # unlike Image.open, it gives its reason, such as a depth of 12 bits
        except SyntaxError as fault:
            return f"this JPEG cannot be decoded ({one_line(fault)}); convert it to PNG or TIFF"
    return "not a picture, or damaged, or in a format that cannot be decoded" if head else "the file is empty"


def loses_bits(image: ImageFile.ImageFile, file: BinaryIO) -> bool:
    """Whether Pillow would keep only the upper 8 bits of 16, as it does of all but plain grey."""
    if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        return ";16" in str(image.tile[0].args)
    if image.format == "PPM":
        return image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535)
    if image.format == "JPEG2000" and image.mode in ("LA", "RGB", "RGBA"):
        file.seek(0)
        header = file.read(_JPEG_2000_HEADER).partition(_JPEG_2000_START)
        return b"".join(header[1:])[_JPEG_2000_DEPTH_AT : _JPEG_2000_DEPTH_AT + 1] == bytes([16 - 1])
    return False


def samples_of_file(image: ImageFile.ImageFile, file: BinaryIO) -> Samples:
    # Pillow also misses the transparent colour of a PNG of 2 or 4 bits.
    has_grey_key = image.format == "PNG" and image.mode == "L" and image.has_transparency_data
    if not (has_grey_key or loses_bits(image, file)):
        return samples_of_image(image)
    if image.format == "PPM":
        file.seek(image.tile[0].offset)
        n_bytes = 6 * image.height * image.width
        body = file.read(n_bytes)
        if len(body) < n_bytes:
            raise ValueError("the file is truncated")
        array = np.frombuffer(body, ">u2").reshape(image.height, image.width, 3)
    else:
        file.seek(0)
        decode = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode
        array = np.atleast_3d(decode(file.read()))
    return _with_metadata(Samples.of_array(array), image)


def samples_of_image(image: Image.Image) -> Samples:
    check_size(image.height, image.width)
    image.load()
    if image.mode.startswith(("I", "F")):
        array = np.atleast_3d(np.asarray(image))
        if image.mode == "I" and array.min() >= 0 and array.max() < 2**16:  # How Pillow holds 16-bit PGM.
            array = array.astype(np.uint16)
        if image.has_transparency_data:
            array = np.dstack([array, np.where(array == image.info["transparency"], 0, 2**16 - 1).astype(np.uint16)])
        return _with_metadata(Samples.of_array(array), image)

    def rows(top: int, bottom: int) -> np.ndarray:
        strip = image if bottom - top == image.height else image.crop((0, top, image.width, bottom))
        return np.atleast_3d(np.asarray(_grey_or_rgb(strip)))

    samples = Samples(rows, (image.height, image.width), Range(0, 255), image.has_transparency_data, opaque=255)
    return _with_metadata(samples, image)


def _grey_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK":
        return image_in_srgb(image, _profile(image))
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def _with_metadata(samples: Samples, image: Image.Image) -> Samples:
    orientation = None
    with suppress(Exception):  # Viewers show a picture whose EXIF block is damaged.
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    return replace(samples, orientation=orientation, profile=None if image.mode == "CMYK" else _profile(image))


def _profile(image: Image.Image) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) else None
