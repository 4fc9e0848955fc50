import errno
import os
import shutil
import stat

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
    command(*train, "-o", tmp_path / "cached", "--method", "agmm-sp", *cache)
    command(*train, "-o", tmp_path / "fisher", "--method", "fisher", *cache)
    command("predict", tmp_path / "cached", pictures, *cache)
    command("encode", tmp_path / "fisher", pictures, "-o", tmp_path / "vectors.npy", *cache)
    assert sorted(described) == sorted(pictures.glob("*/*"))
    command(*train, "-o", tmp_path / "plain", "--method", "agmm-sp")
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


@pytest.mark.posix
def test_what_a_cache_makes_is_private(pictures, tmp_path):
    mask = os.umask(0o022)
    try:
        assert_as_uncached(DenseSIFT(cache=tmp_path / "new" / "cache"), pictures / "down" / "0.png")
    finally:
        os.umask(mask)
    [entry] = tmp_path.glob("new/cache/*/*")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry, *entry.parents[:2])] == [0o600, 0o700, 0o700]


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_read_only_cache_serves_what_it_has(code, described, pictures, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    features, (known, new) = DenseSIFT(cache=tmp_path), sorted(pictures.glob("*/*"))[:2]
    expected = features.transform([known])[0].descriptors
    monkeypatch.setattr(os, "mkdir", refuse)  # Permissions would not stop root.
    monkeypatch.setattr(os, "replace", refuse)
    assert_array_equal(features.transform([known])[0].descriptors, expected)
    assert described == [known]
    with pytest.warns(UserWarning, match="cannot be written to"):
        assert_as_uncached(features, new)


def test_a_file_is_no_cache(pictures, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(NotADirectoryError, match=r"the cache must be a folder.*notes"):
        DenseSIFT(cache=tmp_path / "notes").transform([pictures / "down" / "0.png"])[0].load()
