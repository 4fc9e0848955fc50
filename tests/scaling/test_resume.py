import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bagmix import DenseSIFT
from bagmix.io.models.checkpoint import Checkpoint
from bagmix.mixture.kernels import Scorer
from bagmix.runtime.checkpoints import checkpoint_scope, checkpointed, checkpoints_in
from bagmix.topics.corpus import Corpus

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KILLED_AT_THE_THIRD_WRITE = """
import os
from bagmix.cli import main
from bagmix.io.models.checkpoint import Checkpoint

write, keys = Checkpoint.write, []
def write_and_die(self, key, value):
    write(self, key, value)
    keys.append(key)
    if len(keys) == 3:
        os.kill(os.getpid(), 9)
Checkpoint.write = write_and_die
main()
"""


class Stopped(BaseException):
    pass


def record(monkeypatch, owner, name, calls, stop=lambda: False):
    """Lists the first argument of each call, and stops the run after one if `stop()`."""
    method = getattr(owner, name)

    def recorded(self, first, *others, **options):
        result = method(self, first, *others, **options)
        calls.append(first)
        if stop():
            raise Stopped
        return result

    monkeypatch.setattr(owner, name, recorded)


@pytest.mark.parametrize("method", ["agmm-sp", "gmm", "fisher-svm", "best", "css-lda", "lda", "slda", "medlda"])
def test_a_run_stopped_after_every_write_repeats_no_pass(method, command, pictures, tmp_path, monkeypatch):
    # With the clock stopped, every pass is saved.
    monkeypatch.setattr("bagmix.runtime.checkpoints.SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("bagmix.runtime.checkpoints.time", SimpleNamespace(monotonic=lambda: 0))
    keys, passes, stopping = [], [], False
    record(monkeypatch, Checkpoint, "write", keys, lambda: stopping)
    record(monkeypatch, Scorer, "accumulate", passes)
    record(monkeypatch, Corpus, "sum", passes)
    train = ["train", pictures, "--method", method, "--components", 6, "--threads", 1]
    train += ["--topics", 2] if "lda" in method else []
    command(*train, "-o", tmp_path / "unbroken")
    n_keys, n_passes, stopping = len(keys), len(passes), True
    for _ in range(n_keys):
        with pytest.raises(Stopped):
            command(*train, "-o", tmp_path / "resumed", "--resume")
    command(*train, "-o", tmp_path / "resumed", "--resume")
    assert n_keys > 3 and all(key.startswith("fit-") for key in keys)
    assert keys[n_keys:] == keys[:n_keys]
    assert len(passes) == 2 * n_passes
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not list(tmp_path.glob("*.checkpoint"))


def test_a_killed_run_goes_on(command, pictures, tmp_path):
    train = ["train", pictures, "--components", "4", "-o"]
    dying = [sys.executable, "-c", KILLED_AT_THE_THIRD_WRITE, *train, tmp_path / "resumed"]
    killed = subprocess.run(dying, timeout=300)
    assert abs(killed.returncode) == 9
    assert list((tmp_path / "resumed.checkpoint").glob("fit-*")) and not (tmp_path / "resumed").exists()
    command(*train, tmp_path / "resumed", "--resume")
    command(*train, tmp_path / "unbroken")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()


@pytest.mark.parametrize("change", ["components", "seed", "picture", "label"])
def test_a_checkpoint_of_other_data_or_options_is_refused(change, command, pictures, tmp_path, monkeypatch):
    folder = shutil.copytree(pictures, tmp_path / "pictures")
    train = ["train", folder, "--components", 4, "-o", tmp_path / "model", "--resume"]
    record(monkeypatch, Checkpoint, "write", [], lambda: True)
    with pytest.raises(Stopped):
        command(*train)
    if change == "picture":
        shutil.copy(folder / "down" / "1.png", folder / "down" / "0.png")
    elif change == "label":
        (folder / "slant").rename(folder / "sloping")
    else:
        train += [f"--{change}", 5]
    named = "data" if change in ("picture", "label") else change
    with pytest.raises(ValueError, match=rf"other data or options \(changed: {named}\)"):
        command(*train)
    assert list((tmp_path / "model.checkpoint").glob("fit-*"))


@pytest.mark.parametrize("torn_bytes", [0, 5])
def test_encode_goes_on_after_its_last_whole_row(torn_bytes, command, pictures, tmp_path, monkeypatch):
    command("train", pictures, "--method", "fisher", "--components", 2, "-o", tmp_path / "model")
    encode, described, stop_at = ["encode", tmp_path / "model", pictures, "--threads", 1, "-o"], [], 8
    command(*encode, tmp_path / "unbroken.npy")
    monkeypatch.setattr("bagmix.io.vector_file._CHUNK_VALUES", 1)
    record(monkeypatch, DenseSIFT, "_describe", described, lambda: len(described) == stop_at)
    with suppress(Stopped):
        command(*encode, tmp_path / "resumed.npy")
    partial = tmp_path / "resumed.npy.checkpoint" / "rows"
    partial.write_bytes(partial.read_bytes()[: -torn_bytes or None])
    command(*encode, tmp_path / "resumed.npy", "--resume")
    paths = sorted(pictures.glob("*/*"))
    assert described[stop_at:] == [paths[0], *paths[6 if torn_bytes else 7 :]]  # the first gives a row's length
    assert_array_equal(np.load(tmp_path / "resumed.npy"), np.load(tmp_path / "unbroken.npy"))
    assert (tmp_path / "resumed.paths.csv").read_bytes() == (tmp_path / "unbroken.paths.csv").read_bytes()


def test_work_that_has_the_name_of_earlier_work_gets_its_own_result(tmp_path):
    with Checkpoint(tmp_path / "out", {}, resume=False) as store:
        for results in [1, 2, 3], [None] * 3:  # the second run finds them all
            with checkpoints_in(store):
                found = [checkpointed("sum", partial(int, result)) for result in results[:2]]
                with checkpoint_scope("other"):
                    found.append(checkpointed("sum", partial(int, results[2])))
            assert found == [1, 2, 3]
