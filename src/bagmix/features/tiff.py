"""The picture in a TIFF file, of any depth, sign and arrangement."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from bagmix.features.formats import open_image, samples_of_image
from bagmix.features.sample_range import range_of_depth
from bagmix.features.samples import Samples, check_size

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOURS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3}
_DEEP_BITS = (16, 32, 64)  # a packed depth, such as 12, is the true one


def tiff_is_deep(file: BinaryIO) -> bool:
    with TiffFile(file) as tiff:
        return _is_deep(_main_page(tiff))


def tiff_samples(file: BinaryIO) -> Samples:
    with TiffFile(file) as tiff:
        page = _main_page(tiff)
        check_size(page.imagelength, page.imagewidth)
        if _is_stack(tiff, page):
            raise ValueError("the TIFF is a stack of several pictures; save each one, or their projection, as a file")
        if page.compression == COMPRESSION.APERIO_JP2000_YCBC:  # its tiles do not say reliably what their channels are
            raise ValueError("Aperio's compression 33003 cannot be decoded; export the picture as an RGB TIFF or PNG")
        if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample > 8:
            samples = _from_palette(page)
        elif page.photometric in _COLOURS and page.bitspersample != 1 and page.compression != COMPRESSION.OJPEG:
            samples = _from_intensities(page)
        else:  # CMYK, YCbCr, Lab and the rest need rendering, which tifffile does not do
            return samples_of_image(_pillows_page(file, page))
        return replace(samples, orientation=page.tags.valueof("Orientation"), profile=page.iccprofile)


def _main_page(tiff: TiffFile) -> TiffPage:
    if not tiff.pages:
        raise ValueError("the TIFF is damaged: it has no pages")
    return next(_full_pages(tiff), tiff.pages.first)


def _full_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Those that are not marked as thumbnails or masks. A picture may hang below its thumbnail."""
    for entry in tiff.pages:
        page = entry.aspage()
        below = page.pages if page.is_reduced else None
        for candidate in (page, *(child.aspage() for child in below or ())):
            if not (candidate.is_reduced or candidate.is_mask):
                yield candidate


def _is_stack(tiff: TiffFile, page: TiffPage) -> bool:
    """Pages of under half the area are taken for thumbnails and a pyramid's levels, which are often not marked."""
    others = (other for other in _full_pages(tiff) if other.offset != page.offset)
    if page.imagedepth > 1 or any(2 * _area(other) > _area(page) for other in others):
        return True
    may_share_a_directory = tiff.is_imagej or tiff.is_shaped or tiff.is_stk
    return may_share_a_directory and tiff.series[0].size > page.size


def _area(page: TiffPage) -> int:
    return page.imagelength * page.imagewidth


def _is_deep(page: TiffPage) -> bool:
    is_integer = page.dtype is not None and page.dtype.kind in "iu"
    return is_integer and page.photometric in _COLOURS and page.bitspersample in _DEEP_BITS


def _pillows_page(file: BinaryIO, page: TiffPage) -> Image.Image:
    if len(page.treeindex) > 1:
        raise ValueError("its picture lies below a thumbnail, where it cannot be decoded; save it as a plain TIFF")
    image = open_image(file)
    image.seek(page.treeindex[0])
    return image


def _from_palette(page: TiffPage) -> Samples:
    if page.colormap is None or page.samplesperpixel != 1:
        raise ValueError("its palette is missing, or has extra channels; save the picture as grey or RGB")
    palette, entries = page.colormap.T, _stored(page)[..., 0]
    shape = (page.imagelength, page.imagewidth)
    return Samples(lambda top, bottom: palette[entries[top:bottom]], shape, range_of_depth(16, signed=False))


def _from_intensities(page: TiffPage) -> Samples:
    n_colours, bits = _COLOURS[PHOTOMETRIC(page.photometric)], page.bitspersample
    alpha_kind = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    has_alpha = alpha_kind != EXTRASAMPLE.UNSPECIFIED
    if page.samplesperpixel > n_colours + (n_colours == 3 or has_alpha):
        raise ValueError(f"its {page.samplesperpixel} channels are not grey or RGB; save the ones to use as either")
    stored = _stored(page)[..., : n_colours + has_alpha]
    if stored.dtype.kind == "f":
        samples = Samples.of_array(stored)
    elif stored.dtype.kind in "iu" and isinstance(bits, int):
        known = None if _is_deep(page) else range_of_depth(bits, signed=stored.dtype.kind == "i")
        shape = (page.imagelength, page.imagewidth)
        samples = Samples(
            lambda top, bottom: stored[top:bottom], shape, known, has_alpha, known.white if known else None
        )
    else:
        raise ValueError(f"its samples, {stored.dtype} of {bits} bits, are a format that cannot be decoded")
    is_negative = page.photometric == PHOTOMETRIC.MINISWHITE
    return replace(samples, is_negative=is_negative, is_premultiplied=alpha_kind == EXTRASAMPLE.ASSOCALPHA)


def _stored(page: TiffPage) -> np.ndarray:
    """Height x width x channels, whether those were interleaved or in planes."""
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, height, width, interleaved samples
    return np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
