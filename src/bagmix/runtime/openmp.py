"""Loads OpenMP, at `import bagmix`.

It must be that early. threadpoolctl limits only the libraries that are already loaded, OpenMP reads its variables
once, and Dask's `LocalCluster` leaves `OMP_NUM_THREADS=1` behind it.
"""

import os
import sys

# An idle thread spins for milliseconds by default. Where other programs use the cores, it then takes the time that the
# thread it waits for needs. GNU's setting is tens of microseconds, which spans the gap between most kernel calls.
# LLVM's counts whole milliseconds, so there a thread sleeps at once.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0"}
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC, among the flags of a process


def _may_have_inherited_openmp() -> bool:
    """Whether this process is a fork that already holds an OpenMP runtime, which its parent may have used."""
    try:
        with open("/proc/self/stat", "rb") as file:
            status = file.read()
    except OSError:  # Elsewhere nothing forks, or the runtime is LLVM's, which starts afresh in a child.
        return False
    after_name = status.rpartition(b")")[2].split()
    flags = int(after_name[6])
    if not flags & _FORKED_WITHOUT_EXEC:
        return False

    from threadpoolctl import ThreadpoolController  # late, so that the command line starts at once

    return len(ThreadpoolController().select(user_api="openmp")) > 0


_imported_in_fork = _may_have_inherited_openmp()
_importing_process = os.getpid()
_cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

if sys.platform == "win32":
    import ctypes

    # The wheel's OpenMP reads the environment of another C library than Python's, which misses changes to os.environ.
    for _name, _value in os.environ.items():
        if _name.startswith("OMP_"):
            ctypes.cdll.msvcrt._wputenv(f"{_name}={_value}")

_unset = set() if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS.keys() - os.environ.keys()
for _name in _unset:
    os.environ[_name] = _SHORT_SPINS[_name]
try:
    from bagmix.runtime import _openmp

    _openmp.max_threads()  # GNU's runtime reads its variables as it loads, and LLVM's at the first call
finally:
    for _name in _unset:
        del os.environ[_name]


def is_built_in() -> bool:
    return _openmp.max_threads() > 0


def usable_threads() -> int:
    return max(1, _openmp.max_threads())


def is_forked() -> bool:
    """libgomp's threads do not survive a fork, and in the child it would wait for them for ever."""
    return _imported_in_fork or os.getpid() != _importing_process


def free_thread() -> None:
    """For a new Python thread. Under `OMP_PROC_BIND`, all of them would share the main thread's one core."""
    if _cores and {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"} & os.environ.keys():
        _openmp.register_thread()
        os.sched_setaffinity(0, _cores)
