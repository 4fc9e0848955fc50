import io
import pickle
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps
from sklearn.utils import estimator_html_repr

import bagmix
from bagmix.features import images
from bagmix.features.images import read_image
from bagmix.utils.errors import UnreadableFile

NOISE = np.random.default_rng(0).integers(0, 256, (37, 53, 4), dtype=np.uint8)
RAMP = np.dstack(np.broadcast_arrays(np.arange(64) * 4, np.arange(48)[:, None] * 5, 90)).astype(np.uint8)


def read(source, max_side=None, colour=True):
    pixels = read_image(source, colour=colour, max_side=max_side)
    assert pixels.dtype == np.float32 and pixels.flags.c_contiguous and pixels.ndim == 2 + colour
    return pixels


def png(width, height, depth, colour_type, row, transparent=None):
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))]
    chunks += [(b"tRNS", struct.pack(f">{len(transparent)}H", *transparent))] if transparent else []
    chunks += [(b"IDAT", zlib.compress(b"\0" + row)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body)) for tag, body in chunks
    )


def test_png_suite_agrees_with_libpng(data):
    cv2 = pytest.importorskip("cv2")
    paths = sorted((data / "formats/png").glob("*.png"))
    assert len(paths) > 50
    for path in paths:
        stored = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))
        stored = stored / np.iinfo(stored.dtype).max
        alpha = stored[..., 3:] if stored.shape[2] == 4 else 1
        expected = stored[..., 2::-1] * alpha + (1 - alpha) * np.ones(3)
        assert_allclose(read(path), expected, atol=2 / 255 if "16" in path.name else 1e-6, err_msg=path.name)


def test_exif_photographs_are_upright(data):
    first, *others = (read(data / f"formats/exif/Landscape_{n}.jpg", 120) for n in range(1, 9))
    for other in others:
        assert np.abs(other - first).mean() < 0.02


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_turned_file_equals_upright_array(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"café 猫, 'a'.{suffix}"
    Image.fromarray(NOISE[..., :3]).save(path, exif=exif)
    with open(path, "rb") as file:
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert upright.shape[:2] == ((53, 37) if orientation > 4 else (37, 53))
    for max_side in (None, 20):
        assert_array_equal(read(path, max_side), read(upright, max_side))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", "jpg"), ("CMYK", "jpg"), ("CMYK", "tif"), ("RGBA", "webp"), ("RGB", "bmp"), ("RGB", "gif")],
)
def test_formats(tmp_path, mode, suffix):
    Image.fromarray(RAMP).convert(mode).save(tmp_path / f"a.{suffix}", progressive=True, quality=95)
    assert np.abs(read(tmp_path / f"a.{suffix}") - RAMP / 255).mean() < 0.015


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bits_are_scaled(tmp_path, suffix):
    samples = np.array([[0, 300, 65535]], np.uint16)
    Image.fromarray(samples).save(tmp_path / f"a.{suffix}")
    assert_allclose(read(tmp_path / f"a.{suffix}", colour=False), samples / 65535, rtol=1e-6)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key"),
    [
        (1, 0, b"\x00", None),
        (2, 0, b"\x40", [1]),
        (4, 0, b"\x30", [3]),
        (8, 0, b"\x07\0", [7]),
        (16, 0, b"\x01\x02\0\0", [258]),
        (8, 2, b"\1\2\3\0\0\0", [1, 2, 3]),
        (16, 2, b"\1\2\3\4\5\6" + bytes(6), [258, 772, 1286]),
    ],
)
def test_transparent_colour_is_white(tmp_path, depth, colour_type, row, key):
    (tmp_path / "a.png").write_bytes(png(2, 1, depth, colour_type, row, key or [0]))
    assert read(tmp_path / "a.png", colour=False).tolist() == [[1, 0 if key else 1]]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_shrinking_averages_areas(monkeypatch, mode):
    monkeypatch.setattr("bagmix.features.shrinking._STRIP_PIXELS", 250)
    image = Image.fromarray(NOISE).convert(mode)
    fine = read(image).astype(float).repeat(14, axis=0).repeat(20, axis=1)
    assert_allclose(read(image, 20), fine.reshape(14, 37, 20, 53, 3).mean(axis=(1, 3)), atol=1e-6)


