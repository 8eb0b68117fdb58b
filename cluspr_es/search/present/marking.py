"""Where a query's terms stand in a text. Stemming every word would be slow, so most are ruled out in numpy.

1. The text becomes one byte a character, with spaces between its chunks, so that places in both are the same.
2. A word can have a term only if it starts as the term does, less its last letter. So a chunk's first byte is looked
   up in a table, and then its first eight bytes, read as one integer, in a sorted list of ranges.
3. The few that pass are stemmed, each distinct word once. Chunks that are not ASCII all go the slow way.

    term "leas", so words from "lea\\0…" to "lea\\xff…"

    the      leases    last      leaf
    ruled    passes    passes    passes     by the first byte
             passes    ruled     passes     by the range
             marked              ruled      by the stem
"""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from cluspr_es.pages.arrays import distinct
from cluspr_es.text.analysis import Analyzer, chunked, spans

_OTHER = 128  # stands for any character past ASCII


class Marks(NamedTuple):
    """In order of place."""

    starts: np.ndarray
    ends: np.ndarray
    terms: np.ndarray  # positions in the marker's terms


class Marker(dict[str, int]):
    """Maps each folded word that it has met to its term's position, or to -1."""

    def __init__(self, analyzer: Analyzer, terms: Iterable[str], typed: Mapping[str, str]) -> None:
        """`typed` maps words to their terms; it finds the few, like "dying", that do not start as their stems do."""
        self._analyzer = analyzer
        self._positions = {term: at for at, term in enumerate(terms)}
        starts = [term[:-1] if len(term) > 3 else term for term in self._positions]
        starts += [word for word, term in typed.items() if not word.startswith(term[:-1])]
        edges, self._initials = [0], np.zeros(256, bool)
        for start in sorted([start.encode()[:8] for start in starts]):
            if (low := int.from_bytes(start.ljust(8, b"\0"))) > edges[-1]:
                edges += low - 1, int.from_bytes(start.ljust(8, b"\xff"))
                self._initials[start[0]] = True
        self._edges = np.array(edges[1:], np.uint64)  # of the ranges in which a word's first eight bytes may lie

    def __missing__(self, word: str) -> int:
        position = self[word] = self._positions.get(self._analyzer.stem(word), -1)
        return position

    def marks(self, text: str) -> Marks:
        data = b" %b        " % chunked(_byte_for_byte(text))
        characters = np.frombuffer(data, np.uint8, len(text) + 2)
        gaps = (characters == 32).nonzero()[0]  # each is the place in the text of the chunk that follows it
        likely = self._initials.take(characters.take(gaps[:-1] + 1))
        if text.isascii() and b"+" not in data:
            return self._in_ascii(data, gaps, likely.nonzero()[0])
        others = distinct(gaps.searchsorted(((characters == _OTHER) | (characters == ord("+"))).nonzero()[0]) - 1)
        likely[others] = False
        plain = self._in_ascii(data, gaps, likely.nonzero()[0])
        found = np.concatenate([plain, self._in_chunks(text, gaps.take(others), gaps.take(others + 1) - 1)], axis=1)
        return Marks(*found.take(found[0].argsort(), axis=1))

    def _in_ascii(self, data: bytes, gaps: np.ndarray, chunks: np.ndarray) -> Marks:
        heads = np.ndarray(len(data) - 8, ">u8", data, 1, (1,))[gaps.take(chunks)]
        edges_below = self._edges.searchsorted(heads.astype(np.uint64))
        chunks = chunks.compress(edges_below & 1)  # an odd number of them means inside a range
        starts, ends = gaps.take(chunks), gaps.take(chunks + 1) - 1
        folded, bounds = data[1:].decode("latin-1"), zip(starts.tolist(), ends.tolist(), strict=True)
        terms = np.array([self[folded[start:end]] for start, end in bounds], np.intp)
        at = (terms >= 0).nonzero()[0]
        return Marks(starts.take(at), ends.take(at), terms.take(at))

    def _position(self, written: str, folded: str) -> int:
        if self[folded] >= 0 or not self._analyzer.reads_accents:
            return self[folded]
        return max((self._positions.get(term, -1) for term in self._analyzer.terms(written)), default=-1)

    def _in_chunks(self, text: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        known: dict[str, list[tuple[int, int, int]]] = {}
        found = []
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if (chunk := text[start:end]) not in known:
                placed = [(left, right, self._position(chunk[left:right], word)) for left, right, word in spans(chunk)]
                known[chunk] = [each for each in placed if each[2] >= 0]
            found += [(start + left, start + right, at) for left, right, at in known[chunk]]
        return np.array(found, np.intp).reshape(-1, 3).T


def word_offset(text: str, word: int) -> int:
    """Where a text's word of this number starts."""
    if text.isascii() and "+" not in text:
        return len(text) - len(b"".join(chunked(text.encode()).split(None, word)[word:]))
    return next((start for start, _, _ in islice(spans(text), word, None)), 0)


def _byte_for_byte(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").clip(max=_OTHER).astype(np.uint8).tobytes()
