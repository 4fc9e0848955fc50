import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from reference import sift as reference
from sklearn.datasets import load_sample_image

from bagmix import DenseSIFT
from bagmix.utils.errors import UnreadableFile

PHOTO = np.asarray(Image.fromarray(load_sample_image("china.jpg")[100:231, 150:333]).convert("L"))


def test_a_bag_lists_each_cell_size_with_its_positions():
    (bag,) = DenseSIFT(cell_sizes=(4, 6, 8), extra_columns=True).transform([PHOTO])
    parts = [reference.dense_sift(PHOTO / 255, 8, size, extra_columns=True) for size in (4, 6, 8)]
    assert_allclose(bag.descriptors, np.vstack([descriptors for descriptors, _ in parts]), atol=2e-4)
    assert_array_equal(bag.xy, np.vstack([xy for _, xy in parts]))
    assert bag.image_size == (183, 131)


@pytest.mark.parametrize(("step", "cell_size"), [(8, 4), (8, 6), (5, 8), (3, 3)])
def test_descriptors_match_vlfeat(skip_unless, step, cell_size):
    from bench.peers import vlfeat

    skip_unless(vlfeat.available(), "VLFeat is not installed")
    theirs, xy = vlfeat.dense_sift((PHOTO / 255).astype(np.float32), step, cell_size)
    (bag,) = DenseSIFT(step, [cell_size]).transform([PHOTO])
    assert_allclose(bag.xy, xy)
    textured = bag.descriptors.any(axis=1)
    cosines = (bag.descriptors * theirs).sum(axis=1)[textured] / np.linalg.norm(theirs[textured], axis=1)
    assert textured.mean() > 0.9
    assert cosines.min() >= 0.999


def test_an_image_smaller_than_a_patch_gives_an_empty_bag():
    assert DenseSIFT().transform([PHOTO[:12]])[0].descriptors.shape == (0, 128)


def test_a_large_image_is_shrunk():
    assert max(DenseSIFT(max_side=60).transform([PHOTO])[0].image_size) == 60


def test_bags_are_lazy_and_keep_the_parameters_that_made_them(tmp_path):
    sizes = [4]
    sift = DenseSIFT(cell_sizes=sizes)
    (bag,) = sift.transform([tmp_path / "late.png"])
    with pytest.raises(UnreadableFile, match=r"late\.png"):
        bag.load()
    Image.fromarray(PHOTO).save(tmp_path / "late.png")
    sift.set_params(step=2)
    sizes.append(6)
    assert_array_equal(bag.descriptors, DenseSIFT().transform([PHOTO])[0].descriptors)


@pytest.mark.parametrize("one", ["photo.png", PHOTO, np.zeros((20, 20, 3))])
def test_one_image_must_come_in_a_list(one):
    with pytest.raises(ValueError, match=r"\[image\]"):
        DenseSIFT().transform(one)


@pytest.mark.parametrize("options", [{"step": 0}, {"cell_sizes": 4}, {"cell_sizes": [2.5]}, {"max_side": 0}])
def test_wrong_parameters(options):
    with pytest.raises(ValueError, match="must be"):
        DenseSIFT(**options).fit()
