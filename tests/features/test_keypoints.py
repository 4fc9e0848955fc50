import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagmix import KeypointFeatures

PICTURE = cv2.GaussianBlur(np.kron(np.random.default_rng(0).integers(256, size=(20, 24)), np.ones((8, 8))), (5, 5), 0)
PICTURE = PICTURE.astype(np.uint8)


def test_sift_is_opencvs():
    keypoints, expected = cv2.SIFT_create().detectAndCompute(PICTURE, None)
    bag = KeypointFeatures().transform([PICTURE])[0].load()
    assert_array_equal(bag.descriptors, expected)
    assert_allclose(bag.xy, [keypoint.pt for keypoint in keypoints])
    assert bag.image_size == (192, 160) and len(bag) > 50
    rooted = KeypointFeatures(root=True).transform([PICTURE])[0].descriptors
    assert_allclose(rooted**2, expected / expected.sum(axis=1, keepdims=True), rtol=1e-5)


def test_squared_distances_of_orb_are_hamming_distances():
    packed = cv2.ORB_create(2000).detectAndCompute(PICTURE, None)[1]
    rows = KeypointFeatures("orb").transform([PICTURE])[0].descriptors
    assert ((rows - rows[0]) ** 2).sum(axis=1).tolist() == [
        cv2.norm(row, packed[0], cv2.NORM_HAMMING) for row in packed
    ]


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (9, 300), (90, 90)])
@pytest.mark.parametrize(("detector", "width"), [("sift", 128), ("orb", 256)])
def test_a_blank_picture_gives_an_empty_bag(detector, width, shape):
    assert KeypointFeatures(detector).transform([np.zeros(shape)])[0].descriptors.shape == (0, width)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="detector"):
        KeypointFeatures("surf").fit()
    with pytest.raises(ValueError, match="root is for SIFT"):
        KeypointFeatures("orb", root=True).fit()
