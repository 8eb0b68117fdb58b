"""Many texts to one sparse matrix of term counts, without a Python step for each word."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.text.analysis import CHUNK_TABLE, Analyzer, chunk_words

_END = b"\xff"  # ends each text; UTF-8 never contains it
_SLICE = 256  # texts split at a time, so that their chunks stay in the processor's cache
_MAX_CHUNK_TERMS = 4_000_000


class Vocabulary:
    """Numbers the terms of the texts that it counts, in order of first appearance."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.columns: dict[str, int] = defaultdict(count().__next__)
        self.forms: dict[str, int] = {}  # each word as written, with its term's column
        self._forget_chunks()

    def __len__(self) -> int:
        return len(self.columns)

    def _forget_chunks(self) -> None:
        self._chunks: dict[bytes, int] = defaultdict(count(1).__next__, {_END: 0})
        self._chunk_ends = array("i", [0, 0])
        self._chunk_terms = array("i")

    def count(self, texts: Sequence[str]) -> csr_array:
        """Texts × the terms known so far. Column indices within a row are not sorted."""
        if len(self._chunk_terms) > _MAX_CHUNK_TERMS:
            self._forget_chunks()
        found = np.concatenate([self._number(texts[at : at + _SLICE]) for at in range(0, len(texts) or 1, _SLICE)])
        self._learn(list(islice(reversed(self._chunks), len(self._chunks) + 1 - len(self._chunk_ends)))[::-1])
        ends = np.concatenate([[0], np.flatnonzero(found == 0) + 1]).astype(np.int32)
        by_chunk = csr_array((np.ones(len(found), np.int32), found, ends), shape=(len(texts), len(self._chunks)))
        terms, starts = np.frombuffer(self._chunk_terms, np.int32), np.frombuffer(self._chunk_ends, np.int32)
        return by_chunk @ csr_array((np.ones(len(terms), np.int32), terms, starts), (len(self._chunks), len(self)))

    def _number(self, texts: Sequence[str]) -> np.ndarray:
        found = b" \xff ".join([*map(str.encode, texts), b""]).translate(CHUNK_TABLE).split()
        return np.fromiter(map(self._chunks.__getitem__, found), np.int32, len(found))

    def _learn(self, new_chunks: list[bytes]) -> None:
        written: list[str] = []
        for chunk in new_chunks:
            if chunk.isascii():
                written.append(chunk.decode())
            else:
                for part in chunk_words(chunk):
                    written += part
            self._chunk_ends.append(len(self._chunk_terms) + len(written))
        columns = list(map(self.columns.__getitem__, self.analyzer.stems(written)))
        self._chunk_terms.extend(columns)
        self.forms.update(zip(written, columns, strict=True))

    def spellings(self) -> list[str]:
        """For each term, a word that people would recognise: the shortest that was written."""
        shown = [""] * len(self)
        for word in sorted(self.forms, key=len, reverse=True):
            shown[self.forms[word]] = word
        return shown
