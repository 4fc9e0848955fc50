import errno
import os
import threading
from contextlib import ExitStack

import pytest

from bagmix.utils.atomic import atomic_write, check_writable, move_over


def test_full_disk_leaves_the_older_file(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*out'"), atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_bytes() == b"old" and os.listdir(tmp_path) == ["out"]


@pytest.mark.posix
def test_links_and_permissions(tmp_path):
    link, real, plain = tmp_path / "link", tmp_path / "real", tmp_path / "plain"
    link.symlink_to(real)
    plain.write_bytes(b"")
    with atomic_write(link) as file:
        file.write(b"one")
    assert real.stat().st_mode == plain.stat().st_mode
    real.chmod(0o600)
    with atomic_write(link) as file:
        file.write(b"two")
    assert link.is_symlink() and real.read_bytes() == b"two" and real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "name", ["gone/out", "folder", "new/", "file/out", pytest.param("long" * 80, marks=pytest.mark.posix)]
)
def test_unwritable_paths_are_named(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=name):
        check_writable(f"{tmp_path}/{name}")


def test_checking_leaves_nothing(tmp_path):
    check_writable(tmp_path / "out")
    assert not os.listdir(tmp_path)


@pytest.mark.posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        check_writable(tmp_path / "pipe")


@pytest.mark.windows
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with atomic_write(path) as file:
        file.write(b"new")
        threading.Timer(0.1, path.open("rb").close).start()
    assert path.read_bytes() == b"new"


@pytest.mark.windows
def test_a_file_that_is_opened_meanwhile_is_named_and_kept(tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    with ExitStack() as stack, pytest.raises(OSError, match=r"has this file open.*out'"), atomic_write(path):
        stack.enter_context(path.open("rb"))
    assert path.read_bytes() == b"old" and os.listdir(tmp_path) == ["out"]


def test_a_finished_file_takes_an_older_ones_place(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    (tmp_path / "new").write_bytes(b"new")
    move_over(tmp_path / "new", tmp_path / "old")
    assert (tmp_path / "old").read_bytes() == b"new" and os.listdir(tmp_path) == ["old"]
