"""The numpy tokeniser: a number for each chunk of many texts, with no Python step for a chunk that was seen before.

1. The texts are joined, and one `translate` lowers their ASCII letters and turns ASCII punctuation into spaces.
2. A chunk starts and ends wherever space and non-space meet.
3. A chunk's first 16 bytes are read as two integers, its head and its tail. Their hash names a slot in a table.
4. If the slot holds the same head, tail and size, it has the chunk's number. That settles nearly every chunk.
5. The others, which are new, longer than 16 bytes or pushed out, go through a dict, and may then take their slot.

    "The cat, the hat"     the    cat    the    hat
    slots                    5      2      5      5      the table is empty, so all four miss
    asked of the dict      the    cat           hat      the second "the" follows the leader of its slot
    numbers                  1      2      1      3      slot 5 now holds "the", so "hat" goes on using the dict
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

import numpy as np

from cluspr_es.text.analysis import chunked

END = 0  # the number of the mark that ends each text

_MARK = b"\xff"  # UTF-8 never contains it
_MASKS = np.array([(1 << (8 * size)) - 1 for size in range(9)], np.uint64)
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
        data = chunked(b" \xff ".join([b"", *map(str.encode, texts), b" " * 16]))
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
        heads = _eight_bytes(data, starts, sizes)
        long = (sizes > 8).nonzero()[0]
        tails = _eight_bytes(data, starts[long] + 8, sizes[long] - 8)

        mixed = heads * _MIX
        mixed[long] = (mixed[long] + tails) * _MIX
        slots = (mixed >> np.uint64(64 - self._bits)).view(np.int64)

        held = self._slots.take(slots, axis=0)
        numbers, held_sizes = held.view(np.int32)[:, 2].copy(), held.view(np.int32)[:, 3]
        missed = (held[:, 0] != heads) | (held_sizes != sizes)
        missed[long] |= (self._tails.take(slots[long]) != tails) | (sizes[long] > 16)
        at = missed.nonzero()[0]
        numbers[at] = self._look_up(data, starts[at], sizes[at], slots[at], heads[at])
        return numbers

    def _look_up(
        self, data: bytes, starts: np.ndarray, sizes: np.ndarray, slots: np.ndarray, heads: np.ndarray
    ) -> np.ndarray:
        """A new word tends to come many times at once, so one like the first of its slot takes that one's number."""
        tails = _eight_bytes(data, starts + 8, sizes - 8)
        _, firsts, group, misses = np.unique(slots, return_index=True, return_inverse=True, return_counts=True)
        leaders = firsts[group]
        follows = (heads == heads[leaders]) & (tails == tails[leaders]) & (sizes == sizes[leaders]) & (sizes <= 16)
        follows[firsts] = False

        numbers, asked = np.empty(len(starts), np.int32), (~follows).nonzero()[0]
        bounds = map(slice, starts[asked].tolist(), (starts[asked] + sizes[asked]).tolist(), strict=True)
        numbers[asked] = list(map(self._numbers.__getitem__, map(data.__getitem__, bounds)))
        numbers[follows] = numbers[leaders[follows]]

        vacant = self._slots.view(np.int32)[slots[firsts], 3] == 0
        kept = firsts[vacant | (misses > 2)]  # a rare chunk must not push a common one out
        self._slots[slots[kept], 0] = heads[kept]
        self._slots.view(np.int32)[slots[kept], 2:] = np.column_stack([numbers[kept], sizes[kept]])
        self._tails[slots[kept]] = tails[kept]
        return numbers


def _eight_bytes(data: bytes, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The bytes from each start as one integer, with those past its size as zeros."""
    from_every_byte = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    return from_every_byte[starts] & _MASKS.take(sizes, mode="clip")
