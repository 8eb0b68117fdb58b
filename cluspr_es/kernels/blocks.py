"""Lists of documents and counts in about two bytes each, which are read and scored a block at a time.

A **block** is a run of neighbouring document numbers, 2 ** bits of them. The list has an **entry** for each block that
it is in: where the block's postings start, and their best share of a score, the **peak**. With 4 bits:

    document  count      entry  block  start      place  count
           3      1          0      0      0          3      1
          18      2          1      1      1          2      2
          21      1                        3          5      1

By BM25, a document's **share** is count / (count + its damping), and its score is that times a weight.
"""

import cython
import numpy as np

Index = cython.typedef(cython.Py_ssize_t)
Bytes = cython.typedef(cython.uchar[::1])
Ints = cython.typedef(cython.int[::1])
Given = cython.typedef(cython.const[cython.int][::1])
Dampings = cython.typedef(cython.const[cython.float][::1])
Scores = cython.typedef(cython.double[::1])

_STEPS = cython.declare(cython.float, 254)  # of a peak
_SLACK = cython.declare(cython.double, 1 - 1e-5)  # sums of bounds are rounded otherwise than sums of scores
_ROUNDS = 0.8, 0.55, 0.0  # of the highest bound


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _share(count: cython.float, damping: cython.float) -> cython.float:
    return count / (count + damping)


@cython.cclass
class Blocks:
    _bits: cython.int
    _dampings: Dampings
    _blocks: Ints
    _starts: Ints
    _peaks: Bytes
    _places: Bytes
    _small_counts: Bytes
    _counts: Given  # in place of those, if any is past 255
    _is_small: cython.bint

    def __init__(self, docs: np.ndarray, counts: np.ndarray, bits: int, dampings: np.ndarray) -> None:
        """`docs` rise. `dampings` are by document, up to the end of the last block."""
        self._bits, self._dampings = bits, dampings
        self._is_small = counts.max(initial=0) < 256
        self._small_counts = counts.astype(np.uint8) if self._is_small else np.empty(0, np.uint8)
        self._counts = np.empty(0, np.int32) if self._is_small else counts.copy()
        self._places = docs.astype(np.uint8) & ((1 << bits) - 1)
        self._divide(docs, counts, dampings, bits)

    @cython.cfunc
    def _divide(self, docs: Given, counts: Given, dampings: Dampings, bits: cython.int) -> None:
        most = min(len(docs), len(dampings) >> bits)
        blocks: Ints = np.empty(most, np.int32)
        starts: Ints = np.zeros(most + 1, np.int32)
        peaks: Bytes = np.empty(most, np.uint8)
        entries: Index = 0
        at: Index = 0
        while at < len(docs):
            block = docs[at] >> bits
            peak: cython.float = 0
            while at < len(docs) and docs[at] >> bits == block:
                peak = max(peak, _share(counts[at], dampings[docs[at]]))
                at += 1
            blocks[entries], starts[entries + 1] = block, at
            peaks[entries] = cython.cast(cython.int, peak * _STEPS) + 1  # rounded up
            entries += 1
        self._blocks, self._peaks = np.array(blocks[:entries]), np.array(peaks[:entries])
        self._starts = np.array(starts[: entries + 1])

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
        found = np.zeros(len(self._places), np.int32)
        docs: Ints = found
        first: cython.int = 0
        # A block's first number is left at its start, which spares an inner loop.
        for entry in range(len(self._blocks)):
            docs[self._starts[entry]] = self._blocks[entry] << self._bits
        for at in range(len(docs)):
            first = max(first, docs[at])
            docs[at] = first + self._places[at]
        return found

    def mark(self, mask: Bytes) -> None:
        """Set the flag of each of its documents."""
        docs: Given = self.docs
        for at in range(len(docs)):
            mask[docs[at]] = True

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

    def add_scores(self, docs: Given, weight: cython.float, scores: Scores) -> None:
        """To each document's score."""
        counts: Given = self.counts_of(docs)
        for nth in range(len(docs)):
            if counts[nth]:
                scores[nth] += weight * _share(counts[nth], self._dampings[docs[nth]])

    @cython.cfunc
    @cython.final
    def _score_block(self, block: cython.int, low: Index, weight: cython.float, scores: Scores) -> Index:
        """Add to the score of each place. Returns the entry from which to look for later blocks."""
        entry = self._entry(block, low)
        if entry < len(self._blocks) and self._blocks[entry] == block:
            for at in range(self._starts[entry], self._starts[entry + 1]):
                place = self._places[at]
                scores[place] += weight * _share(self._count(at), self._dampings[(block << self._bits) + place])
        return entry

    @cython.cfunc
    @cython.final
    def _raise_bounds(self, weight: cython.float, bounds: cython.float[::1]) -> None:
        """Add to each block's bound the most that this list can score there."""
        blocks: Ints = self._blocks
        peaks: Bytes = self._peaks
        step = weight / _STEPS
        for entry in range(len(blocks)):
            bounds[blocks[entry]] += peaks[entry] * step


