"""No command destroys, exposes or mislabels a file."""

import errno
import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bagmix.io.models.checkpoint import Checkpoint

WRITERS = {
    "model": "train bags --method fisher --components 2 -o",
    "array": "encode encoder bags -o",
    "table": "encode encoder bags -o",
    "report": "evaluate bags --method gmm --splits 1 --report",
    "evidence": "predict classifier pictures/a/0.png --evidence",
    "topics": "topics lda corpus.dat -o",
}
NEEDS = {
    "encoder": "train bags --method fisher --components 2 -o encoder",
    "classifier": "train pictures --method gmm --components 2 -o classifier",
    "lda": "train corpus.dat --method lda --topics 2 -o lda",
}
NAMES = {"array": "out.npy", "table": "out.csv", "model": "out.bagmix"}


def prepared(cli, writer):
    words = WRITERS[writer].split()
    if words[1] in NEEDS:
        cli(*NEEDS[words[1]].split())
    return words, Path(NAMES.get(writer, "out.html"))


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("writer", WRITERS)
def test_only_an_earlier_output_of_the_same_kind_is_replaced(cli, writer):
    words, output = prepared(cli, writer)
    np.save("slide.npy", np.ones((12, 5), np.float32))
    Path("page.html").write_text('<!doctype html>\n<html lang="en">\n<p>My own page')
    Path("table.csv").write_text("path,label\na.png,a\n")
    for users_own in ("pictures/a/1.png", "bags/a/0.npz", "slide.npy", "page.html", "table.csv", "labels.txt"):
        shutil.copy(users_own, output)
        before = snapshot()
        assert f"{output}: the output would replace this file" in cli.refusal(*words, output)
        assert snapshot() == before
    output.write_bytes(b"")
    cli(*words, output)
    written = output.read_bytes()
    cli(*words, output)
    assert written and output.read_bytes() == written


@pytest.mark.parametrize("writer", WRITERS)
def test_a_name_that_ends_as_a_folders_is_refused(cli, writer):
    words, _ = prepared(cli, writer)
    for name in ("new/", "new/."):
        assert "Is a folder" in cli.refusal(*words, name)
    assert not Path("new").exists()


@pytest.mark.posix
@pytest.mark.parametrize("writer", WRITERS)
def test_a_new_output_follows_the_umask_and_a_replaced_one_keeps_its_mode(cli, writer):
    words, output = prepared(cli, writer)
    cli(*words, output)
    files = list(Path().glob("out.*"))
    assert {mode(file) for file in files} == {mode("labels.txt")}
    for file in files:
        file.chmod(0o640)
    cli(*words, output)
    assert {mode(file) for file in files} == {0o640}


def test_no_run_replaces_what_it_reads(cli):
    cli(*NEEDS["encoder"].split())
    cli("encode", "encoder", "bags", "-o", "first.npy")
    Path("posts.csv").write_text("path\n" + "red apple pear\ngreen pear plum\n" * 3)
    shutil.copy("posts.csv", "posts.paths.csv")
    Path("stop.txt").touch()
    texts = "train posts.csv --text-column path --method lda --topics 2"
    cli(*texts.split(), "-o", "lda")
    before = snapshot()
    for words in (
        "encode encoder first.npy -o first.npy",
        "encode lda posts.paths.csv -o posts.npy",
        f"{texts} --stop-words stop.txt -o stop.txt",
    ):
        assert "would replace an input" in cli.refusal(*words.split())
    assert snapshot() == before


@pytest.mark.parametrize(("first", "second"), [("out.npy", "out"), ("out", "out.npy")])
def test_another_arrays_list_of_paths_is_kept(cli, first, second):
    cli(*NEEDS["encoder"].split())
    cli("encode", "encoder", "bags", "-o", first)
    before = snapshot()
    assert "out.paths.csv: the output would replace" in cli.refusal("encode", "encoder", "bags/a", "-o", second)
    assert snapshot() == before
    os.remove(first)
    cli("encode", "encoder", "bags/a", "-o", second)


def test_an_output_inside_the_data_is_not_read_by_the_next_run(cli):
    cli(*NEEDS["encoder"].split())
    for _ in range(2):
        assert "Wrote 12 vectors" in cli("encode", "encoder", "bags", "-o", "bags/a/out.npy").err
    Path("posts").mkdir()
    for number in range(4):
        Path(f"posts/{number}.txt").write_text("red apple pear " * number + "green plum")
    cli("train", "posts", "--method", "lda", "--topics", 2, "-o", "lda")
    pages = []
    for _ in range(2):
        cli("topics", "lda", "posts", "-o", "posts/page.txt")
        pages.append(Path("posts/page.txt").read_bytes())
    assert pages[0] == pages[1]


def test_vectors_are_written_as_their_name_says(cli):
    os.rename("bags/a/0.npz", "bags/a/0,1.npz")
    cli(*NEEDS["encoder"].split())
    for name in ("out.npy", "table.CSV"):
        cli("encode", "encoder", "bags", "-o", name)
    table = pd.read_csv("table.CSV", index_col="path")
    np.testing.assert_array_equal(table.to_numpy().astype(np.float32), np.load("out.npy"))
    assert table.index.tolist() == pd.read_csv("out.paths.csv")["path"].tolist()
    for name in ("x.tsv", "x.npz", "x.csv.gz", "x.h5"):
        assert "end the name with .npy or .csv" in cli.refusal("encode", "encoder", "bags", "-o", name)


@pytest.mark.parametrize("marker", [json.dumps({"epoch": 3}), "[]", "not JSON", None])
@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_another_tools_checkpoint_is_left_alone(cli, marker, resume):
    Path("encoder.checkpoint").mkdir()
    Path("encoder.checkpoint/fit-weights").write_text("theirs")
    if marker:
        Path("encoder.checkpoint/run.json").write_text(marker)
    before = snapshot()
    assert "this is something else" in cli.refusal(*NEEDS["encoder"].split(), *resume)
    assert snapshot() == before


def test_a_file_with_the_checkpoints_name_is_left_alone(cli):
    Path("encoder.checkpoint").write_text("theirs")
    before = snapshot()
    assert "this is something else" in cli.refusal(*NEEDS["encoder"].split())
    assert snapshot() == before


def stopped_after_a_write(cli, monkeypatch):
    write = Checkpoint.write

    def write_and_stop(*arguments):
        write(*arguments)
        raise ValueError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "write", write_and_stop)
        cli.refusal(*NEEDS["encoder"].split())
    return Path("encoder.checkpoint")


def test_a_file_that_the_user_put_in_a_checkpoint_is_kept(cli, monkeypatch):
    folder = stopped_after_a_write(cli, monkeypatch)
    (folder / "notes.txt").write_text("mine")
    for _ in range(2):
        cli(*NEEDS["encoder"].split())
    assert sorted(os.listdir(folder)) == ["notes.txt", "run.json"]


@pytest.mark.posix
def test_a_checkpoint_is_private(cli, monkeypatch):
    folder = stopped_after_a_write(cli, monkeypatch)
    assert len(os.listdir(folder)) > 1
    assert mode(folder) == 0o700 and {mode(file) for file in folder.iterdir()} == {0o600}


@pytest.mark.posix
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_run_needs_no_locks(cli, monkeypatch, code):
    def no_locks(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", no_locks)
    Path(".encoder.lock").write_text("4711\nanother-node\n")  # as a killed run might leave it
    assert ".encoder.lock cannot be locked" in cli(*NEEDS["encoder"].split()).err
    assert Path("encoder").exists()
