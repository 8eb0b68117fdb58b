"""Settings that bind a whole process. The command makes them; the library leaves its host's process alone."""

import atexit
import gc
import os

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def one_blas_thread() -> None:
    """Our matrices are small, and idle BLAS threads spin on cores that other work needs. It must precede numpy."""
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")


def seldom_collect() -> None:
    """Modules and batches of documents are many objects and no garbage. At the end there is nothing to look for."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def for_indexing() -> None:
    from cluspr_es.segment.allocator import glibc

    if glibc:  # let each batch reuse the memory of the last, in place of faulting it in anew
        glibc.mallopt(_MMAP_THRESHOLD, 16 << 20)
        glibc.mallopt(_TRIM_THRESHOLD, 64 << 20)


def for_serving() -> None:
    from cluspr_es.segment.allocator import glibc

    if glibc:  # with a heap for each thread, each would keep as much as it ever held
        glibc.mallopt(_ARENA_MAX, 1)
