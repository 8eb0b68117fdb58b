"""Arrays and posting lists as bytes."""

import threading
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import zstandard
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_SHORT = 96  # lists up to this long are four plain bytes a posting, which thousands can be turned into at once


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_zstd = _Contexts()


def compress(data: bytes) -> bytes:
    return _zstd.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _zstd.decompressor.decompress(data)


def to_planes(rows: np.ndarray) -> bytes:
    """Every row's first byte, then every second byte, and so on, which compresses far better."""
    return np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), rows.itemsize).T.tobytes()


def from_planes(data: bytes, dtype: DTypeLike) -> np.ndarray:
    planes = np.frombuffer(data, np.uint8).reshape(np.dtype(dtype).itemsize, -1)
    return np.ascontiguousarray(planes.T).reshape(-1).view(dtype)


def _pack(parts: np.ndarray, counts: np.ndarray) -> bytes:
    gaps = parts.copy()
    gaps[1:] -= parts[:-1]
    gaps[0] = 0
    widths = [max(1, (int(values.max()).bit_length() + 7) // 8) for values in (gaps, counts)]
    stream = _zstd.compressor.compressobj(len(parts) * sum(widths))
    pieces = [int(parts[0]).to_bytes(3, "little"), bytes([widths[0] << 4 | widths[1]])]
    for values, width in zip((gaps, counts), widths, strict=True):
        for plane in range(width):  # a block for each plane, so that each gets its own entropy table
            pieces.append(stream.compress(values.view(np.uint8)[plane :: values.itemsize].tobytes()))
            pieces.append(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*pieces, stream.flush()])


def _join(planes: np.ndarray) -> np.ndarray:
    values = planes[-1].astype(np.int32)
    for at in range(len(planes) - 2, -1, -1):
        values <<= 8
        values |= planes[at]
    return values


def unpack(data: bytes, packed: bool) -> tuple[np.ndarray, np.ndarray]:
    """A list's part numbers, rising, and in each twice the token's count, plus one if the title or a field has it."""
    if not packed:
        return np.frombuffer(data, "<i4") >> 8, np.frombuffer(data[::4], np.uint8)
    wide, narrow = divmod(data[3], 16)
    planes = np.frombuffer(decompress(data[4:]), np.uint8).reshape(wide + narrow, -1)
    gaps = _join(planes[:wide])
    gaps[0] = int.from_bytes(data[:3], "little")
    return np.add.accumulate(gaps, out=gaps), planes[wide] if narrow == 1 else _join(planes[wide:])


class Lists(NamedTuple):
    """Every posting list of a segment, encoded, in any order within `data`."""

    data: bytes
    offsets: np.ndarray
    sizes: np.ndarray
    packed: np.ndarray
    df: np.ndarray

    @classmethod
    def encode(cls, matrix: "csc_array") -> "Lists":
        starts, df = matrix.indptr, np.diff(matrix.indptr)
        packed = df > _SHORT
        packed[np.searchsorted(starts, np.flatnonzero(matrix.data > 255), "right") - 1] = True
        at = ranges(starts[:-1][~packed], df[~packed])
        pieces = [(matrix.indices[at] << 8 | matrix.data[at]).astype("<i4").tobytes()]
        bounds = zip(starts[:-1][packed].tolist(), starts[1:][packed].tolist(), strict=True)
        pieces += [_pack(matrix.indices[start:end], matrix.data[start:end]) for start, end in bounds]
        sizes = df.astype(np.int64) * 4
        sizes[packed] = [len(piece) for piece in pieces[1:]]
        order = np.argsort(packed, kind="stable")
        offsets = np.empty_like(sizes)
        offsets[order] = np.cumsum(sizes[order]) - sizes[order]
        return cls(b"".join(pieces), offsets, sizes, packed, df)

    def gather(self, columns: np.ndarray) -> bytes:
        spans = zip(self.offsets[columns].tolist(), (self.offsets + self.sizes)[columns].tolist(), strict=True)
        return b"".join([self.data[start:end] for start, end in spans])

    def decode(self, parts: int) -> "csc_array":
        from scipy.sparse import csc_array

        starts = np.concatenate([[0], np.cumsum(self.df)]).astype(np.int32)
        rows, counts = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint16)
        short = np.flatnonzero(~self.packed)
        at = ranges(starts[short], self.df[short])
        rows[at], counts[at] = unpack(self.gather(short), False)
        for column in np.flatnonzero(self.packed).tolist():
            place, offset = slice(starts[column], starts[column + 1]), self.offsets[column]
            rows[place], counts[place] = unpack(self.data[offset : offset + self.sizes[column]], True)
        return csc_array((counts, rows, starts), shape=(parts, len(self.df)))


def ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`arange(start, start + size)` for each pair, end to end."""
    sizes = sizes.astype(np.int64)
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def sizes_of(items: Sequence[Sized]) -> np.ndarray:
    return np.fromiter(map(len, items), np.int64, len(items))
