"""A number for each different chunk of a text, from a hash table that needs no Python object for a chunk."""

import secrets

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Hash = cython.typedef(cython.ulonglong)
Text = cython.typedef(cython.const[cython.uchar][::1])
Ints = cython.typedef(cython.int[::1])

_SPACE = cython.declare(cython.uchar, 32)
_FIRST_BITS = 10


@cython.final
@cython.cclass
class Numbering:
    """Chunks lie between spaces, and are numbered from 0 as they first appear. For one thread at a time."""

    _count: Index
    _bits: cython.int
    _factor: Hash  # random, so that no text can be made to collide
    _slots: Ints  # a chunk's number, in the slot that its hash names or the next free one; at most half are taken
    _spellings: cython.uchar[::1]  # every chunk in order, with a space after each
    _starts: cython.longlong[::1]  # of each in those, and of the next

    def __init__(self) -> None:
        self._factor = secrets.randbits(64) | 1
        self._spellings, self._starts = np.empty(0, np.uint8), np.zeros(1, np.int64)
        self._make_slots(_FIRST_BITS)

    def __len__(self) -> int:
        return self._count

    def latest(self, how_many: Index) -> list[bytes]:
        spellings = np.asarray(self._spellings)
        return spellings[self._starts[self._count - how_many] : self._starts[self._count]].tobytes().split()

    def number(self, text: Text) -> np.ndarray:
        """Of each chunk in order. The text ends with a space."""
        found = np.empty(len(text) // 2, np.int32)
        numbers: Ints = found
        done: Index = 0
        start: Index = 0
        with cython.nogil:
            while start < len(text):
                if text[start] != _SPACE:
                    slot = self._slot(text, start)
                    number = self._slots[slot]
                    if number < 0:
                        number = self._add(text, start, slot)
                    numbers[done] = number
                    done += 1
                    start += self._starts[number + 1] - self._starts[number] - 1
                start += 1
        return found[:done]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _slot(self, text: Text, start: Index) -> Index:
        """The one that has the chunk which starts here, or else the free one where it belongs."""
        mixed: Hash = 0
        end = start
        while text[end] != _SPACE:
            mixed = (mixed ^ (mixed >> 32) ^ text[end]) * self._factor
            end += 1
        slot: Index = ((mixed ^ (mixed >> 32)) * self._factor) >> (64 - self._bits)
        while self._slots[slot] >= 0:
            known: Index = self._starts[self._slots[slot]]
            at = start
            while at <= end and text[at] == self._spellings[known + at - start]:
                at += 1
            if at > end:
                break
            slot = (slot + 1) & (len(self._slots) - 1)
        return slot

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add(self, text: Text, start: Index, slot: Index) -> cython.int:
        used: Index = self._starts[self._count]
        for at in range(start, len(text)):
            if used == len(self._spellings):
                with cython.gil:
                    self._spellings = np.resize(self._spellings, 2 * used + 4096)
            self._spellings[used] = text[at]
            used += 1
            if text[at] == _SPACE:
                break
        self._slots[slot] = self._count
        self._count += 1
        self._starts[self._count] = used
        if 2 * self._count == len(self._slots):
            with cython.gil:
                self._make_slots(self._bits + 2)
        return self._count - 1

    @cython.cfunc
    def _make_slots(self, bits: cython.int) -> None:
        self._bits, self._slots = bits, np.full(1 << bits, -1, np.int32)
        self._starts = np.resize(self._starts, len(self._slots) // 2 + 1)
        for number in range(self._count):
            self._slots[self._slot(self._spellings, self._starts[number])] = number
