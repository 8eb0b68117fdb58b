"""Numbering the chunks of many texts at once.

A chunk of up to 16 bytes is read as two integers and looked up in an array, all in numpy. Only those that the array
does not hold, new, long or pushed out by another, go through a Python dict.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

import numpy as np

from cluspr_es.text.analysis import CHUNK_TABLE

END = 0  # the number of the mark that ends each text

_MARK = b"\xff"  # UTF-8 never contains it
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SLICE = 1 << 20  # characters at a time, so that the arrays stay in the processor's cache
_MAX_BITS = 19


class Chunks:
    def __init__(self, bits: int = 8) -> None:
        self._numbers: dict[bytes, int] = defaultdict(count(END + 1).__next__, {_MARK: END})
        self._make_slots(bits)

    def _make_slots(self, bits: int) -> None:
        self._bits = bits
        self._slots = np.zeros((1 << bits, 2), np.uint64)  # a chunk's first eight bytes; its number and length
        self._tails = np.zeros(1 << bits, np.uint64)

    def __len__(self) -> int:
        return len(self._numbers)

    def latest(self, how_many: int) -> list[bytes]:
        return list(islice(reversed(self._numbers), how_many))[::-1]

    def number(self, texts: Sequence[str]) -> np.ndarray:
        """The number of each chunk in order, with `END` after each text."""
        data = b" \xff ".join([b"", *map(str.encode, texts), b" " * 16]).translate(CHUNK_TABLE)
        if (bits := min(_MAX_BITS, len(data).bit_length() - 3)) > self._bits:  # a small commit needs few
            self._make_slots(bits)
        found, start = [], 2
        while (end := data.find(32, min(start + _SLICE, len(data) - 17))) > start:
            found.append(self._number(data, start, end))
            start = end
        return np.concatenate([np.empty(0, np.int32), *found])

    def _number(self, data: bytes, start: int, end: int) -> np.ndarray:
        """Of the chunks between two spaces."""
        inside = np.frombuffer(data, np.uint8, end + 1 - start, start) != 32
        edges = (inside[1:] != inside[:-1]).nonzero()[0]
        starts, sizes = edges[::2] + (start + 1), edges[1::2] - edges[::2]
        eight_from = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        heads = eight_from[starts] & _MASKS.take(sizes, mode="clip")
        long = (sizes > 8).nonzero()[0]
        tails = eight_from[starts[long] + 8] & _MASKS.take(sizes[long] - 8, mode="clip")
        mixed = heads * _MIX
        mixed[long] = (mixed[long] + tails) * _MIX
        slots = (mixed >> np.uint64(64 - self._bits)).view(np.int64)
        held = self._slots.take(slots, axis=0)
        numbers, held_sizes = held.view(np.int32)[:, 2].copy(), held.view(np.int32)[:, 3]
        missed = (held[:, 0] != heads) | (held_sizes != sizes)
        missed[long] |= (self._tails.take(slots[long]) != tails) | (sizes[long] > 16)
        at = missed.nonzero()[0]
        _, firsts, group, misses = np.unique(slots[at], return_index=True, return_inverse=True, return_counts=True)
        tails = eight_from[starts[at] + 8] & _MASKS.take(sizes[at] - 8, mode="clip")
        leaders = at[firsts[group]]  # a new word tends to come many times at once, and is looked up once
        own = (heads[at] != heads[leaders]) | (tails != tails[firsts[group]]) | (sizes[at] != sizes[leaders])
        own |= (sizes[at] > 16) | (at == leaders)
        asked = at[own]
        bounds = map(slice, starts[asked].tolist(), (starts[asked] + sizes[asked]).tolist())
        numbers[asked] = list(map(self._numbers.__getitem__, map(data.__getitem__, bounds)))
        numbers[at[~own]] = numbers[leaders[~own]]
        firsts = firsts[(misses > 2) | (held_sizes[at[firsts]] == 0)]  # a rare chunk must not push a common one out
        at = at[firsts]
        self._slots[slots[at], 0] = heads[at]
        self._slots.view(np.int32)[slots[at], 2:] = np.column_stack([numbers[at], sizes[at]])
        self._tails[slots[at]] = tails[firsts]
        return numbers
