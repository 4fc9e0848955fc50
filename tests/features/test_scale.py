"""The one scale that a model has for 16-bit pictures."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import astronaut

import bagmix
from bagmix.encoding.views import file_readers

PHOTO = astronaut()[::4, ::4]
TWELVE_BITS = np.rint(PHOTO / 255 * 4095).astype(np.uint16)
TRANSFORMERS = [bagmix.DenseSIFT(extra_columns=True), bagmix.ColorDCT(), bagmix.KeypointFeatures()]


def portable_map(samples):
    height, width = samples.shape[:2]
    return f"P{5 if samples.ndim == 2 else 6} {width} {height} 65535\n".encode() + samples.astype(">u2").tobytes()


STORES = {
    "array": lambda samples: samples,
    "png": imagecodecs.png_encode,
    "tiff": imagecodecs.tiff_encode,
    "ppm": portable_map,
    "jp2": lambda samples: imagecodecs.jpeg2k_encode(samples, level=0),
}


def stored(kind, samples):
    result = STORES[kind](np.ascontiguousarray(samples))
    return result if kind == "array" else bytes(result)


def fitted(pictures, transformer=TRANSFORMERS[1]):
    return type(transformer)(**transformer.get_params()).fit(pictures)


def brightness(features, picture):
    """The mean luma, which is an eighth of the first DCT coefficient."""
    return features.transform([picture])[0].descriptors[:, 0].mean() / 8


def with_hot_pixel(samples, value):
    samples = samples.copy()
    samples[0, 0] = value
    return samples


@pytest.mark.parametrize("kind", STORES)
@pytest.mark.parametrize("channels", [slice(None), 1], ids=["colour", "grey"])
@pytest.mark.parametrize("hot", [4096, 65535])
def test_12_bits_in_16_are_the_8_bit_picture_despite_a_hot_pixel(kind, channels, hot):
    picture = stored(kind, with_hot_pixel(TWELVE_BITS[..., channels], hot))
    expected = bagmix.ColorDCT().transform([PHOTO[..., channels]])[0].descriptors
    for training in (picture, stored(kind, TWELVE_BITS[..., channels]), PHOTO):
        found = fitted([training]).transform([picture])[0].descriptors
        assert_allclose(found[1:], expected[1:], atol=2e-3)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=lambda each: type(each).__name__)
def test_every_transformer_keeps_its_scale_in_a_file(transformer, tmp_path):
    bagmix.save(fitted([TWELVE_BITS], transformer), tmp_path / "model")
    found = bagmix.load(tmp_path / "model").transform([with_hot_pixel(TWELVE_BITS, 4096)])[0]
    expected = transformer.transform([with_hot_pixel(TWELVE_BITS, 4095)])[0]
    assert_array_equal(found.descriptors, expected.descriptors)


@pytest.mark.parametrize("kind", STORES)
def test_a_dim_picture_stays_dim_beside_one_bright_one(kind):
    bright, dim = stored(kind, TWELVE_BITS[:16, :16] * 16), stored(kind, TWELVE_BITS[:16, :16])
    features = fitted([dim] * 300 + [bright])
    assert brightness(features, bright) == pytest.approx(16 * brightness(features, dim), rel=1e-4)


def test_every_view_of_best_has_the_scale():
    rng = np.random.default_rng(0)
    dim = list(rng.integers(0, 4096, (8, 64, 64, 3), np.uint16))
    bright = [16 * picture for picture in rng.integers(0, 4096, (8, 64, 64, 3), np.uint16)]
    labels = ["dim"] * 5 + ["bright"] * 5
    model = bagmix.recipe("best", components=2).fit(dim[:5] + bright[:5], labels)
    assert model.predict(dim[5:] + bright[5:]).tolist() == ["dim"] * 3 + ["bright"] * 3
    for features in file_readers(model[0]):
        found, expected = features.transform([dim[0], dim[0] / 65535])
        assert_allclose(found.descriptors, expected.descriptors, atol=1e-3)


def test_one_negative_sample_does_not_move_black(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", with_hot_pixel(TWELVE_BITS.astype(np.int16), -1), photometric="rgb")
    features = fitted([tmp_path / "a.tif"])
    assert brightness(features, tmp_path / "a.tif") == pytest.approx(brightness(features, PHOTO), abs=1e-3)


def test_a_picture_that_outshines_the_scale_keeps_its_content():
    features = fitted([TWELVE_BITS])
    assert brightness(features, TWELVE_BITS * 16) == pytest.approx(brightness(features, PHOTO), abs=0.01)


def test_a_transformer_that_was_saved_with_no_scale_goes_by_each_picture(tmp_path):
    bagmix.save(bagmix.ColorDCT(), tmp_path / "model")
    features = bagmix.load(tmp_path / "model")
    for picture in (TWELVE_BITS, TWELVE_BITS * 16):
        assert brightness(features, picture) == pytest.approx(brightness(features, PHOTO), abs=1e-3)


def test_the_cache_keeps_scales_apart(tmp_path):
    (path := tmp_path / "dim.png").write_bytes(stored("png", TWELVE_BITS))
    features = bagmix.ColorDCT(cache=tmp_path / "cache")
    alone = brightness(features.fit([path]), path)
    assert brightness(features.fit([path, TWELVE_BITS * 16]), path) == pytest.approx(alone / 16, rel=1e-3)


def test_fitting_decodes_no_8_bit_file_and_leaves_bad_ones_for_later(tmp_path, monkeypatch):
    Image.fromarray(PHOTO).save(tmp_path / "a.jpg")
    decoded = []
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", decoded.append)
    bags = bagmix.DenseSIFT().fit_transform(iter([tmp_path / "a.jpg", tmp_path / "missing.jpg"]))
    assert len(bags) == 2 and not decoded
