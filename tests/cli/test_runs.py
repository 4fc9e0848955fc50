import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from bagmix import Bag, DescriptorFiles
from bagmix.features.spill import Spill
from bagmix.io.models.checkpoint import Checkpoint

TRAIN = ("train", "bags", "--method", "fisher", "--components", 2, "--threads", 1, "-o")
ENCODE = ("encode", "model", "bags", "--threads", 1, "-o")
WAITS_WHILE_SAVING = "import os; os.fsync = lambda _: input('saving\\n'); from bagmix.cli import main; main()"


@contextmanager
def killed_soon(process):
    """At the block's end, or after five minutes, which ends any wait for its output."""
    timer = threading.Timer(300, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        process.kill()


def test_a_second_run_is_refused_until_the_first_dies(cli):
    cli(*TRAIN, "model")
    link = "OUT" if sys.platform == "win32" else "link"  # another name for the same file
    if sys.platform != "win32":
        os.symlink("out", link)
    command = [sys.executable, "-c", WAITS_WHILE_SAVING, *map(str, ENCODE), "out"]
    before = set(os.listdir())
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first, killed_soon(first):
        assert first.stdout.readline().strip() == b"saving"
        for words in ((*ENCODE, "out", "--resume"), (*TRAIN, "out"), (*ENCODE, link), (*ENCODE, "out.npy")):
            assert "another run is writing" in cli.refusal(*words)
        assert Path("out.checkpoint").exists()
    cli(*ENCODE, "out", "--resume")
    assert set(os.listdir()) - before == {"out", "out.paths.csv"}


def test_train_goes_on_once_a_lost_input_is_back(cli, monkeypatch):
    train = ("train", "pictures", "--method", "fisher-svm", *TRAIN[4:])
    cli(*train, "unbroken")
    write = Checkpoint.write

    def write_and_lose(*arguments):
        write(*arguments)
        monkeypatch.setattr(Checkpoint, "write", write)
        os.rename("pictures/b/5.png", "away")

    monkeypatch.setattr(Checkpoint, "write", write_and_lose)
    message = cli.refusal(*train, "model")
    assert "5.png" in message and "--resume" in message
    assert "put back what is missing" in cli.refusal(*train, "model", "--resume")
    os.rename("away", "pictures/b/5.png")
    assert "Going on" in cli(*train, "model", "--resume").err
    assert Path("model").read_bytes() == Path("unbroken").read_bytes()


def test_encode_goes_on_once_a_lost_input_is_back(cli, monkeypatch):
    cli(*TRAIN, "model")
    cli(*ENCODE, "unbroken.npy")
    load = DescriptorFiles._load

    def lose_and_load(self, source):
        if source == Path("bags/b/5.npz"):
            source.rename("away")
        return load(self, source)

    with monkeypatch.context() as patch:
        patch.setattr(DescriptorFiles, "_load", lose_and_load)
        assert "5.npz" in cli.refusal(*ENCODE, "out.npy")
    os.rename("away", "bags/b/5.npz")
    assert "Going on" in cli(*ENCODE, "out.npy", "--resume").err
    np.testing.assert_array_equal(np.load("out.npy"), np.load("unbroken.npy"))


@contextmanager
def room_for(size):
    """Writes past this size fail as on a full disk, with an error that names no file."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.posix
def test_encode_names_an_output_that_has_no_room(cli):
    cli(*TRAIN, "model")
    cli(*ENCODE, "unbroken.npy")
    with room_for(os.path.getsize("unbroken.npy") // 2):
        message = cli.refusal(*ENCODE, "out.npy")
    assert message.startswith("bagmix: out.npy: File too large")
    cli(*ENCODE, "out.npy", "--resume")
    np.testing.assert_array_equal(np.load("out.npy"), np.load("unbroken.npy"))


@pytest.mark.posix
def test_train_with_no_room_names_the_file_and_keeps_the_older_model(cli):
    cli(*TRAIN, "model")
    older = Path("model").read_bytes()
    with room_for(len(older) // 2):
        message = cli.refusal(*TRAIN, "model", "--seed", 1)
    assert message.startswith("bagmix: model") and "File too large" in message
    assert Path("model").read_bytes() == older


@pytest.mark.posix
def test_a_temporary_folder_with_no_room_is_named():
    with pytest.raises(OSError) as fault, room_for(1000):
        Spill().load(0, Bag(np.ones((10_000, 8))))
    assert fault.value.filename == tempfile.gettempdir()


@pytest.mark.windows
def test_an_output_that_another_program_has_open_is_refused_before_the_work(cli):
    cli(*TRAIN, "model")
    cli(*ENCODE, "out.npy")
    before = set(os.listdir())
    for name in "out.npy", "out.paths.csv":
        with open(name, "rb"):
            assert f"{name}: another program has this file open" in cli.refusal(*ENCODE, "out.npy")
    assert set(os.listdir()) == before
    cli(*ENCODE, "out.npy")


@pytest.mark.windows
def test_names_mean_what_they_do_on_windows(cli):
    cli(*TRAIN, "model")
    for name in "model?", "run 10:30":
        assert "a name cannot have" in cli.refusal(*TRAIN, name)
    assert "leave that backslash out" in cli.refusal("encode", "model", 'bags"', "-o", "out")
    for name in "bags/a/out.npy", "bags/a/OUT.npy":
        assert "Wrote 12 vectors" in cli(*ENCODE, name).err


@pytest.mark.windows
def test_a_checkpoint_that_another_program_has_open_fails_no_run(tmp_path):
    with ExitStack() as stack, Checkpoint(tmp_path / "out", {}, resume=False) as checkpoint:
        checkpoint.write("fit-a.step", 1)
        stack.enter_context(open(checkpoint.folder / "fit-a.step", "rb"))
        checkpoint.write("fit-a", 2)
        assert checkpoint.read("fit-a") == 2
    with Checkpoint(tmp_path / "out", {}, resume=False):
        pass
    assert not checkpoint.folder.exists()
