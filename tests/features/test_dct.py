import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dctn

from bagmix import ColorDCT

IMAGE = np.random.default_rng(0).integers(256, size=(21, 30, 3), dtype=np.uint8)
# The start of JPEG's zigzag, as places in a flattened block.
ZIGZAG = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5, 12, 19, 26, 33, 40]


@pytest.mark.parametrize(("step", "n_frequencies"), [(4, 21), (3, 1), (11, 7)])
def test_against_opencv_and_scipy(step, n_frequencies):
    planes = cv2.cvtColor(IMAGE.astype(np.float32) / 255, cv2.COLOR_RGB2YCrCb) - [0, 0.5, 0.5]
    corners = [(x, y) for y in range(0, 14, step) for x in range(0, 23, step)]
    blocks = [dctn(planes[y : y + 8, x : x + 8], axes=(0, 1), norm="ortho").reshape(64, 3) for x, y in corners]
    (bag,) = ColorDCT(step, n_frequencies).transform([IMAGE])
    assert_allclose(bag.descriptors, [block[ZIGZAG[:n_frequencies]].T.ravel() for block in blocks], atol=1e-5)
    assert_allclose(bag.xy, np.add(corners, 3.5))


def test_grey_has_no_colour():
    (bag,) = ColorDCT().transform([IMAGE[:, :, 0]])
    assert abs(bag.descriptors[:, 21:]).max() < 1e-5 < bag.descriptors[:, 0].min()


@pytest.mark.parametrize(("height", "width", "rows"), [(7, 30, 0), (21, 7, 0), (8, 8, 1)])
def test_small_images(height, width, rows):
    assert ColorDCT().transform([IMAGE[:height, :width]])[0].descriptors.shape == (rows, 63)


@pytest.mark.parametrize("options", [{"step": 0}, {"n_frequencies": 65}, {"max_side": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ColorDCT(**options).fit_transform([IMAGE])
