import errno
import os

import pytest

from bagmix.utils.atomic import atomic_write, check_writable


def test_full_disk_leaves_the_older_file(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*out'"), atomic_write(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_bytes() == b"old" and os.listdir(tmp_path) == ["out"]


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


@pytest.mark.parametrize("name", ["gone/out", "folder", "new/", "pipe", "pipe/out", "long" * 80])
def test_unwritable_paths_are_named(tmp_path, name):
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=name):
        check_writable(f"{tmp_path}/{name}")


def test_checking_leaves_nothing(tmp_path):
    check_writable(tmp_path / "out")
    assert not os.listdir(tmp_path)
