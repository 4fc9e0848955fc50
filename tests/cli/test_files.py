import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

TRAIN = ("train", "pictures", "--method", "fisher-svm", "--components", 2, "-o", "model")


@pytest.fixture
def trained(cli):
    cli(*TRAIN)
    return cli


def test_modes_formats_and_orientations(trained):
    picture = Image.open("pictures/a/0.png")
    Path("new").mkdir()
    for name in ("L.bmp", "RGB.webp", "RGBA.png", "P.gif", "CMYK.tif", "RGB.jpg"):
        picture.convert(Path(name).stem).save(f"new/{name}", progressive=True, quality=95)
    Image.fromarray(np.asarray(picture).astype(np.uint16) * 257).save("new/deep.png")
    exif = Image.Exif()
    exif[0x112] = 6
    picture.rotate(90).save("new/turned.jpg", exif=exif, quality=95)
    assert [row["label"] for row in trained("predict", "model", "new").rows] == ["a"] * 8


def test_transparency_is_white(trained):
    picture = Image.open("pictures/a/0.png").convert("RGBA")
    for name, colour in (("clear.png", (0, 0, 0, 0)), ("white.png", (255,) * 4)):
        picture.paste(colour, (0, 0, 30, 30))
        picture.save(name)
    trained("encode", "model", "clear.png", "white.png", "-o", "out.npy")
    np.testing.assert_allclose(*np.load("out.npy"), atol=1e-5)


def test_a_huge_photograph_is_shrunk_to_the_models_size(cli):
    cli(*TRAIN, "--max-side", 64)
    Image.open("pictures/b/0.png").resize((7100, 7100), Image.Resampling.NEAREST).save("huge.jpg")
    assert cli("predict", "model", "huge.jpg").rows[0]["label"] == "b"


def test_names_come_back_as_text(cli):
    os.rename("pictures/a", "pictures/=SUM(A1)")
    cli(*TRAIN)
    names = ["IMG_1.JPG", "café/猫.png", 'a, "b" c.png', "<script>.png", "@x.png"]
    if sys.platform == "win32":  # which forbids quotation marks and angle brackets
        names[2:4] = ["a, 'b' c.png"]
    Path("café").mkdir()
    for name in names:
        shutil.copy("pictures/=SUM(A1)/0.png", name)
    rows = cli("predict", "model", *names).rows
    assert [Path(row["path"]).as_posix() for row in rows] == [*names[:-1], "'@x.png"]
    assert {row["label"] for row in rows} == {"'=SUM(A1)"}


def test_junk_and_loops_change_nothing(trained):
    clean = Path("model").read_bytes()
    for name in (".DS_Store", "a/Thumbs.db", "a/._a.jpg", "__MACOSX/a.png", ".ipynb_checkpoints/a.png", "notes.txt"):
        Path("pictures", name).parent.mkdir(exist_ok=True)
        Path("pictures", name).write_text("junk")
    Path("pictures/a/sub").mkdir()
    os.rename("pictures/a/5.png", "pictures/a/sub/5.png")
    if sys.platform != "win32":
        os.symlink("..", "pictures/a/sub/loop")
        os.symlink("sub", "pictures/a/twin")
    trained(*TRAIN)
    assert Path("model").read_bytes() == clean


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty.png", "empty"),
        ("cut.png", "truncated"),
        ("text.jpg", "not a picture"),
        ("x.heic", "HEIC"),
        ("tiny.png", "smaller than one patch"),
    ],
)
def test_unusable_files_are_named_or_left_out(trained, name, cause):
    path = Path("pictures/a", name)
    contents = {
        "cut.png": Path("pictures/a/0.png").read_bytes()[:900],
        "text.jpg": b"hi",
        "x.heic": b"\0\0\0\x18ftypheic",
    }
    path.write_bytes(contents.get(name, b""))
    if name == "tiny.png":
        Image.new("L", (5, 5)).save(path)
    for words in (
        TRAIN,
        ("predict", "model", "pictures"),
        ("encode", "model", "pictures", "-o", "out.npy"),
        ("evaluate", "pictures", "--method", "fisher-svm", "--components", 2, "--splits", 1),
    ):
        message = trained.refusal(*words)
        assert cause in message.partition(f"{path}: ")[2]
        assert str(path) in trained(*words, "--skip-unreadable").err.splitlines()[-1]


def test_an_untidy_corpus_gives_the_same_model(cli):
    words = ("train", "corpus.dat", "--labels", "labels.txt", "--method", "flat", "-o")
    cli(*words, "clean")
    lines = ["\t".join(["9", "0:0", *line.split()[:0:-1]]) for line in Path("corpus.dat").read_text().splitlines()]
    Path("corpus.dat").write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n", "utf-8", newline="")
    cli(*words, "untidy")
    assert Path("clean").read_bytes() == Path("untidy").read_bytes()
    Path("corpus.dat").write_text("1 0:1\n1 0:x\n")
    assert "corpus.dat: line 2" in cli.refusal(*words, "bad")


def test_bad_model_files(trained):
    Path("cut").write_bytes(Path("model").read_bytes()[:500])
    with zipfile.ZipFile("model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = members["model.json"]
    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000,)}\n"
    for name, changes in {
        "newer": {"model.json": json.dumps({**json.loads(manifest), "format_version": 99})},
        "unknown": {"model.json": manifest.replace(b"FisherVector", b"Popen")},
        "huge": {"0.npy": b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header},
    }.items():
        with zipfile.ZipFile(name, "w") as archive:
            for member, contents in (members | changes).items():
                archive.writestr(member, contents)
    for name, cause in {"cut": "truncated", "newer": "format 99", "unknown": "Popen", "huge": "claims"}.items():
        assert cause in trained.refusal("predict", name, "pictures").partition(f"{name}: ")[2]


def test_the_commands_fix_the_scale_of_deep_pictures_in_training(cli):
    """The classes differ only in brightness, by the sixteen that a depth guessed for each picture would undo."""
    rng = np.random.default_rng(0)
    for label, top in {"dim": 4000, "bright": 64000}.items():
        Path("deep", label).mkdir(parents=True)
        for number in range(6):
            Image.fromarray(rng.integers(top, size=(48, 48), dtype=np.uint16)).save(f"deep/{label}/{number}.png")
    method = ("--method", "gmm", "--components", 2, "--features", "dct")
    assert json.loads(cli("evaluate", "deep", *method, "--json").out)["accuracy"] == 1
    cli("train", "deep", *method, "-o", "model")
    assert [row["label"] for row in cli("predict", "model", "deep").rows] == ["bright"] * 6 + ["dim"] * 6
