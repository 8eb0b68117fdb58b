"""Advice to glibc's allocator. Other systems go without."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_free_memory() -> None:
    """Let each batch reuse the memory of the last, in place of faulting it in anew. This binds the whole process."""
    if _glibc:
        _glibc.mallopt(_MMAP_THRESHOLD, 16 << 20)
        _glibc.mallopt(_TRIM_THRESHOLD, 64 << 20)


def return_free_memory() -> None:
    """What each thread has freed is otherwise kept for it."""
    if _glibc:
        _glibc.malloc_trim(0)
