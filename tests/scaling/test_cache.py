import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import bagmix
from bagmix import ColorDCT, DenseSIFT


@pytest.fixture
def described(monkeypatch):
    sources, describe = [], DenseSIFT._describe
    monkeypatch.setattr(DenseSIFT, "_describe", lambda self, source: sources.append(source) or describe(self, source))
    return sources


def assert_as_uncached(features, path):
    bag = features.transform([path])[0].load()
    expected = type(features)(**{**features.get_params(), "cache": None}).transform([path])[0].load()
    assert_array_equal(bag.descriptors, expected.descriptors)
    assert_array_equal(bag.xy, expected.xy)
    assert bag.image_size == expected.image_size


def test_descriptors_are_computed_once_and_the_model_does_not_depend_on_it(command, described, pictures, tmp_path):
    train, cache = ("train", pictures, "--components", 4, "--threads", 1), ("--cache", tmp_path / "cache")
    command(*train, "-o", tmp_path / "cached", *cache)
    command(*train, "-o", tmp_path / "fisher", "--method", "fisher", *cache)
    command("predict", tmp_path / "cached", pictures, *cache)
    command("encode", tmp_path / "fisher", pictures, "-o", tmp_path / "vectors.npy", *cache)
    assert sorted(described) == sorted(pictures.glob("*/*"))
    command(*train, "-o", tmp_path / "plain")
    assert bagmix.load(tmp_path / "cached")[0].cache is None
    assert (tmp_path / "cached").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize("kind", [DenseSIFT, ColorDCT])
def test_a_changed_image_of_the_same_size_and_date_is_not_served(kind, tmp_path):
    path, features = tmp_path / "picture.bmp", kind(cache=tmp_path / "cache")
    for seed in range(2):
        Image.fromarray(np.random.default_rng(seed).integers(256, size=(40, 40), dtype=np.uint8)).save(path)
        os.utime(path, (1e9, 1e9))
        assert_as_uncached(features, path)
        assert_as_uncached(features, path)
    assert len(list(tmp_path.glob("cache/*/*"))) == 2


@pytest.mark.parametrize(
    "option", [{"step": 4}, {"cell_sizes": [6]}, {"root": True}, {"extra_columns": True}, {"max_side": 30}]
)
def test_a_changed_option_is_not_served(option, pictures, tmp_path):
    features = DenseSIFT(cache=tmp_path)
    assert_as_uncached(features, pictures / "down" / "0.png")
    assert_as_uncached(features.set_params(**option), pictures / "down" / "0.png")


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-9],
        lambda whole: whole.replace(b"}", b"(", 1),
        lambda whole: whole[:1000] + bytes(1000) + whole[2000:],
    ],
)
def test_a_damaged_entry_is_made_again(damage, pictures, tmp_path):
    path, features = shutil.copy(pictures / "down" / "0.png", tmp_path), DenseSIFT(cache=tmp_path / "cache")
    assert_as_uncached(features, path)
    [entry] = tmp_path.glob("cache/*/*")
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert_as_uncached(features, path)
    assert entry.read_bytes() == whole
