import bz2
import gzip
import lzma
import os
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from bagmix import load_dataset

JUNK = [".DS_Store", "Thumbs.db", "._a.jpg", "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg", "notes.txt", "README"]
_RNG = np.random.default_rng(0)


def make(root, *names):
    """Each file is of the kind that its suffix says, and unlike any other."""
    for path in (paths := [root / name for name in names]):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = _RNG.integers(256, size=(40, 40), dtype=np.uint8)
        if path.suffix.lower() in (".jpg", ".png", ".001"):
            Image.fromarray(rows).save(path, "png")
        elif path.suffix == ".npy":
            np.save(path, rows)
        elif path.suffix in (".pt", ".bin", ".mp4", ".db"):
            path.write_bytes(b"\0" + rows.tobytes())
        else:
            path.write_text(f"some words of {path}")
    return paths


def why_unlabelled(folder):
    with pytest.raises(ValueError) as fault:
        load_dataset(folder)._required_labels()
    return str(fault.value)


def test_folders_are_sorted_and_what_is_left_out_is_counted(tmp_path):
    wanted = make(tmp_path, "IMG_1.JPG", "a, 'b'.jpg", "scan.001", "café/猫.png", "e/f/g.png")
    make(tmp_path, *JUNK, "film.mp4", "other.mp4")
    dataset = load_dataset(tmp_path)
    assert dataset.items == wanted and dataset.ids == list(map(str, wanted)) and dataset.labels is None
    assert str(dataset).splitlines() == [
        "Read 5 examples (pictures)",
        "Left out files that are not pictures: 2 .mp4, 1 with no suffix, 1 .txt",
    ]


def test_named_files_keep_their_order_and_folders_come_once(tmp_path):
    z, a, b = make(tmp_path, "z.png", "in/a.jpg", "in/sub/b.jpg")
    assert load_dataset([z, str(a.parent), b.parent, z]).items == [z, a, b, z]


@pytest.mark.parametrize("suffix", [".png", ".npy", ".txt"])
@pytest.mark.parametrize("has_table", [False, True])
def test_each_folder_is_listed_once(tmp_path, monkeypatch, suffix, has_table):
    names = ["a/1", "a/deep/2", "b/3"]
    make(tmp_path / "data", *(name + suffix for name in names))
    (table := tmp_path / "labels.csv").write_text("".join(f"{name},{name[0]}\n" for name in names))
    listed = Counter()
    for name, function in {"listdir": os.listdir, "scandir": os.scandir}.items():
        monkeypatch.setattr(os, name, lambda path=".", old=function: listed.update([str(path)]) or old(path))
    dataset = load_dataset(tmp_path / "data", labels=table if has_table else None)
    assert dataset.labels.tolist() == list("aab")
    assert [count for path, count in listed.items() if path.startswith(str(tmp_path))] == [1] * 4


def test_missing_and_empty_are_named(tmp_path):
    make(tmp_path / "bare", *JUNK[:5], "README")
    with pytest.raises(ValueError, match="bare: the folder is empty"):
        load_dataset(tmp_path / "bare")
    with pytest.raises(FileNotFoundError, match="gone"):
        load_dataset(tmp_path / "gone")


def test_compressed_texts_are_read(tmp_path):
    for name, module in {"1.txt.bz2": bz2, "2.txt.xz": lzma, "3.gz": gzip, "4.txt.gz": gzip}.items():
        (tmp_path / name).write_bytes(module.compress(f"text {name[0]}".encode()))
    assert load_dataset(tmp_path).items == ["text 1", "text 2", "text 3", "text 4"]


