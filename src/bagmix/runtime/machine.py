"""The compiled module, set to the best instruction set allowed, and the threads that it may use."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from bagmix.runtime import _kernels as kernels
from bagmix.runtime import openmp
from bagmix.runtime.config import current_config

_SIMD_RANKS = {"baseline": 0, "sse2": 0, "neon": 0, "neondot": 1, "avx2": 1, "avx512": 2, "avx512vnni": 3}

_blas_lock = threading.RLock()


def _best_instruction_set(ceiling: str) -> str:
    usable = kernels.instruction_sets()
    if not ceiling:
        return usable[-1]
    if ceiling not in _SIMD_RANKS:
        raise ValueError(f"BAGMIX_SIMD is {ceiling!r}, but must be one of {', '.join(_SIMD_RANKS)}")
    return [name for name in usable if _SIMD_RANKS[name] <= _SIMD_RANKS[ceiling]][-1]


kernels.use_instruction_set(_best_instruction_set(os.environ.get("BAGMIX_SIMD", "").strip().lower()))


def _hierarchy(controllers: str, root: Path) -> Path:
    """Where a hierarchy of control groups is mounted. The folder may name its controllers in another order."""
    top = root / "sys/fs/cgroup"
    for folder in top.glob("*,*"):
        if set(folder.name.split(",")) == set(controllers.split(",")):
            return folder
    return top / controllers


def control_group_values(name: str, root: Path = Path("/")) -> Iterator[list[str]]:
    """The words of the control-group file `name`, such as `cpu.max`, for this process's group and those above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        hierarchy = _hierarchy(controllers, root)
        for folder in (Path(group), *Path(group).parents):
            file = hierarchy / folder.relative_to("/") / name
            if os.access(file, os.R_OK):
                yield file.read_text().split()


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores that a container allows, rounded up."""
    version_1 = zip(
        control_group_values("cpu.cfs_quota_us", root),
        control_group_values("cpu.cfs_period_us", root),
        strict=False,
    )
    limits = [*control_group_values("cpu.max", root), *(quota + period for quota, period in version_1)]
    return min((math.ceil(int(quota) / int(period)) for quota, period in limits if quota.isdigit()), default=math.inf)


def thread_count() -> int:
    """The threads for work started here and now."""
    if openmp.is_forked():
        return 1
    return current_config().threads or int(min(openmp.usable_threads(), cpu_quota()))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS and LAPACK results vary with their thread count, so they run on one. The setting is process-wide."""
    with _blas_lock, _blas().limit(limits=1):
        yield


def info() -> dict[str, Any]:
    """The version, the instruction set in use and those available, and the threads.

    Returns
    -------
    dict
        With the keys "version", "simd", "simd_available", "openmp" and "threads".

    Examples
    --------
    >>> sorted(bagmix.info())
    ['openmp', 'simd', 'simd_available', 'threads', 'version']
    """
    return {
        "version": version("bagmix"),
        "simd": kernels.instruction_set(),
        "simd_available": kernels.instruction_sets(),
        "openmp": openmp.is_built_in(),
        "threads": thread_count(),
    }
