"""Where a query's terms stand in a text. Stemming every word would be slow, so most are ruled out by how they open.

1. The text becomes one byte a character, with spaces between its chunks, so that places in both are the same.
2. A word can have a term only if it starts as the term does, less its last letter. So a chunk's first three bytes
   are looked up in a table.
3. The few that pass are stemmed, each distinct word once. Chunks that are not ASCII all go the slow way.
"""

from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np

from cluspr_es.kernels.chunking import chunked
from cluspr_es.kernels.marking import marks, opening
from cluspr_es.text.analysis import Analyzer, spans

type Mark = tuple[int, int, int]  # its start, its end, and its term's position among the marker's

_OTHER = 128  # stands for any character past ASCII


class Marker(dict[str, int]):
    """Maps each folded word that it has met to its term's position, or to -1."""

    def __init__(self, analyzer: Analyzer, terms: Iterable[str], typed: Mapping[str, str]) -> None:
        """`typed` maps words to their terms; it finds the few, like "dying", that do not start as their stems do."""
        self._analyzer = analyzer
        self._positions = {term: at for at, term in enumerate(terms)}
        self._openings = bytearray(1 << 15)
        starts = [term[:-1] if len(term) > 2 else term for term in self._positions]  # "fly" has the term "fli"
        for start in {word.encode()[:3] for word in (*starts, *typed)}:
            lowest, highest = opening(*start.ljust(3, b"\0")), opening(*start.ljust(3, b"\xff"))
            self._openings[lowest : highest + 1] = b"\1" * (highest + 1 - lowest)

    def __missing__(self, word: str) -> int:
        position = self[word] = self._positions.get(self._analyzer.stem(word), -1)
        return position

    def marks(self, text: str) -> list[Mark]:
        """In order of place."""
        known: dict[str, list[Mark]] = {}

        def unusual(start: int, end: int) -> list[Mark]:
            if (chunk := text[start:end]) not in known:
                placed = [(left, right, self._position(chunk[left:right], word)) for left, right, word in spans(chunk)]
                known[chunk] = [each for each in placed if each[2] >= 0]
            return [(start + left, start + right, at) for left, right, at in known[chunk]]

        return marks(chunked(_byte_for_byte(text)) + b"  ", self._openings, self, unusual)

    def _position(self, written: str, folded: str) -> int:
        if self[folded] >= 0 or not self._analyzer.reads_accents:
            return self[folded]
        return max((self._positions.get(term, -1) for term in self._analyzer.terms(written)), default=-1)


def word_offset(text: str, word: int) -> int:
    """Where a text's word of this number starts."""
    if text.isascii() and "+" not in text:
        return len(text) - len(b"".join(chunked(text.encode()).split(None, word)[word:]))
    return next((start for start, _, _ in islice(spans(text), word, None)), 0)


def _byte_for_byte(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").clip(max=_OTHER).astype(np.uint8).tobytes()
