"""Giving freed memory back before a peak. Only glibc needs telling."""

import ctypes
import platform

glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def return_free_memory() -> None:
    """What each thread has freed is otherwise kept for it."""
    if glibc:
        glibc.malloc_trim(0)