def contenders(
    lists: list[Blocks], weights: cython.float[::1], k: Index, allowed: cython.const[cython.uchar][::1] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The best `k` documents with their scores, and all that tie with them. `search/rank/bm25.py` has the method."""
    bits, size = lists[0]._bits, 1 << lists[0]._bits
    highest = np.zeros(len(lists[0]._dampings) >> bits, np.float32)
    bounds: cython.float[::1] = highest
    for nth in range(len(lists)):
        lists[nth]._raise_bounds(weights[nth], bounds)
    top: cython.double = highest.max()
    scores: Scores = np.zeros(size)
    entries: Index[::1] = np.empty(len(lists), np.intp)
    leaders = _Leaders(k)
    for share in _ROUNDS:
        floor: cython.double = top * share
        least: cython.float = max(floor, leaders.bar * _SLACK)
        entries[:] = 0
        for block in range(len(bounds)):
            if bounds[block] < least:
                continue
            bounds[block], first = 0, block << bits
            if allowed is None or _has_any(allowed, first, first + size):
                for nth in range(len(lists)):
                    entries[nth] = lists[nth]._score_block(block, entries[nth], weights[nth], scores)
                for place in range(size):
                    if scores[place] >= leaders.bar and (allowed is None or allowed[first + place]):
                        leaders.add(first + place, scores[place])
                    scores[place] = 0
                least = max(floor, leaders.bar * _SLACK)
        if floor <= leaders.bar * _SLACK:
            break
    return leaders.found()


@cython.cfunc
def _has_any(flags: cython.const[cython.uchar][::1], start: Index, end: Index) -> cython.bint:
    while start < end and not flags[start]:
        start += 1
    return start < end


@cython.final
@cython.cclass
class _Leaders:
    """Every document that reached the bar in its time. The bar is the least of a heap of the best scores."""

    bar: cython.double
    _heap: Scores
    _docs: Ints
    _scores: Scores
    _count: Index

    def __init__(self, k: Index) -> None:
        self.bar = 1e-30
        self._heap = np.full(k, self.bar)
        self._docs, self._scores = np.empty(256, np.int32), np.empty(256)

    @cython.cfunc
    def add(self, doc: cython.int, score: cython.double) -> None:
        if self._count == len(self._docs):
            self._docs, self._scores = np.resize(self._docs, 2 * self._count), np.resize(self._scores, 2 * self._count)
        self._docs[self._count], self._scores[self._count] = doc, score
        self._count += 1
        at: Index = 0
        while (child := 2 * at + 1) < len(self._heap):
            if child + 1 < len(self._heap) and self._heap[child + 1] < self._heap[child]:
                child += 1
            if self._heap[child] >= score:
                break
            self._heap[at], at = self._heap[child], child
        self._heap[at] = score
        self.bar = self._heap[0]

    @cython.cfunc
    def found(self) -> tuple[np.ndarray, np.ndarray]:
        kept: Index = 0
        for at in range(self._count):
            self._docs[kept], self._scores[kept] = self._docs[at], self._scores[at]
            kept += self._scores[at] >= self.bar
        return np.asarray(self._docs)[:kept], np.asarray(self._scores)[:kept]
