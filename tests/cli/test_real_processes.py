import io
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

TRAIN = ("train", "corpus.dat", "--labels", "labels.txt", "--method", "flat", "-o", "model")
CAPPED = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))"


def bagmix(*words, first="", stdout=subprocess.PIPE):
    command = [sys.executable, "-c", f"{first}\nfrom bagmix.cli import main\nmain()", *words]
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8", env=environment, timeout=120
    )


def test_help_imports_nothing_heavy():
    result = bagmix("train", "--help", first="import sys; sys.modules.update(numpy=None, sklearn=None)")
    assert result.returncode == 0 and "--method" in result.stdout


def test_a_closed_pipe_ends_quietly(cli):
    cli(*TRAIN)
    reading, writing = os.pipe()
    os.close(reading)
    result = bagmix("predict", "model", "corpus.dat", stdout=writing)
    os.close(writing)
    assert result.returncode == 1 and result.stderr.splitlines()[-1].startswith("The documents have")


def test_a_kill_while_saving_leaves_the_older_model(cli):
    cli("train", "bags", "--method", "gmm", "-o", "model")
    older = Path("model").read_bytes()
    result = bagmix(*TRAIN, first="import os; os.fsync = lambda _: os.kill(os.getpid(), 9)")
    assert abs(result.returncode) == 9 and Path("model").read_bytes() == older


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("data", "cause"),
    [("pictures", "250,000,000 pixels"), ("past.dat", "50000000"), ("wide.dat", "GB of memory")],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(cli, data, cause):
    png = bytearray(Path("pictures/a/0.png").read_bytes())
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("pictures/a/0.png").write_bytes(png)
    Path("past.dat").write_text("1 2000000000:1\n")
    Path("wide.dat").write_text("1 49999999:1\n")
    result = bagmix("train", data, "--method", "lda", "-o", "model", first=CAPPED)
    assert result.returncode == 1 and cause in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_model_that_claims_a_huge_array_is_refused_under_a_memory_cap(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}  # within the format's limit, but not the cap
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), header)
    with zipfile.ZipFile(model := tmp_path / "model", "w") as archive:
        archive.writestr(
            "model.json", json.dumps({"format": "bagmix-model", "format_version": 1, "model": {"array": 0}})
        )
        archive.writestr("0.npy", member.getvalue())
    result = bagmix("predict", model, tmp_path, first=CAPPED)
    assert result.returncode == 1 and "8,000,000,000 bytes" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.posix
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_standard_output_is_named():
    with open("/dev/full", "w") as full:
        result = bagmix("info", stdout=full)
    assert (result.returncode, result.stderr) == (1, "bagmix: standard output: No space left on device\n")


def test_any_name_reaches_a_pipe_as_utf_8(cli):
    os.rename("bags/a", "bags/猫")
    cli("train", "bags", "--method", "gmm", "-o", "model")
    assert ",猫," in bagmix("predict", "model", "bags/猫/0.npz").stdout
    assert "犬.npz" in bagmix("predict", "model", "犬.npz").stderr


@pytest.mark.windows
def test_wildcards_are_expanded(cli):
    cli("train", "bags", "--method", "gmm", "-o", "model")
    Path("bags/a/desktop.ini").touch()
    assert len(cli("predict", "model", "bags\\a\\*").rows) == 6
    os.rename("bags/b/0.npz", "bags/a/[0].npz")
    assert [row["label"] for row in cli("predict", "model", "bags/a/[0].npz", "bags/a/[0].np?").rows] == ["b", "b"]
