"""What a file holds, by its suffix or else by its first bytes."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from PIL import Image

from bagmix.data.schema import Content
from bagmix.features.base import DESCRIPTOR_SUFFIXES
from bagmix.features.images import RAW_SUFFIXES
from bagmix.io.tables import is_table_file
from bagmix.utils.unpacking import DECOMPRESSORS, unpacked_suffix

# Formats that cannot be decoded are here too, so that reading names them and none is silently left out.
IMAGE_SUFFIXES = RAW_SUFFIXES.union(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".bmp", ".dib"},
    {".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".jpx", ".tga", ".pcx", ".psd", ".qoi"},
    {".avif", ".heic", ".heif", ".hif", ".jxl", ".jxr", ".exr", ".dcm", ".svg"},
)
FORMATTED_TEXTS = frozenset({".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".pages"})
FOREIGN_ARRAYS = frozenset({".pt", ".pth", ".pkl", ".pickle", ".joblib", ".mat", ".safetensors", ".rds", ".ark"})
_PLAIN_TEXTS = frozenset({".txt", ".text", ".md", ".rst", ".eml"})
_SETTINGS = frozenset({".json", ".ini", ".yaml", ".yml"})
_HEAD_BYTES = 1024
_ROW_OF_NUMBERS = re.compile(rb"[\s,;|]*(?:[-+]?[\d.]++(?:[eE][-+]?\d++)?[\s,;|]*)++")


def content_of(path: Path) -> Content | None:
    """None for a file of no use. Raises OSError if the file must be opened, and cannot be."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return Content.PICTURES
    if path.suffix.lower() in DESCRIPTOR_SUFFIXES:
        return Content.DESCRIPTORS
    suffix = unpacked_suffix(path)
    if suffix in _SETTINGS or suffix in FOREIGN_ARRAYS:
        return None
    if is_table_file(path):
        return Content.BAGS
    if suffix in _PLAIN_TEXTS or suffix in FORMATTED_TEXTS:
        return Content.TEXTS
    head = _head(path)
    if b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Content.TEXTS
    with suppress(Exception), Image.open(path):  # each of Pillow's plugins has its own kinds of error
        return Content.PICTURES
    return None


def holds_numbers(path: Path) -> bool:
    """Whether a text file begins as `np.savetxt` or a spreadsheet would write a matrix, perhaps under a header."""
    try:
        lines = _head(path, 16 * _HEAD_BYTES).removeprefix(codecs.BOM_UTF8).strip().splitlines()
    except OSError:
        return False
    lines = [line.rstrip(b"eE+-") for line in lines if line.strip()]  # the last number may be cut
    return bool(lines) and 2 * sum(bool(_ROW_OF_NUMBERS.fullmatch(line)) for line in lines) >= len(lines)


def _head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            return file.read(size)
        except Exception:  # a damaged archive, which the reader of texts will name
            return b""
