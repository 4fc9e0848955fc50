import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage.data import camera

import bagmix
from bagmix.features.images import read_image

RNG = np.random.default_rng(0)
PICTURE = RNG.integers(0, 256, (40, 48), np.uint8)
MATRICES = {
    "MFCCs": RNG.normal(size=(300, 20)) * 12,
    "standardised": RNG.normal(size=(300, 39)).astype(np.float16),
    "unit-length embeddings": RNG.normal(size=(50, 384)) / 384**0.5,
    "log energies": -RNG.uniform(0, 80, (300, 40)),
    "Bag": bagmix.Bag(RNG.random((50, 32))),
}


@pytest.mark.parametrize("features", [bagmix.DenseSIFT(extra_columns=True), bagmix.ColorDCT()])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u2", ">u2", "i2", "u4", "i8"])
def test_0_to_255_is_the_same_picture_in_any_type(features, dtype):
    expected, found = features.transform([PICTURE, PICTURE.astype(dtype)])
    assert_allclose(found.descriptors, expected.descriptors, atol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u2"])
def test_0_to_255_is_the_same_picture_in_any_pillow_mode(dtype):
    image = Image.fromarray(PICTURE.astype(dtype))
    assert_allclose(read_image(image, colour=False, max_side=20), read_image(PICTURE, colour=False, max_side=20))


@pytest.mark.parametrize("samples", [PICTURE * 0.999, PICTURE / 2.55, PICTURE / 127.5 - 1, PICTURE * 257.0])
def test_other_ranges_are_refused_with_the_range_expected(samples):
    with pytest.raises(ValueError, match="from 0 to 1"):
        bagmix.DenseSIFT().transform([samples])[0].load()


def test_overshoot_is_kept():
    noisy = PICTURE / 255 + np.random.default_rng(0).normal(0, 0.1, PICTURE.shape)
    assert_allclose(read_image(noisy, colour=False, max_side=None), noisy, atol=1e-6)


@pytest.mark.parametrize("kind", MATRICES)
def test_descriptors_are_not_taken_for_pictures(kind):
    bags = [MATRICES[kind]] * 4
    for attempt in (
        lambda: bagmix.recipe("agmm", data=bags),
        lambda: bagmix.recipe("best").fit(bags, [0, 0, 1, 1]),
        lambda: bagmix.ColorDCT().transform(bags)[0].load(),
    ):
        with pytest.raises(ValueError, match='features="descriptors"'):
            attempt()


@pytest.mark.parametrize(("top", "dtype"), [(1, float), (255, np.uint8)])
def test_descriptors_in_a_pictures_range_are_told_by_their_shape(top, dtype):
    rng = np.random.default_rng(0)
    bags = [(rng.random((length, 39)) * top).astype(dtype) for length in (90, 140, 75, 200)]
    with pytest.raises(ValueError, match=r'39 columns.*features="descriptors"'):
        bagmix.recipe("agmm", data=bags)
    for features, step in (("sift", bagmix.DenseSIFT), ("descriptors", bagmix.DescriptorFiles)):
        assert isinstance(bagmix.recipe("agmm", features=features, data=bags)[0], step)


def test_photographs_of_one_width_are_still_pictures():
    photographs = [camera()[top : 2 * top, 200:328] / 255 for top in (90, 140, 200)]
    assert isinstance(bagmix.recipe("agmm", data=photographs)[0], bagmix.DenseSIFT)
