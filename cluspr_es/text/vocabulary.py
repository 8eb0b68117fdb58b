"""Many texts to one sparse matrix of term counts, without a Python step for each word."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from operator import matmul

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.text.analysis import Analyzer, chunk_words
from cluspr_es.text.chunks import END, Chunks

Factors = tuple[csr_array, csr_array]

_MAX_CHUNK_TERMS = 4_000_000


class Vocabulary:
    """Numbers the terms of the texts that it counts, in order of first appearance."""

    def __init__(self, analyzer: Analyzer, second_terms: bool = True) -> None:
        """Without `second_terms`, an accented word counts once, as the stem of its folded form."""
        self.analyzer = analyzer
        self._second_terms = second_terms and analyzer.reads_accents
        self.columns: dict[str, int] = defaultdict(count().__next__)
        self.forms: dict[str, int] = {}  # each word as written, with the column of a term of it
        self._latest = np.empty(0, np.int32)
        self._forget_chunks()

    def __len__(self) -> int:
        return len(self.columns)

    def _forget_chunks(self) -> None:
        self._chunks = Chunks()
        self._ends = array("i", [0, 0])  # of each chunk's stretch in the next two
        self._terms = array("i")
        self._words: list[str] = []

    def count(self, texts: Sequence[str]) -> csr_array:
        """Texts × the terms known so far. Column indices within a row are not sorted."""
        return matmul(*self.factors(texts))

    def factors(self, texts: Sequence[str]) -> Factors:
        """Texts × chunks, and chunks × terms. Another thread may multiply them."""
        if len(self._terms) > _MAX_CHUNK_TERMS:
            self._forget_chunks()
        self._latest = found = self._chunks.number(texts)
        self._learn(self._chunks.latest(len(self._chunks) + 1 - len(self._ends)))
        ends = np.concatenate([[0], np.flatnonzero(found == END) + 1]).astype(np.int32)
        by_chunk = csr_array((np.ones(len(found), np.int32), found, ends), shape=(len(texts), len(self._chunks)))
        terms, starts = np.array(self._terms, np.int32), np.array(self._ends, np.int32)
        return by_chunk, csr_array((np.ones(len(terms), np.int32), terms, starts), (len(self._chunks), len(self)))

    def _learn(self, new_chunks: list[bytes]) -> None:
        written: list[str] = []
        second: dict[int, str] = {}  # by place in `written`, where a word stands again for its second term
        for chunk in new_chunks:
            if chunk.isascii():
                written.append(chunk.decode())
            else:
                for part in chunk_words(chunk):
                    written += part
                for word in self.analyzer.chunk(chunk) if self._second_terms else ():
                    for term in word.terms[1:]:
                        second[len(written)] = term
                        written.append(word.folded)
            self._ends.append(len(self._terms) + len(written))
        terms = self.analyzer.stems(written)
        for at, term in second.items():
            terms[at] = term
        columns = list(map(self.columns.__getitem__, terms))
        self._terms.extend(columns)
        self._words += written
        self.forms.update(zip(written, columns, strict=True))

    def spellings(self) -> list[str]:
        """For each term, a word that people would recognise: its commonest in the texts counted last."""
        shown = [""] * len(self)
        for word, column in self.forms.items():
            shown[column] = word
        uses = np.repeat(np.bincount(self._latest, minlength=len(self._chunks)), np.diff(self._ends))
        for at in np.argsort(uses, kind="stable").tolist():
            shown[self._terms[at]] = self._words[at]
        return shown
