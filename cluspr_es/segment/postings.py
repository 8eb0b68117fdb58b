"""The postings codec: a token's list of (part, value) as bytes.

Parts rise, and a value is twice the token's count in the part, plus one if the title or a field has it. Most lists are
short, and are stored plainly, as one 32-bit integer a posting: thousands of them can be made in one numpy operation.
A long list, or one with a value past 255, is packed in three steps:

1. Parts become gaps, the distance from the part before, which are small.
2. Gaps and values are cut to the bytes that the largest needs, and laid out in planes: all low bytes, then all high.
3. Each plane is compressed with its own entropy table. A high plane is nearly all zeros, and all but vanishes.

    parts   1000  1003  1303      values  2  4  3
    plain   1000 × 256 + 2,  1003 × 256 + 4,  1303 × 256 + 3
    gaps       0     3   300      300 is 0x012C, so gaps take two bytes and values one
    planes  00 03 2C | 00 00 01 | 02 04 03
    packed  E8 03 00 (the first part), 21 (the two widths), then the planes, compressed
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cluspr_es.kernels.decoding import running_sum
from cluspr_es.pages.arrays import compress_apart, decompress, join_planes, narrow_planes, ranges

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_SHORT = 96  # lists up to this long are four plain bytes a posting, which thousands can be turned into at once


def _pack(parts: np.ndarray, values: np.ndarray) -> bytes:
    gaps = parts.copy()
    gaps[1:] -= parts[:-1]
    gaps[0] = 0
    gap_planes, value_planes = narrow_planes(gaps), narrow_planes(values)
    widths = len(gap_planes) * 16 + len(value_planes)
    return int(parts[0]).to_bytes(3, "little") + bytes([widths]) + compress_apart(gap_planes + value_planes)


def unpack(data: bytes, packed: bool) -> tuple[np.ndarray, np.ndarray]:
    """A list's part numbers, rising, and in each twice the token's count, plus one if the title or a field has it."""
    if not packed:
        return np.frombuffer(data, "<i4") >> 8, np.frombuffer(data[::4], np.uint8)
    wide, narrow = divmod(data[3], 16)
    planes = np.frombuffer(decompress(data[4:]), np.uint8).reshape(wide + narrow, -1)
    return running_sum(planes[:wide], int.from_bytes(data[:3], "little")), join_planes(planes[wide:])


class Lists(NamedTuple):
    """Every posting list of a segment, encoded, in any order within `data`."""

    data: bytes
    offsets: np.ndarray
    sizes: np.ndarray
    packed: np.ndarray
    df: np.ndarray
    firsts: np.ndarray  # where each list's positions start

    @classmethod
    def encode(cls, matrix: csc_array, firsts: np.ndarray) -> Lists:
        starts, df = matrix.indptr, np.diff(matrix.indptr)
        packed = df > _SHORT
        packed[np.searchsorted(starts, np.flatnonzero(matrix.data > 255), "right") - 1] = True
        at = ranges(starts[:-1][~packed], df[~packed])
        pieces = [((matrix.indices[at] << 8) | matrix.data[at]).astype("<i4").tobytes()]
        bounds = zip(starts[:-1][packed].tolist(), starts[1:][packed].tolist(), strict=True)
        pieces += [_pack(matrix.indices[start:end], matrix.data[start:end]) for start, end in bounds]
        sizes = df.astype(np.int64) * 4
        sizes[packed] = [len(piece) for piece in pieces[1:]]
        order = np.argsort(packed, kind="stable")
        offsets = np.empty_like(sizes)
        offsets[order] = np.cumsum(sizes[order]) - sizes[order]
        return cls(b"".join(pieces), offsets, sizes, packed, df, firsts)

    def only(self, columns: np.ndarray) -> Lists:
        return Lists(self.data, *(each[columns] for each in self[1:]))

    def gather(self, columns: np.ndarray) -> bytes:
        spans = zip(self.offsets[columns].tolist(), (self.offsets + self.sizes)[columns].tolist(), strict=True)
        return b"".join([self.data[start:end] for start, end in spans])

    def decode(self, parts: int) -> csc_array:
        from scipy.sparse import csc_array

        starts = np.concatenate([[0], np.cumsum(self.df)]).astype(np.int32)
        value_widths = np.frombuffer(self.data, np.uint8)[self.offsets[self.packed] + 3] & 15
        rows = np.empty(starts[-1], np.int32)
        counts = np.empty(starts[-1], np.uint16 if value_widths.max(initial=0) <= 2 else np.uint32)
        short = np.flatnonzero(~self.packed)
        at = ranges(starts[short], self.df[short])
        rows[at], counts[at] = unpack(self.gather(short), False)
        for column in np.flatnonzero(self.packed).tolist():
            place, offset = slice(starts[column], starts[column + 1]), self.offsets[column]
            rows[place], counts[place] = unpack(self.data[offset : offset + self.sizes[column]], True)
        return csc_array((counts, rows, starts), shape=(parts, len(self.df)))
