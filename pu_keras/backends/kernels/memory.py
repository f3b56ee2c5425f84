"""Keeps a step's scratch memory mapped between steps."""

import ctypes
import os
import platform
from functools import cache

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h


@cache
def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks, and to keep up to 1 GB of them free.

    By default it unmaps every block above 32 MB, and the next step pays a page fault for each 4 kB.
    A process that tunes its allocator through the environment is left alone.
    """
    tuned = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not tuned:
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
