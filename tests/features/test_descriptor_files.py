from pathlib import Path

import numpy as np
import pytest

from bagmix import Bag, DescriptorFiles, load, save
from bagmix.utils.errors import UnreadableFile

ROWS = np.random.default_rng(0).integers(0, 100, (6, 4)).astype(np.float32)
XY = np.arange(12).reshape(6, 2) * 256 + 40_000


@pytest.fixture(params=["slide.npz", "slide.h5", "café 1.HDF5"])
def write(request, tmp_path, skip_unless):
    path = tmp_path / request.param
    if path.suffix != ".npz":
        try:
            import h5py
        except ImportError:
            skip_unless(False, "h5py is not installed")

    def write(**arrays):
        if path.suffix == ".npz":
            np.savez_compressed(path, **arrays)
            return path
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                file.create_dataset(name, data=array, chunks=True, compression="gzip").attrs["patch_size"] = 256
        return path

    return write


def read(path):
    return DescriptorFiles().transform([path])[0].load()


@pytest.mark.parametrize(
    "saved",
    [
        ROWS,
        np.float16(ROWS),
        np.uint8(ROWS),
        ROWS.astype(">f8"),
        np.asfortranarray(ROWS),
        ROWS[None],
        ROWS[:, None],
        ROWS[:, :, None, None],
    ],
)
def test_npy(tmp_path, saved):
    np.save(tmp_path / "frames.npy", saved)
    bag = read(tmp_path / "frames.npy")
    np.testing.assert_array_equal(bag.descriptors, ROWS)
    assert bag.xy is None and not bag.descriptors.flags.writeable


@pytest.mark.parametrize(
    "arrays",
    [
        {"features": ROWS, "coords": XY},
        {"feats": np.float16(ROWS), "coords": np.float32(XY), "augmented": np.zeros(6, bool)},
        {"features": ROWS[None], "coords": XY[None], "coords_patching": XY * 2, "annots": np.zeros((6, 1))},
        {"Descriptors": ROWS, "XY": XY},
        {"tokens": ROWS, "positions": XY, "scores": np.ones(6)},
    ],
)
def test_named_arrays(write, arrays):
    bag = read(write(**arrays))
    np.testing.assert_array_equal(bag.descriptors, ROWS)
    np.testing.assert_array_equal(bag.xy, XY)
    assert bag.image_size == (2560, 2560)


def test_image_size_sets_the_frame(write):
    assert read(write(tokens=ROWS, xy=XY, image_size=np.array([[50_000, 60_000]]))).image_size == (50_000, 60_000)


def test_speech_frames_beside_pickled_notes(tmp_path):
    np.savez(tmp_path / "a.npz", mfcc=ROWS, rate=16_000, speaker="a", settings={"hop": 160})
    np.testing.assert_array_equal(read(tmp_path / "a.npz").descriptors, ROWS)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"coords": XY}, "no array named 'features', and holds coords"),
        ({"mfcc": ROWS, "plp": ROWS}, "holds mfcc, plp"),
        ({"features": ROWS[0]}, "2-D"),
        ({"features": ROWS, "coords": XY[:5]}, "6 descriptors"),
        ({"features": ROWS * 1j}, "real numbers"),
        ({"features": ROWS, "image_size": np.array([b"a", b"b"])}, "convert"),
        ({"features": ROWS[:0]}, "no descriptors"),
        ({"features": np.where(np.arange(6)[:, None] == 3, np.nan, ROWS)}, "row 3"),
    ],
)
def test_unusable_contents_are_named(write, arrays, cause):
    path = write(**arrays)
    with pytest.raises(UnreadableFile, match=cause) as fault:
        DescriptorFiles()._checked_contents(path)
    assert path.name in str(fault.value)


def test_a_truncated_file_is_named(write, tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    for path in (write(features=ROWS), tmp_path / "a.npy"):
        whole = path.read_bytes()
        for size in (0, 5, 60, len(whole) - 30):
            path.write_bytes(whole[:size])
            with pytest.raises(UnreadableFile, match=path.name):
                read(path)


def test_a_damaged_archive_is_named_or_read_rightly(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, features=ROWS)
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(read(path).descriptors, ROWS)
        except UnreadableFile as fault:
            assert "a.npz" in str(fault)


def test_pickles_pictures_and_missing_files_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", {"features": ROWS})
    for name, cause in [("a.npy", "objects"), ("a.png", "not pictures"), ("b.npy", "No such file")]:
        with pytest.raises(UnreadableFile, match=f"{name}.*{cause}"):
            read(tmp_path / name)


def test_arrays_and_bags_go_by():
    np.testing.assert_array_equal(read(Bag(ROWS, XY)).xy, XY)
    assert [len(bag) for bag in DescriptorFiles().transform(np.stack([ROWS, ROWS]))] == [6, 6]
    with pytest.raises(ValueError, match=r"\[bag\]"):
        DescriptorFiles().transform(ROWS)


def test_tridents_attributes_give_the_slides_frame(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "slide.h5", "w") as file:
        file.update(features=ROWS, coords=XY)
        file["coords"].attrs.update(level0_width=90_000, level0_height=60_000, patch_size_level0=256)
    assert read(tmp_path / "slide.h5").image_size == (90_000, 60_000)
    save(DescriptorFiles(), tmp_path / "model")
    assert load(tmp_path / "model").transform([tmp_path / "slide.h5"])[0].image_size == (90_000, 60_000)
    released = load(Path(__file__).parents[1] / "io" / "format_versions" / "2-descriptor-files.bagmix")
    assert released.transform([tmp_path / "slide.h5"])[0].image_size != (90_000, 60_000)  # as it was trained
    with h5py.File(tmp_path / "slide.h5", "a") as file:
        file["image_size"] = [50_000, 70_000]
    assert read(tmp_path / "slide.h5").image_size == (50_000, 70_000)
