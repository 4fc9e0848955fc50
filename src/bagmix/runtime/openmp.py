"""Loads OpenMP, at `import bagmix`.

It must be that early. threadpoolctl limits only the libraries that are already loaded, OpenMP reads its variables
once, and Dask's `LocalCluster` leaves `OMP_NUM_THREADS=1` behind it.
"""

import os
import sys

# An idle thread spins for milliseconds by default. Where other programs use the cores, it then takes the time that the
# thread it waits for needs. This is tens of microseconds, which spans the gap between most kernel calls.
_SPINS = {} if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys() else {"GOMP_SPINCOUNT": "1000"}
_importing_process = os.getpid()
_cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

if sys.platform == "win32":
    import ctypes

    # The wheel's OpenMP reads the environment of another C library than Python's, which misses changes to os.environ.
    for _name, _value in os.environ.items():
        if _name.startswith("OMP_"):
            ctypes.cdll.msvcrt._wputenv(f"{_name}={_value}")

os.environ.update(_SPINS)
try:
    from bagmix.runtime import _openmp
finally:
    for _name in _SPINS:
        del os.environ[_name]


def is_built_in() -> bool:
    return _openmp.max_threads() > 0


def usable_threads() -> int:
    return max(1, _openmp.max_threads())


def is_forked() -> bool:
    """libgomp's threads do not survive a fork, and in the child it would wait for them for ever."""
    return os.getpid() != _importing_process


def free_thread() -> None:
    """For a new Python thread. Under `OMP_PROC_BIND`, all of them would share the main thread's one core."""
    if _cores and {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"} & os.environ.keys():
        _openmp.register_thread()
        os.sched_setaffinity(0, _cores)
