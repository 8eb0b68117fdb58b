"""A number for each different chunk of a text, from a hash table that needs no Python object for a chunk.

A chunk's **key** is its bytes as one integer. Past eight, those that fall off the top are mixed back in, so only
a longer chunk has to be compared with the spelling of one that has its key.
"""

import os

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Key = cython.typedef(cython.ulonglong)
Text = cython.typedef(cython.const[cython.uchar][::1])

_SPACE = cython.declare(cython.uchar, 32)
_FIRST_BITS = 10


@cython.final
@cython.cclass
class Numbering:
    """Chunks lie between spaces, and are numbered from 0 as they first appear. For one thread at a time."""

    _count: Index
    _bits: cython.int
    _factor: Key  # random, so that no text can be made to collide
    _slots: cython.ulonglong[:, ::1]  # a key, and its chunk's size above its number; at most half are taken
    _spellings: cython.uchar[::1]  # every chunk in order, with a space after each
    _starts: cython.longlong[::1]  # of each in those, and of the next

    def __init__(self) -> None:
        self._factor = int.from_bytes(os.urandom(8)) | 1
        self._spellings, self._starts = np.empty(0, np.uint8), np.zeros(1, np.int64)
        self._slots = np.empty((0, 2), np.uint64)
        self._make_slots(_FIRST_BITS)

    def __len__(self) -> int:
        return self._count

    def latest(self, how_many: Index) -> list[bytes]:
        spellings = np.asarray(self._spellings)
        return spellings[self._starts[self._count - how_many] : self._starts[self._count]].tobytes().split()

    def number(self, text: Text) -> np.ndarray:
        """Of each chunk in order. The text ends with a space."""
        found = np.empty(len(text) // 2, np.int32)
        numbers: cython.int[::1] = found
        done: Index = 0
        start: Index = 0
        key: Key = 0
        with cython.nogil:
            for end in range(len(text)):
                if text[end] != _SPACE:
                    key = (key << 8 | text[end]) ^ ((key >> 56) * self._factor)
                    continue
                if end > start:
                    numbers[done] = self._number(key, text, start, end - start)
                    done += 1
                start, key = end + 1, 0
        return found[:done]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _number(self, key: Key, text: Text, start: Index, size: Index) -> cython.int:
        slot = self._home(key)
        while self._slots[slot, 1]:
            if self._slots[slot, 0] == key and self._slots[slot, 1] >> 32 == cython.cast(Key, size):
                number = cython.cast(cython.int, self._slots[slot, 1])
                if size <= 8 or self._is_spelt(number, text, start, size):
                    return number
            slot = (slot + 1) & (len(self._slots) - 1)
        self._slots[slot, 0], self._slots[slot, 1] = key, size << 32 | self._count
        return self._add(text, start, size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _home(self, key: Key) -> Index:
        """The key's slot, unless that is taken: then it has the next free one."""
        return (key * self._factor) >> (64 - self._bits)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    def _is_spelt(self, number: cython.int, text: Text, start: Index, size: Index) -> cython.bint:
        known: Index = self._starts[number]
        for at in range(size):  # noqa: SIM110
            if text[start + at] != self._spellings[known + at]:
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add(self, text: Text, start: Index, size: Index) -> cython.int:
        used: Index = self._starts[self._count]
        if used + size >= len(self._spellings):
            with cython.gil:
                self._spellings = np.resize(self._spellings, 2 * (used + size) + 4096)
        for at in range(size + 1):
            self._spellings[used + at] = text[start + at]
        self._count += 1
        self._starts[self._count] = used + size + 1
        if 2 * self._count == len(self._slots):
            with cython.gil:
                self._make_slots(self._bits + 1)
        return self._count - 1

    @cython.cfunc
    def _make_slots(self, bits: cython.int) -> None:
        old: cython.ulonglong[:, ::1] = self._slots
        self._bits, self._slots = bits, np.zeros((1 << bits, 2), np.uint64)
        self._starts = np.resize(self._starts, len(self._slots) // 2 + 1)
        for at in range(len(old)):
            if old[at, 1]:
                slot = self._home(old[at, 0])
                while self._slots[slot, 1]:
                    slot = (slot + 1) & (len(self._slots) - 1)
                self._slots[slot, 0], self._slots[slot, 1] = old[at, 0], old[at, 1]
