import warnings

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

import bagmix
from bagmix.features.images import read_image
from bagmix.utils.errors import UnreadableFile

RGB = np.random.default_rng(0).integers(0, 256, (37, 53, 3), dtype=np.uint8)
GREY = RGB[..., 0]
ALPHA = RGB[::-1, :, 1:2] / 255


def scaled(samples, bits, dtype=np.uint16, offset=0):
    return (np.rint(samples / 255 * (2**bits - 1)) - offset).astype(dtype)


def read(path):
    return read_image(path, colour=True, max_side=None)


def check(path, expected, atol=1e-3):
    assert_allclose(read(path), np.atleast_3d(expected) * np.ones(3), atol=atol)


STORED = {
    "8 bits": lambda samples: (samples, {}),
    "16 bits": lambda samples: (scaled(samples, 16), {}),
    "big-endian BigTIFF": lambda samples: (scaled(samples, 16), {"byteorder": ">", "bigtiff": True}),
    "tiled LZW": lambda samples: (scaled(samples, 16), {"compression": "lzw", "predictor": True, "tile": (16, 16)}),
    "32 bits": lambda samples: (scaled(samples, 32, np.uint32), {}),
    "packed 12 bits": lambda samples: (scaled(samples, 12), {"bitspersample": 12}),
    "packed 10 bits": lambda samples: (scaled(samples, 10), {"bitspersample": 10}),
    "12 bits in 16": lambda samples: (scaled(samples, 12), {}),
    "8 bits in 32": lambda samples: (samples.astype(np.int32), {}),
    "signed 8 bits": lambda samples: (scaled(samples, 8, np.int8, 128), {}),
    "signed 16 bits": lambda samples: (scaled(samples, 16, np.int16, 32768), {}),
    "signed 12 bits in 16": lambda samples: (scaled(samples, 12, np.int16, 2048), {}),
    "12 bits in signed 16": lambda samples: (scaled(samples, 12, np.int16), {}),
    "float16": lambda samples: ((samples / 255).astype(np.float16), {}),
    "float64": lambda samples: (samples / 255, {}),
    "floats to 255": lambda samples: (samples.astype(np.float32), {}),
}


@pytest.mark.parametrize("kind", STORED)
@pytest.mark.parametrize("arrangement", ["minisblack", "miniswhite", "contig", "separate"])
def test_every_depth_and_arrangement_gives_the_picture(tmp_path, kind, arrangement):
    is_grey = arrangement.startswith("minis")
    given = {"minisblack": GREY, "miniswhite": 255 - GREY, "contig": RGB, "separate": np.moveaxis(RGB, 2, 0)}
    samples, options = STORED[kind](given[arrangement])
    options |= {"photometric": arrangement} if is_grey else {"photometric": "rgb", "planarconfig": arrangement}
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    check(tmp_path / "a.tif", (GREY if is_grey else RGB) / 255)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("P", "tiff_lzw"), ("1", "group4"), ("LA", "packbits"), ("RGBA", "tiff_adobe_deflate"), ("CMYK", "tiff_lzw")]
    + [(mode, "jpeg") for mode in ("L", "RGB", "YCbCr")],
)
def test_what_pillow_writes_is_read_as_pillow_shows_it(tmp_path, mode, compression):
    image = Image.fromarray(np.dstack([RGB, GREY[::-1]]) if "A" in mode else RGB).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression)
    with Image.open(tmp_path / "a.tif") as shown:
        check(tmp_path / "a.tif", read(shown), atol=2 / 255)


@pytest.mark.parametrize(("kind", "factor"), [("unassalpha", 1), ("assocalpha", ALPHA)], ids=["plain", "premultiplied"])
def test_transparent_parts_are_white(tmp_path, kind, factor):
    samples = np.dstack([scaled(RGB * factor, 12), scaled(ALPHA * 255, 16)])
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", extrasamples=[kind])
    check(tmp_path / "a.tif", RGB / 255 * ALPHA + 1 - ALPHA)


def test_12_bits_in_a_16_bit_png_keep_their_levels(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([scaled(RGB, 12), scaled(ALPHA * 255, 16)])))
    check(tmp_path / "a.png", RGB / 255 * ALPHA + 1 - ALPHA)


def test_a_dim_16_bit_picture_stays_dim(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", scaled(RGB / 10, 16))
    check(tmp_path / "a.tif", RGB / 2550)


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "png"), ("P", "gif")])
def test_animations_are_reported_once(tmp_path, mode, suffix):
    first, second = (Image.fromarray(samples).convert(mode) for samples in (RGB, 255 - RGB))
    paths = [tmp_path / f"{number}.{suffix}" for number in range(3)]
    for path in paths:
        first.save(path, save_all=True, append_images=[second])
    with pytest.warns(UserWarning, match=f"{suffix} has several pages") as caught:
        bagmix.recipe("vlad", features="sift-plain", components=2).fit_transform(paths)
        check(paths[0], read(first))
    assert len([each for each in caught if "pages" in str(each.message)]) == 1


def test_a_thumbnail_is_no_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB)
        tiff.write(RGB[::4, ::4], subfiletype=1)
    with warnings.catch_warnings(action="error"):
        check(tmp_path / "a.tif", RGB / 255)


def test_what_is_no_picture_is_refused_by_name(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.dstack([RGB, RGB]), photometric="minisblack", planarconfig="contig")
    with pytest.raises(UnreadableFile, match="6 channels"):
        read(path)
    tifffile.imwrite(path, GREY * np.float32(3.3))
    with pytest.raises(UnreadableFile, match="from 0 to 1"):
        read(path)
    tifffile.imwrite(path, RGB)
    for length in (6, 100, 2000):
        (tmp_path / "cut.tif").write_bytes(path.read_bytes()[:length])
        with pytest.raises(UnreadableFile, match=r"cut\.tif"):
            read(tmp_path / "cut.tif")


@pytest.mark.parametrize("below", [False, True])
def test_a_thumbnail_before_the_picture_is_passed_over(tmp_path, below):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1, subifds=int(below), metadata=None)
        tiff.write(RGB, metadata=None)
    check(tmp_path / "a.tif", RGB / 255)


def test_pillow_renders_the_page_after_a_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1)
        tiff.write(np.dstack([255 - RGB, 0 * GREY]), photometric="separated")
    check(tmp_path / "a.tif", RGB / 255)


def test_a_pyramid_is_one_picture(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for step in (1, 2, 4):
            tiff.write(RGB[::step, ::step])
    check(tmp_path / "a.tif", RGB / 255)


@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None}, {"ome": True}, {"imagej": True}, {"imagej": True, "truncate": True}, {"truncate": True}],
    ids=str,
)
def test_a_stack_is_refused_by_name(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([0 * GREY, GREY]), **options)
    with pytest.raises(UnreadableFile, match=r"a\.tif: .* stack"):
        read(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    check(tmp_path / "a.tif", GREY / 255)


def test_a_16_bit_palette_is_looked_up(tmp_path):
    palette = np.random.default_rng(0).integers(0, 2**16, (3, 2**16), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", scaled(GREY, 16), photometric="palette", colormap=palette)
    check(tmp_path / "a.tif", palette.T[scaled(GREY, 16)] / 65535)


def test_aperios_ycbcr_is_not_taken_for_rgb(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, photometric="rgb", compression=33003, tile=(64, 64))
    with pytest.raises(UnreadableFile, match="33003"):
        read(tmp_path / "a.tif")