@pytest.mark.parametrize("name", ["{}.txt", "{}.csv", "{}.dat", "{}.tsv.gz"])
def test_a_table_for_each_bag(tmp_path, name):
    bags = _RNG.normal(size=(4, 6, 3))
    for number, bag in enumerate(bags):
        (tmp_path / "ab"[number // 2]).mkdir(exist_ok=True)
        np.savetxt(tmp_path / "ab"[number // 2] / name.format(number), bag, delimiter="," if "csv" in name else "\t")
    make(tmp_path, "README.txt")
    dataset = load_dataset(tmp_path)
    np.testing.assert_allclose(dataset.items, bags, rtol=1e-6)
    assert dataset.labels.tolist() == list("aabb")


@pytest.mark.parametrize("suffix", [".pt", ".bin", ".csv"])
def test_bags_in_another_format_are_not_left_out_in_silence(tmp_path, suffix):
    wanted = make(tmp_path, "a/1.npy", "b/2.npy")
    make(tmp_path, f"a/1{suffix}", f"b/2{suffix}")  # these only go with the others
    assert load_dataset(tmp_path).items == wanted
    make(tmp_path, f"a/3{suffix}", f"b/4{suffix}")
    with pytest.raises(ValueError, match=f"2 of the files end in {suffix}"):
        load_dataset(tmp_path)
    assert f"4 {suffix}" in str(load_dataset(tmp_path, skip_unreadable=True))


def test_one_file_in_two_classes_is_named(tmp_path):
    first, _ = make(tmp_path, "a/1.png", "b/2.png")
    Image.open(first).convert("RGB").save(tmp_path / "b/copy.bmp")
    with pytest.warns(UserWarning, match=r"1\.png and .*copy\.bmp are the same, but have two labels"):
        load_dataset(tmp_path)


@pytest.mark.posix
@pytest.mark.filterwarnings("error")
def test_links(tmp_path):
    root = tmp_path / "train"
    a, deep, *_ = make(tmp_path, "train/a/1.jpg", "train/a/sub/2.jpg", "far/b/3.jpg", "test/4.jpg")
    links = {"b": "../far/b", "a/2.jpg": a, "a/3.jpg": "gone", "a/twin": "sub", "a/self": "self"}
    for name, target in (links | {"a/up": "..", "a/top": "../..", "a/sub/back": "..", "here": "."}).items():
        (root / name).symlink_to(target)
    make(root, *JUNK)
    with pytest.raises(ValueError, match=r"a/3\.jpg"):
        load_dataset(root)
    dataset = load_dataset(root, skip_unreadable=True)
    assert (dataset.items, dataset.labels.tolist()) == ([a, root / "a/2.jpg", deep, root / "b/3.jpg"], list("aaab"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.jpg", "b/notes.txt"], "b: the folder is empty"),
        (["a/1.jpg", "b/1.jpg", "loose.png"], "loose.png: lies in no class folder"),
    ],
)
def test_bad_layouts(tmp_path, names, message):
    make(tmp_path, *names)
    assert message in why_unlabelled(tmp_path)


@pytest.mark.posix
def test_bad_class_links(tmp_path):
    make(tmp_path, "a/1.jpg", "b/1.jpg")
    (tmp_path / "b/more").symlink_to("../a")
    assert "/b/more are the same folder" in why_unlabelled(tmp_path)
    (tmp_path / "lost").symlink_to("nowhere")
    assert "lost: No such file" in why_unlabelled(tmp_path)


@pytest.mark.parametrize("parts", [("train", "test"), ("Training", "Validation"), ("seg_train", "seg_test", "val")])
def test_the_parts_of_a_split_are_not_classes(tmp_path, parts):
    make(tmp_path, *(f"{part}/{label}/1.jpg" for part in parts for label in ("coast", "forest")))
    assert why_unlabelled(tmp_path).endswith(f"bagmix evaluate {tmp_path / parts[0]} --test {tmp_path / parts[1]}")


def test_classes_may_have_the_names_of_a_split(tmp_path):
    make(tmp_path, "train/red/1.jpg", "car/red/1.jpg", "train/blue/1.jpg", "car/blue/1.jpg", "m.checkpoint/run.json")
    assert str(load_dataset(tmp_path)) == "Read 4 examples (pictures) in 2 classes"
    make(tmp_path, "test/1.jpg")
    assert "3 classes" in (said := str(load_dataset(tmp_path))) and "parts of a split" in said
