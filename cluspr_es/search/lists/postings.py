"""A term's live postings as the edge holds them: three or four bytes each, and readable a block at a time.

A **block** is a run of neighbouring document numbers, 2 ** bits of them. A list knows where each of its blocks starts
and its best score there, its **peak**. A **cell** holds a count above the document's place in its block. With 4 bits:

    document  count  block  place  cell
           3      1      0      3  1 × 16 + 3
          18      2      1      2  2 × 16 + 2
          21      1      1      5  1 × 16 + 5
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot

K1, B = 1.2, 0.75
NONE = np.empty(0, np.int32)
MAX_COUNT = (1 << 23) - 1  # so that a count and a place in a block fit in 31 bits
COMMON = 64  # a set with more than one document of so many is quicker to handle as a mask

_STEPS = 254
_DENSE = 4  # a list in more than one block of so many has an entry for every block


def place_in_block(numbers: np.ndarray, bits: int) -> np.ndarray:
    return numbers & ((1 << bits) - 1)


def dampings(snapshot: Snapshot, lengths: np.ndarray) -> np.ndarray:
    """What BM25 adds to a count before it divides the count by the sum."""
    found = lengths.astype(np.float32)
    found *= K1 * B / snapshot.mean_length
    found += K1 * (1 - B)
    return found


class Postings:
    __slots__ = (
        "_all_blocks", "_bitset", "_peaks", "bits", "blocks", "cells", "headed", "idf", "parts", "repeats", "starts",
        "term", "topics",
    )  # fmt: skip

    def __init__(
        self, snapshot: Snapshot, term: str, docs: np.ndarray, counts: np.ndarray, parts: np.ndarray,
        headed: np.ndarray, topics: frozenset[int],
    ) -> None:  # fmt: skip
        """`docs` rise. `parts` are those of long documents that have the term; `headed` have it in a title or field."""
        self.term, self.parts, self.headed, self.topics = term, parts, headed, topics
        self.idf = math.log(1 + (snapshot.documents - len(docs) + 0.5) / (len(docs) + 0.5))
        self.bits = bits = snapshot.block_bits
        self.repeats = int(np.add.reduce(counts)) / len(docs) if len(docs) else 1.0  # in a document that has it
        narrow = np.maximum.reduce(counts, initial=0) < (1 << (16 - bits))
        self.cells: np.ndarray = counts.astype(np.uint16 if narrow else np.uint32)
        self.cells <<= bits  # above the document's place in its block
        self.cells |= place_in_block(docs.astype(np.uint8), bits)
        self._all_blocks = len(snapshot.lengths)
        self._divide(docs)
        self._peaks: np.ndarray | None = None
        self._bitset: np.ndarray | None = None

    def _divide(self, docs: np.ndarray) -> None:
        blocks = docs >> self.bits
        first = np.ones(len(docs) + 1, bool)
        np.not_equal(blocks[1:], blocks[:-1], out=first[1:-1])
        starts = first.nonzero()[0]
        blocks = blocks.take(starts[:-1])
        self.blocks: np.ndarray | None = blocks
        self.starts = starts.astype(np.uint32)
        if len(blocks) * _DENSE > self._all_blocks:
            self.blocks, self.starts = None, np.zeros(self._all_blocks + 1, np.uint32)
            self.starts[1:][blocks] = starts[1:]
            np.maximum.accumulate(self.starts, out=self.starts)

    def peaks(self, snapshot: Snapshot) -> np.ndarray:
        """They are worked out when first needed, since only pruning does."""
        if self._peaks is None:
            docs, counts = self.docs, (self.cells >> self.bits).astype(np.float32)
            shares = counts / (counts + dampings(snapshot, snapshot.lengths.take(docs)))
            peaks = np.zeros(self._all_blocks, np.uint8)
            np.maximum.at(peaks, docs >> self.bits, (shares * _STEPS).astype(np.uint8) + 1)  # rounded up
            self._peaks = peaks if self.blocks is None else peaks.take(self.blocks)
        return self._peaks

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def nbytes(self) -> int:
        arrays = self.cells, self.starts, self.blocks, self.parts, self.headed
        bitset = (self._all_blocks << self.bits) // 8 if self.is_common else 0
        return sum([array.nbytes for array in arrays if array is not None]) + len(self.starts) + bitset + 800

    @property
    def is_common(self) -> bool:
        """Whether it is worth a bit for every document."""
        return self.blocks is None and len(self) * COMMON > self._all_blocks << self.bits

    def bitset(self) -> np.ndarray:
        """Of a common term."""
        if self._bitset is None:
            mask = np.zeros(self._all_blocks << self.bits, bool)
            mask[self.docs] = True
            self._bitset = np.packbits(mask)
        return self._bitset

    @property
    def docs(self) -> np.ndarray:
        blocks = np.arange(self._all_blocks, dtype=np.int32) if self.blocks is None else self.blocks
        docs = (blocks << self.bits).repeat(self.starts[1:] - self.starts[:-1])
        docs |= place_in_block(self.cells, self.bits)
        return docs

    def raise_bounds(self, snapshot: Snapshot, bounds: np.ndarray, weight: float) -> None:
        """Add to each block's bound the most that this term can score there."""
        peaks = self.peaks(snapshot).astype(np.float32)
        peaks *= weight * self.idf / _STEPS
        if self.blocks is None:
            bounds += peaks
        else:
            np.add.at(bounds, self.blocks, peaks)


class Gathered(NamedTuple):
    """Postings in some blocks, one list after another. A slot is a document's place in those blocks, end to end."""

    slots: np.ndarray
    counts: np.ndarray
    sizes: list[int]  # of each list


def gather(lists: Sequence[Postings], blocks: np.ndarray) -> Gathered:
    """Find each list's stretch of cells for each block, take them all, and give each its slot."""
    count, bits = len(blocks), lists[0].bits
    edges = np.concatenate([blocks, blocks + 1], dtype=np.int32)
    found = [each.starts.take(edges if each.blocks is None else each.blocks.searchsorted(edges)) for each in lists]
    bounds = np.concatenate(found, dtype=np.intp).reshape(len(lists), 2, count)
    lasts = bounds[:, 1].ravel()
    sizes = lasts - bounds[:, 0].ravel()
    ends = sizes.cumsum()
    at = (lasts - ends).repeat(sizes)  # with the next line, the stretches as one array of positions
    at += np.arange(len(at))
    cuts = [0, *ends[count - 1 :: count].tolist()]
    pieces = [each.cells.take(at[cuts[row] : cuts[row + 1]]) for row, each in enumerate(lists)]
    cells = np.concatenate(pieces)
    slots = ((np.arange(len(sizes)) % count) << bits).repeat(sizes)
    slots |= place_in_block(cells, bits)
    return Gathered(slots, cells >> bits, list(map(len, pieces)))


def blocks_of(docs: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """The blocks of these rising documents, and each one's slot in them."""
    blocks = docs >> bits
    first = np.ones(len(docs), bool)
    np.not_equal(blocks[1:], blocks[:-1], out=first[1:])
    nth_block = first.cumsum() - 1
    return blocks.compress(first), (nth_block << bits) | place_in_block(docs, bits)
