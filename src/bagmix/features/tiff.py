"""The samples of a grey or RGB TIFF page, of any depth, sign and arrangement."""

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from bagmix.features.sample_range import bits_in_use, white_level

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOURS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3}


def holds_intensities(page: TiffPage) -> bool:
    """The others (palette, CMYK, YCbCr, Lab, bilevel, old-style JPEG) need rendering, which tifffile does not do."""
    return page.photometric in _COLOURS and page.bitspersample != 1 and page.compression != COMPRESSION.OJPEG


def tiff_samples(page: TiffPage) -> tuple[np.ndarray, int]:
    """Opaque H x W x (1 or 3) samples, and the value among them that is white."""
    n_colours, bits = _COLOURS[PHOTOMETRIC(page.photometric)], page.bitspersample
    alpha_kind = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    if page.samplesperpixel > n_colours + (n_colours == 3 or alpha_kind != EXTRASAMPLE.UNSPECIFIED):
        raise ValueError(f"its {page.samplesperpixel} channels are not grey or RGB; save the ones to use as either")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, height, width, interleaved samples
    stored = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    samples, white = _from_zero(stored[..., :n_colours], bits)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = white - samples
    if alpha_kind == EXTRASAMPLE.UNSPECIFIED:
        return samples, white
    alpha, opaque = _from_zero(stored[..., n_colours:], bits)
    alpha = alpha.astype(np.float32)
    weight = np.float32(opaque) if alpha_kind == EXTRASAMPLE.ASSOCALPHA else alpha  # associated means premultiplied
    return samples * weight + white * (opaque - alpha), white * opaque


def _from_zero(samples: np.ndarray, bits: int) -> tuple[np.ndarray, int]:
    """The samples with black at 0, and their white level."""
    if samples.dtype.kind == "f":
        return samples, white_level(samples)
    if samples.dtype.kind not in "iu" or not isinstance(bits, int):
        raise ValueError(f"its samples, {samples.dtype} of {bits} bits, are a format that cannot be decoded")
    low, high = int(samples.min()), int(samples.max())
    # Wide signed types often hold unsigned data, so only a negative sample shows that 0 is mid-grey.
    is_signed = low < 0 or samples.dtype == np.int8
    if bits in (16, 32, 64):
        bits = bits_in_use(2 * max(high, -low - 1) if is_signed else high)
    return samples + np.float32(2 ** (bits - 1)) if is_signed else samples, 2**bits - 1
