"""The terms of many texts as arrays, without a Python step for each word."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cluspr_es.text.analysis import Analyzer, chunk_words, ending
from cluspr_es.text.chunks import END, Chunks

_MAX_ENTRIES = 4_000_000


class Numbered(NamedTuple):
    """Texts as chunks, and what each chunk stands for: a row of **entries**, one for each term that it counts."""

    chunks: np.ndarray  # in order, with `END` after each text
    bounds: np.ndarray  # by chunk, where its entries start; then where the last end
    widths: np.ndarray  # by chunk, its words
    terms: np.ndarray  # by entry
    endings: np.ndarray  # by entry, the number of its word's `ending`
    places: np.ndarray  # by entry, which word of its chunk it is from
    columns: int  # the terms so far

    def counts(self, chosen: np.ndarray | None = None) -> csr_array:
        """Texts × terms, of all chunks or of the chosen ones."""
        chunks = self.chunks if chosen is None else self.chunks.compress(chosen | (self.chunks == END))
        ends = np.concatenate([[0], np.flatnonzero(chunks == END) + 1]).astype(np.int32)
        by_chunk = csr_array((np.ones(len(chunks), np.int32), chunks, ends), shape=(len(ends) - 1, len(self.widths)))
        return by_chunk @ self.by_chunk()

    def by_chunk(self) -> csr_array:
        return csr_array(
            (np.ones(len(self.terms), np.int32), self.terms, self.bounds), (len(self.widths), self.columns)
        )


class Vocabulary:
    """Numbers terms and endings in order of first appearance."""

    def __init__(self, analyzer: Analyzer, second_terms: bool = True) -> None:
        """Without `second_terms`, an accented word counts once, as the stem of its folded form."""
        self.analyzer = analyzer
        self._second_terms = second_terms and analyzer.reads_accents
        self.columns: dict[str, int] = defaultdict(count().__next__)
        self.endings: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
        self.forms: dict[str, int] = {}  # each word as written, with the column of a term of it
        self._latest = np.empty(0, np.int32)
        self._forget_chunks()

    def __len__(self) -> int:
        return len(self.columns)

    def _forget_chunks(self) -> None:
        self._chunks = Chunks()
        self._bounds, self._widths = array("i", [0, 0]), array("i", [0])
        self._terms, self._endings, self._places = array("i"), array("i"), array("i")
        self._words: list[str] = []

    def count(self, texts: Sequence[str]) -> csr_array:
        """Texts × the terms known so far. Column indices within a row are not sorted."""
        return self.number(texts).counts()

    def number(self, texts: Sequence[str]) -> Numbered:
        """The result is a copy, so another thread may work on it."""
        if len(self._terms) > _MAX_ENTRIES:
            self._forget_chunks()
        self._latest = self._chunks.number(texts)
        self._learn(self._chunks.latest(len(self._chunks) - len(self._widths)))
        tables = self._bounds, self._widths, self._terms, self._endings, self._places
        bounds, widths, terms, endings, places = (np.array(table, np.int32) for table in tables)
        return Numbered(self._latest, bounds, widths, terms, endings, places, len(self))

    def _learn(self, new_chunks: list[bytes]) -> None:
        written: list[str] = []
        second: dict[int, str] = {}  # by place in `written`, where a word stands again for its second term
        for chunk in new_chunks:
            if chunk.isalnum():
                written.append(chunk.decode())
                self._places.append(0)
                self._widths.append(1)
            else:
                self._learn_words(chunk, written, second)
            self._bounds.append(len(self._places))
        terms = self.analyzer.stems(written).copy()
        for at, term in second.items():
            terms[at] = term
        columns = list(map(self.columns.__getitem__, terms))
        self._terms.extend(columns)
        self._endings.extend(map(self.endings.__getitem__, map(ending, terms, written, strict=False)))
        self._words += written
        self.forms.update(zip(written, columns, strict=True))

    def _learn_words(self, chunk: bytes, written: list[str], second: dict[int, str]) -> None:
        words, pairs = chunk_words(chunk)
        for place, (word, pair) in enumerate(zip(words, pairs, strict=True)):
            forms = [word, pair] if pair else [word]
            for term in self.analyzer.chunk(chunk)[place].terms[1:] if self._second_terms else ():
                second[len(written) + len(forms)] = term
                forms.append(word)
            written += forms
            self._places.extend([place] * len(forms))
        self._widths.append(len(words))

    def spellings(self) -> list[str]:
        """For each term, a word that people would recognise: its commonest in the texts counted last."""
        shown = [""] * len(self)
        for word, column in self.forms.items():
            shown[column] = word
        uses = np.repeat(np.bincount(self._latest, minlength=len(self._chunks)), np.diff(self._bounds))
        for at in np.argsort(uses, kind="stable").tolist():
            shown[self._terms[at]] = self._words[at]
        return shown
