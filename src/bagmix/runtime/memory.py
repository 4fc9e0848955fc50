"""Refusing work that cannot fit in memory, before it starts."""

import os
import sys
from functools import cache

from bagmix.runtime.machine import control_group_values

if sys.platform == "win32":
    import ctypes

    @cache
    def memory_limit() -> int:
        """The bytes that the machine has."""
        # MEMORYSTATUSEX as eight 64-bit words: its own size goes in the first, and the total comes in the second.
        status = (ctypes.c_uint64 * 8)(64)
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return status[1]

else:
    import resource

    @cache
    def _installed() -> int:
        limits = [*control_group_values("memory.max"), *control_group_values("memory.limit_in_bytes")]
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return min([physical, *(int(words[0]) for words in limits if words[0].isdigit())])

    def memory_limit() -> int:
        """The bytes that the machine, the container and `ulimit -v` allow."""
        address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
        return _installed() if address_space == resource.RLIM_INFINITY else min(_installed(), address_space)


def require_memory(size: float, what: str, remedy: str = "") -> None:
    if size > memory_limit():
        raise ValueError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, and there is {memory_limit() / 1e9:,.1f} GB"
            + (remedy and f". {remedy}")
        )
