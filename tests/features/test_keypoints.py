from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bagmix import KeypointFeatures, config_context, recipe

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


@pytest.mark.parametrize("detector", ["sift", "orb"])
@pytest.mark.parametrize(
    "picture",
    [PICTURE[:60, :60], PICTURE[:5], np.tile(PICTURE[:48], 12), PICTURE / 2**16, np.tile(np.arange(90) / 90, (90, 1))],
    ids=["small", "thin", "strip", "faint", "smooth"],
)
def test_a_picture_with_content_has_descriptors(detector, picture):
    bag = KeypointFeatures(detector, max_side=512).transform([picture])[0].load()
    assert len(bag) and bag.descriptors.any()
    assert (bag.xy >= 0).all() and (bag.xy < bag.image_size).all()


def test_orb_tells_small_pictures_apart():
    stripes = np.tile(np.arange(60) % 8 / 10, (60, 1)) + np.random.default_rng(0).random((6, 60, 60)) / 10
    pictures, labels = [*stripes, *stripes.swapaxes(1, 2)], [0] * 6 + [1] * 6
    model = recipe("agmm", features="orb", components=2).fit(pictures[::2], labels[::2])
    assert model.predict(pictures[1::2]).tolist() == labels[1::2]
    assert 0 < len(KeypointFeatures("orb", max_keypoints=5).transform(pictures)[0]) <= 5


def test_opencv_obeys_the_limit_on_threads_and_gets_its_own_back(monkeypatch):
    counts, detector, users = [], cv2.SIFT_create(), cv2.getNumThreads()

    def detect(*arguments):
        counts.append(cv2.getNumThreads())
        return detector.detectAndCompute(*arguments)

    monkeypatch.setattr(cv2, "SIFT_create", lambda **_: SimpleNamespace(detectAndCompute=detect))
    cv2.setNumThreads(3)
    try:
        with config_context(threads=1):
            KeypointFeatures().transform([PICTURE])[0].load()
        assert (counts, cv2.getNumThreads()) == ([1], 3)
    finally:
        cv2.setNumThreads(users)
