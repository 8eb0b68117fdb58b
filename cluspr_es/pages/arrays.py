"""Arrays as compressed bytes, and small operations on arrays that every layer uses."""

import threading
from collections.abc import Sequence, Sized

import numpy as np
import zstandard
from numpy.typing import DTypeLike

_LONG_PLANE = 4096  # from here on, copying a plane at a time beats transposing


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_zstd = _Contexts()


def compress(data: bytes) -> bytes:
    return _zstd.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _zstd.decompressor.decompress(data)


def compress_apart(pieces: Sequence[bytes]) -> bytes:
    """One frame with a block for each piece, so that each gets its own entropy table."""
    stream = _zstd.compressor.compressobj(sum(map(len, pieces)))
    blocks = [stream.compress(piece) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for piece in pieces]
    return b"".join([*blocks, stream.flush()])


def to_planes(rows: np.ndarray) -> bytes:
    """Every row's first byte, then every second byte, and so on, which compresses far better."""
    return np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), rows.itemsize).T.tobytes()


def from_planes(data: bytes, dtype: DTypeLike) -> np.ndarray:
    planes = np.frombuffer(data, np.uint8).reshape(np.dtype(dtype).itemsize, -1)
    if len(planes) == 1 or planes.shape[1] < _LONG_PLANE:
        return np.ascontiguousarray(planes.T).reshape(-1).view(dtype)
    rows = np.empty(planes.shape[::-1], np.uint8)
    for at, plane in enumerate(planes):
        rows[:, at] = plane
    return rows.reshape(-1).view(dtype)


def narrow_planes(numbers: np.ndarray) -> list[bytes]:
    """Only as many planes as the largest number needs."""
    width = max(1, (int(numbers.max()).bit_length() + 7) // 8)
    return [numbers.view(np.uint8)[plane :: numbers.itemsize].tobytes() for plane in range(width)]


def join_planes(planes: np.ndarray) -> np.ndarray:
    """Numbers from a row of bytes for each of their planes. A single row is returned as it is."""
    if len(planes) == 1:
        return planes[0]
    numbers = planes[-1].astype(np.int32)
    for at in range(len(planes) - 2, -1, -1):
        numbers <<= 8
        numbers |= planes[at]
    return numbers


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """In the smallest unsigned type that holds them."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))


def distinct(numbers: np.ndarray) -> np.ndarray:
    """Of numbers that never fall. Unlike `np.unique`, it does not cost a process's first search an import."""
    first = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=first[1:])
    return numbers.compress(first)


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each pair, end to end."""
    sizes = sizes.astype(np.int64, copy=False)
    found = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    found += np.arange(len(found))
    return found


def sizes_of(items: Sequence[Sized]) -> np.ndarray:
    return np.fromiter(map(len, items), np.int64, len(items))


def locate(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are in the sorted array `known`, as positions in each. Of equal keys, the last counts."""
    if not len(known):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    at = known.searchsorted(wanted, "right") - 1
    found = (known.take(at, mode="clip") == wanted).nonzero()[0]
    return found, at[found]


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of so many, in no order."""
    return values.argpartition(-count)[-count:] if count < len(values) else np.arange(len(values))