def test_flat_stays_flat_and_small_stays_small():
    assert np.unique(read(np.full((301, 97), 77, np.uint8), 50)).size == 1
    assert read(np.ones((2, 900)), 30).shape == (1, 30, 3)
    assert read(NOISE, 500).shape == (37, 53, 3)


def test_large_jpeg_is_reduced_by_its_decoder(tmp_path, monkeypatch):
    Image.fromarray(RAMP).resize((1001, 750)).save(tmp_path / "a.jpg")
    exact = read(tmp_path / "a.jpg", 60)
    monkeypatch.setattr(images, "DRAFT_PIXELS", 1000)
    assert 0 < np.abs(read(tmp_path / "a.jpg", 60) - exact).max() < 0.03


def test_array_types_agree():
    expected = read(NOISE, colour=False)
    for same in (NOISE.astype(np.int64), NOISE.astype(np.uint16) * 257, NOISE / 255, NOISE.tolist()):
        assert_allclose(read(same, colour=False), expected, atol=1e-6)
    assert read(np.eye(2, dtype=bool), colour=False).tolist() == [[1, 0], [0, 1]]
    assert_allclose(read(np.eye(3)[None], colour=False), [[0.299, 0.587, 0.114]], atol=1e-6)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), np.inf, np.float16), "infinity"),
        (np.zeros((3, 8, 8)), "shape"),
        (np.zeros(5), "shape"),
        (np.zeros((0, 5)), "no pixels"),
        (np.full((4, 4), 256), "between 0 and 255"),
        (None, "must be a path"),
    ],
)
def test_bad_arrays(array, cause):
    with pytest.raises(ValueError, match=cause):
        read(array)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.jpg", None, "No such file"),
        ("empty.jpg", b"", "empty"),
        ("page.jpg", b"<html>gone</html>", "not a picture"),
        ("cut.png", png(9, 9, 8, 0, bytes(range(9)))[:50], "truncated"),
        ("phone.jpg", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC is a format that cannot be decoded"),
        ("deep.jpg", bytes(imagecodecs.jpeg8_encode(RAMP * np.uint16(16), bitspersample=12)), "12-bit"),
        ("wide.png", png(8_000_000, 1, 8, 0, b""), "limit of 1,000,000"),
        ("tall.png", png(1, 8_000_000, 8, 0, b""), "limit of 1,000,000"),
        ("camera.NEF", b"II*\0", "RAW"),
        ("large.png", png(16000, 16000, 8, 0, b""), "limit of 250,000,000"),
        ("huge.png", png(10**6, 10**6, 8, 0, b""), "limit of 250,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(tmp_path, name, content, cause):
    path = tmp_path / name
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UnreadableFile) as caught:
        read(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.path == path and cause in error.cause and str(error) == f"{path}: {error.cause}"


@pytest.mark.filterwarnings("error")
def test_pillows_own_limit_neither_applies_nor_stays_changed(tmp_path, monkeypatch):
    Image.fromarray(NOISE).save(tmp_path / "a.tif")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with ThreadPoolExecutor(4) as pool:
        for pixels in pool.map(read, [tmp_path / "a.tif"] * 40):
            assert_array_equal(pixels, read(NOISE))
    assert Image.MAX_IMAGE_PIXELS == 10


def encoded(image, kind="png", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("max_side", [None, 20])
@pytest.mark.parametrize("ink", [255, 240])
@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "png"), ("LA", "png"), ("RGBA", "tiff"), ("RGBA", "gif")])
def test_light_ink_goes_on_black_and_dark_ink_on_white(mode, kind, ink, max_side):
    strokes = np.where(NOISE[..., 0] > 200, 255, 0).astype(np.uint8)
    coverage = read(strokes, max_side)
    for grey, expected in ((ink, coverage * ink / 255), (0, 1 - coverage)):
        drawing = Image.fromarray(np.dstack([np.full_like(strokes, grey), strokes])).convert(mode)
        assert_allclose(read(encoded(drawing, kind), max_side), expected, atol=1e-6)


def linear_profile(space):
    options = {"primaries": [0.64, 0.33, 0.3, 0.6, 0.15, 0.06]} if space == "rgb" else {}
    return imagecodecs.cms_profile(space, whitepoint=[0.3127, 0.329, 1], gamma=1.0, **options)


