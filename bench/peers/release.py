"""The last release as a peer. Two builds cannot share a process, so its jobs run in one of their own.

That process runs this module under the release, so nothing here imports what the release lacks.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bagmix
from bench.absence import Unavailable
from bench.processes import LONGEST_SECONDS

NAME = "commit dfff75d"
_ROOT = Path(__file__).resolve().parents[2]


def _folder() -> Path:
    folder = Path(os.environ.get("BAGMIX_BENCH_RELEASE", _ROOT / "build" / "release" / "installed")).resolve()
    if not (folder / "bagmix" / "__init__.py").exists():
        raise Unavailable(f"{folder} has no build of {NAME}; run `make bench-release`, or set BAGMIX_BENCH_RELEASE")
    return folder


def timed(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> tuple[float, Any]:
    """The seconds that the release takes over a job of `bench.jobs`, and its result."""
    folder = _folder()
    # An editable install comes before PYTHONPATH, unless it is turned off.
    editable = [str(_ROOT / "build" / "dev"), os.environ.get("MESONPY_EDITABLE_SKIP", "")]
    environment = os.environ | {"PYTHONPATH": str(folder), "MESONPY_EDITABLE_SKIP": os.pathsep.join(editable)}
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch) / "job.pickle"
        exchange.write_bytes(pickle.dumps((prepare, arguments)))
        command = [sys.executable, "-m", __name__, exchange, folder]
        subprocess.run(command, cwd=_ROOT, env=environment, check=True, timeout=LONGEST_SECONDS)
        return pickle.loads(exchange.read_bytes())


def _run_job(exchange: Path, folder: Path) -> None:
    if not Path(bagmix.__file__).is_relative_to(folder):
        sys.exit(f"{bagmix.__file__} hides the build in {folder}; name its build folder in MESONPY_EDITABLE_SKIP")
    prepare, arguments = pickle.loads(exchange.read_bytes())
    work = prepare(*arguments)
    start = time.perf_counter()
    result = work()
    exchange.write_bytes(pickle.dumps((time.perf_counter() - start, result)))


if __name__ == "__main__":
    _run_job(*map(Path, sys.argv[1:]))
