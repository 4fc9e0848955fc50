import pytest

from bagmix.io.folders import find_files, labelled_files

JUNK = [
    ".DS_Store",
    "Thumbs.db",
    "._a.jpg",
    "__MACOSX/a.jpg",
    ".ipynb_checkpoints/a.jpg",
    "notes.txt",
    "README",
]


def make(root, *names, content=b"text"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return [root / name for name in names]


def test_folders_are_sorted_and_junk_is_passed_over(tmp_path):
    wanted = make(tmp_path, "IMG_1.JPG", "a, 'b'.heic", "c.NEF", "d.npy", "café/猫.png", "e/f/g.h5")
    make(tmp_path, *JUNK)
    assert find_files([tmp_path]) == wanted


def test_named_files_keep_their_order_and_folders_come_once(tmp_path):
    z, a, b = make(tmp_path, "z.txt", "in/a.jpg", "in/sub/b.jpg")
    assert find_files([z, str(a.parent), b.parent, z]) == [z, a, b, z]


def test_pictures_are_known_without_their_suffix(tmp_path):
    wanted = make(tmp_path, "photo", "scan.001", content=b"\xff\xd8\xff\xe0")
    assert find_files([tmp_path]) == wanted


def test_missing_and_empty_are_named(tmp_path):
    make(tmp_path / "bare", *JUNK)
    with pytest.raises(ValueError, match="bare: the folder is empty"):
        find_files([tmp_path / "bare"])
    with pytest.raises(FileNotFoundError, match="gone"):
        find_files([tmp_path / "gone"])


@pytest.mark.posix
def test_links(tmp_path):
    root = tmp_path / "train"
    a, deep, *_ = make(tmp_path, "train/a/1.jpg", "train/a/sub/2.jpg", "far/b/3.jpg", "test/4.jpg")
    links = {"b": "../far/b", "a/2.jpg": a, "a/3.jpg": "gone", "a/twin": "sub", "a/self": "self"}
    for name, target in (links | {"a/up": "..", "a/top": "../..", "a/sub/back": "..", "here": "."}).items():
        (root / name).symlink_to(target)
    make(root, *JUNK)
    wanted = [a, root / "a/2.jpg", root / "a/3.jpg", deep, root / "b/3.jpg"]
    assert labelled_files(root) == (wanted, list("aaaab"))
    assert find_files([root]) == wanted


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.jpg", "b/notes.txt"], "b: the folder is empty"),
        (["a/1.jpg", "b/1.jpg", "loose.png"], "loose.png: lies in no class folder"),
        (["a/1.jpg"], "two class folders, and has 1"),
    ],
)
def test_bad_layouts(tmp_path, names, message):
    make(tmp_path, *names)
    with pytest.raises(ValueError, match=message):
        labelled_files(tmp_path)


@pytest.mark.posix
def test_bad_class_links(tmp_path):
    make(tmp_path, "a/1.jpg", "b/1.jpg")
    (tmp_path / "b/more").symlink_to("../a")
    with pytest.raises(ValueError, match=r"/a and .*/b/more are the same folder"):
        labelled_files(tmp_path)
    (tmp_path / "lost").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="lost"):
        labelled_files(tmp_path)


@pytest.mark.parametrize("parts", [("train", "test"), ("Training", "Validation"), ("seg_train", "seg_test", "val")])
def test_the_parts_of_a_split_are_not_classes(tmp_path, parts):
    make(tmp_path, *(f"{part}/{label}/1.jpg" for part in parts for label in ("coast", "forest")))
    with pytest.raises(ValueError, match=f"bagmix evaluate .*\\W{parts[0]} --test .*\\W{parts[1]}$"):
        labelled_files(tmp_path)


def test_classes_may_have_the_names_of_a_split(tmp_path, recwarn):
    make(tmp_path, "train/red/1.jpg", "car/red/1.jpg", "train/blue/1.jpg", "car/blue/1.jpg", "m.checkpoint/run.json")
    assert labelled_files(tmp_path)[1] == ["car", "car", "train", "train"] and not recwarn
    make(tmp_path, "test/1.jpg")
    with pytest.warns(UserWarning, match="parts of a split"):
        assert len(labelled_files(tmp_path)[0]) == 5
