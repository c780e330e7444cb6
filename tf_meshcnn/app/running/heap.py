"""Make the C library reuse freed memory. It holds for the whole process, so only commands and their workers ask."""

import ctypes
import platform

# glibc's parameters, from malloc.h
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8


def reuse_freed_memory() -> None:
    """Otherwise glibc hands large arrays back, to be faulted in again, and keeps the rest for the thread that freed it.

    Call it before starting threads. With any other C library it does nothing.
    """
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in ((M_MMAP_THRESHOLD, 32 << 20), (M_TRIM_THRESHOLD, 256 << 20), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(parameter, value)