@pytest.mark.parametrize("kind", ["png", "jpeg", "tiff", "16-bit tiff", "image"])
@pytest.mark.parametrize("space", ["rgb", "gray"])
def test_a_linear_profile_is_applied(kind, space):
    shown = 0.25 + (RAMP if space == "rgb" else RAMP[..., 0]) / 400
    light, profile = ((shown + 0.055) / 1.055) ** 2.4, linear_profile(space)
    image = Image.fromarray(np.rint(255 * light).astype(np.uint8))
    if kind == "16-bit tiff":
        tifffile.imwrite(buffer := io.BytesIO(), np.rint(65535 * light).astype(np.uint16), iccprofile=profile)
        source = buffer.getvalue()
    elif kind == "image":
        source = Image.open(io.BytesIO(encoded(image, icc_profile=profile)))
    else:
        source = encoded(image, kind, icc_profile=profile, **({"quality": 98} if kind == "jpeg" else {}))
    for max_side in (None, 20):
        assert np.abs(read(source, max_side) - read(shown, max_side)).mean() < 2 / 255


def test_other_primaries_are_converted():
    profile = imagecodecs.cms_profile("adobergb")
    stored = ImageCms.profileToProfile(Image.fromarray(RAMP), ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    assert np.abs(np.asarray(stored) / 255 - RAMP / 255).mean() > 5 / 255
    assert np.abs(read(encoded(stored, icc_profile=profile)) - RAMP / 255).mean() < 1 / 255


@pytest.mark.parametrize("profile", [imagecodecs.cms_profile("srgb"), b"damaged", linear_profile("gray")], ids=len)
def test_srgb_and_unusable_profiles_change_nothing(profile):
    assert_array_equal(read(encoded(Image.fromarray(RAMP), icc_profile=profile), 20), read(RAMP, 20))


class Stream(io.RawIOBase):
    """As the body of a request, which cannot be rewound."""

    def __init__(self, contents):
        self.readinto = io.BytesIO(contents).readinto

    def readable(self):
        return True


def just_written(contents):
    (buffer := io.BytesIO()).write(contents)
    return buffer


@pytest.mark.parametrize("method", ["agmm", "best"])
@pytest.mark.parametrize("given_as", [bytes, bytearray, io.BytesIO, just_written, Stream])
def test_bytes_and_files_are_pictures(method, given_as):
    stripes = np.tile(np.arange(48) % 8 * 25, (48, 1)) + np.random.default_rng(0).integers(20, size=(4, 48, 48))
    files = [encoded(Image.fromarray(each.astype(np.uint8)), "jpeg") for each in (*stripes, *stripes.swapaxes(1, 2))]
    labels = ["upright"] * 4 + ["level"] * 4
    model = bagmix.recipe(method, components=2).fit(list(map(given_as, files)), labels)
    assert model.predict(list(map(given_as, files))).tolist() == labels


def test_a_bag_outlives_its_open_file_and_wrong_files_are_explained(tmp_path):
    Image.fromarray(RAMP).save(path := tmp_path / "a.png")
    features = bagmix.ColorDCT()
    with open(path, "rb") as file:
        (bag,) = features.transform([file])
        with pytest.raises(ValueError, match=r"\[image\]"):
            features.transform(file)
    assert_array_equal(bag.descriptors, features.transform([path])[0].descriptors)
    with open(path, encoding="latin-1") as file, pytest.raises(ValueError, match="'rb'"):
        features.transform([file])
    with pytest.raises(ValueError, match="4 bytes: not a picture"):
        features.transform([b"oops"])[0].load()


@pytest.mark.parametrize("shape", [(48, 2400), (2400, 48), (14, 9000)])
@pytest.mark.parametrize("kind", [bagmix.DenseSIFT, bagmix.ColorDCT])
def test_a_strip_has_descriptors(kind, shape):
    strip = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    bag = kind(max_side=256).transform([strip])[0].load()
    assert len(bag) > 10 and min(bag.image_size) < 14


def test_looking_at_a_transformer_changes_nothing(tmp_path):
    Image.fromarray(NOISE).save(path := tmp_path / "a.png")
    features = bagmix.DenseSIFT(cache=tmp_path / "cache")
    before = dict(vars(features))
    repr(features), estimator_html_repr(features), [getattr(features, name, None) for name in dir(features)]
    assert vars(features) == before
    for step in (8, 4):
        found = features.set_params(step=step).transform([path])[0].descriptors
        assert_array_equal(found, bagmix.DenseSIFT(step).transform([path])[0].descriptors)
