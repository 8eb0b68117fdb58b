"""A list of documents and counts in about two bytes each, which can be read a block at a time.

A **block** is a run of neighbouring document numbers, 2 ** bits of them. The list has an **entry** for each block that
it is in: where the block's postings start, and their best share of a score, the **peak**. With 4 bits:

    document  count      entry  block  start      place  count
           3      1          0      0      0          3      1
          18      2          1      1      1          2      2
          21      1                        3          5      1

By BM25, a document's **share** is count / (count + slope × length + floor), and its score is that times a weight.
"""

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Bytes = cython.typedef(cython.uchar[::1])
Ints = cython.typedef(cython.int[::1])
Given = cython.typedef(cython.const[cython.int][::1])
Length = cython.fused_type(cython.uchar, cython.ushort, cython.uint, cython.ulong)

_STEPS = cython.declare(cython.float, 254)  # of a peak


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _share(count: cython.float, length: cython.float, slope: cython.float, floor: cython.float) -> cython.float:
    return count / (count + (length * slope + floor))


@cython.cclass
class Blocks:
    _bits: cython.int
    _slope: cython.float
    _floor: cython.float
    _blocks: Ints
    _starts: Ints
    _peaks: Bytes
    _places: Bytes
    _small_counts: Bytes
    _counts: Given  # in place of those, if any is past 255
    _is_small: cython.bint

    def __init__(self, docs: np.ndarray, counts: np.ndarray, bits: int, slope: float, floor: float) -> None:
        """`docs` rise."""
        self._bits, self._slope, self._floor = bits, slope, floor
        self._is_small = counts.max(initial=0) < 256
        self._small_counts = counts.astype(np.uint8) if self._is_small else np.empty(0, np.uint8)
        self._counts = np.empty(0, np.int32) if self._is_small else counts.copy()
        self._places = docs.astype(np.uint8) & ((1 << bits) - 1)
        self._divide(docs)
        self._peaks = np.empty(0, np.uint8)

    @cython.cfunc
    def _divide(self, docs: Given) -> None:
        blocks, starts = np.empty((2, len(docs) + 1), np.int32)
        block_of: Ints = blocks
        start_of: Ints = starts
        entries: Index = 0
        last: cython.int = -1
        for at in range(len(docs)):
            block = docs[at] >> self._bits
            block_of[entries], start_of[entries] = block, at
            entries += block != last  # or else the next posting writes over it, which is quicker than a branch
            last = block
        start_of[entries] = len(docs)
        self._blocks, self._starts = blocks[:entries].copy(), starts[: entries + 1].copy()

    def __len__(self) -> int:
        return len(self._places)

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self._places) * (2 if self._is_small else 5) + len(self._blocks) * 9

    @cython.cfunc
    @cython.inline
    @cython.final
    def _count(self, at: Index) -> cython.int:
        return self._small_counts[at] if self._is_small else self._counts[at]

    @cython.cfunc
    @cython.final
    def _entry(self, block: cython.int, low: Index) -> Index:
        """The first from `low` on whose block is not before this one. It leaps ahead, then halves its way back."""
        step: Index = 1
        while low + step < len(self._blocks) and self._blocks[low + step] <= block:
            low, step = low + step, step * 2
        high: Index = min(low + step, len(self._blocks))
        while low < high:
            middle = (low + high) // 2
            if self._blocks[middle] < block:
                low = middle + 1
            else:
                high = middle
        return low

    @property
    def docs(self) -> np.ndarray:
        found = np.empty(len(self._places), np.int32)
        docs: Ints = found
        for entry in range(len(self._blocks)):
            first = self._blocks[entry] << self._bits
            for at in range(self._starts[entry], self._starts[entry + 1]):
                docs[at] = first + self._places[at]
        return found

    def counts_of(self, docs: Given) -> np.ndarray:
        """0 for a document that it lacks. It is quickest if they rise."""
        found = np.zeros(len(docs), np.int32)
        counts: Ints = found
        entry: Index = 0
        at: Index = 0
        last: cython.int = 0
        for nth in range(len(docs)):
            doc = docs[nth]
            if doc < last:
                entry = at = 0
            last, block = doc, doc >> self._bits
            entry = self._entry(block, entry)
            if entry < len(self._blocks) and self._blocks[entry] == block:
                place, end = doc - (block << self._bits), self._starts[entry + 1]
                at = max(at, self._starts[entry])
                while at < end and self._places[at] < place:
                    at += 1
                if at < end and self._places[at] == place:
                    counts[nth] = self._count(at)
        return found

    def add_scores(
        self, docs: Given, lengths: cython.const[Length][::1], weight: cython.float, scores: cython.double[::1]
    ) -> None:
        """To each document's score."""
        counts: Given = self.counts_of(docs)
        for nth in range(len(docs)):
            if counts[nth]:
                scores[nth] += weight * _share(counts[nth], lengths[docs[nth]], self._slope, self._floor)

    def add_block_scores(
        self, blocks: Given, lengths: cython.const[Length][::1], weight: cython.float, scores: cython.double[:, ::1]
    ) -> None:
        """To a row of scores for each of these blocks, which rise."""
        entry: Index = 0
        for row in range(len(blocks)):
            entry = self._entry(blocks[row], entry)
            if entry < len(self._blocks) and self._blocks[entry] == blocks[row]:
                first = blocks[row] << self._bits
                for at in range(self._starts[entry], self._starts[entry + 1]):
                    place = self._places[at]
                    share = _share(self._count(at), lengths[first + place], self._slope, self._floor)
                    scores[row, place] += weight * share

    def raise_bounds(self, lengths: cython.const[Length][::1], weight: cython.float, bounds: cython.float[::1]) -> None:
        """Add to each block's bound the most that this list can score there. The peaks are found when first needed."""
        if len(self._peaks) < len(self._blocks):
            peaks: Bytes = np.empty(len(self._blocks), np.uint8)
            for entry in range(len(peaks)):
                first = self._blocks[entry] << self._bits
                best: cython.float = 0
                for at in range(self._starts[entry], self._starts[entry + 1]):
                    length = lengths[first + self._places[at]]
                    best = max(best, _share(self._count(at), length, self._slope, self._floor))
                peaks[entry] = cython.cast(cython.uchar, best * _STEPS) + 1  # rounded up
            self._peaks = peaks
        step = weight / _STEPS
        for entry in range(len(self._blocks)):
            bounds[self._blocks[entry]] += self._peaks[entry] * step


def take_leaders(
    docs: np.ndarray, scores: np.ndarray, blocks: Given, totals: cython.double[:, ::1], k: Index, bar: cython.double
) -> tuple[np.ndarray, np.ndarray, float]:
    """Of the leaders so far and of these blocks' rows of scores: the best `k` with their ties, and the new bar."""
    count: Index = len(docs)
    all_docs, all_scores = np.empty(count + totals.size, np.int32), np.empty(count + totals.size)
    all_docs[:count], all_scores[:count] = docs, scores
    numbers: Ints = all_docs
    values: cython.double[::1] = all_scores
    for row in range(len(blocks)):
        for place in range(totals.shape[1]):
            numbers[count], values[count] = blocks[row] * totals.shape[1] + place, totals[row, place]
            count += totals[row, place] >= bar
    docs, scores = all_docs[:count], all_scores[:count]
    if count >= k:
        ranked = scores.copy()
        ranked.partition(count - k)
        bar = ranked[count - k]
        kept = (scores >= bar).nonzero()[0]
        docs, scores = docs.take(kept), scores.take(kept)
    return docs, scores, bar
