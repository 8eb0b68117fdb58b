"""Counting a segment's terms, while the next documents are read: one thread numbers words, and another sums them."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import matmul

import numpy as np
from scipy.sparse import csc_array, csr_array

from cluspr_es.pages.arrays import sizes_of
from cluspr_es.segment.allocator import return_free_memory
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Factors, Vocabulary

_AT_ONCE = 4 << 20  # characters
_AHEAD = 1  # batches, besides the newest
_LARGE = 10_000_000  # postings


_Numbered = tuple[Factors, Factors | None, int]


class TermCounter:
    """`postings` and `words` lag a batch or two behind."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.postings = self.words = 0
        self._vocabulary = Vocabulary(analyzer)
        self._numbering = ThreadPoolExecutor(1, "cluspr-number")
        self._summing = ThreadPoolExecutor(1, "cluspr-sum")
        self._running: deque[Future[tuple[int, int]]] = deque()
        self._texts: list[str] = []
        self._headings: list[str] = []
        self._waiting = 0
        self._terms, self._values = bytearray(), bytearray()
        self._row_sizes: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        self._width = 0

    def add(self, texts: list[str], headings: list[str]) -> None:
        """For each part, its text and the words of its title and fields."""
        start, ends = 0, (sizes_of(texts) + sizes_of(headings)).cumsum() + self._waiting
        while (end := int(ends.searchsorted(_AT_ONCE)) + 1) <= len(texts):
            self._wait(_AHEAD)
            full = self._texts + texts[start:end], self._headings + headings[start:end]
            self._running.append(self._summing.submit(self._sum, self._numbering.submit(self._number, *full).result))
            self._texts, self._headings, start = [], [], end
            ends -= ends[end - 1]
        self._texts += texts[start:]
        self._headings += headings[start:]
        self._waiting = int(ends[-1])

    def _wait(self, spare: int) -> None:
        while len(self._running) > spare:
            self.postings, self.words = self._running.popleft().result()

    def _number(self, texts: list[str], headings: list[str]) -> _Numbered:
        factors = self._vocabulary.factors
        return factors(texts), factors(headings) if any(headings) else None, len(self._vocabulary.forms)

    def _sum(self, numbered: Callable[[], _Numbered]) -> tuple[int, int]:
        """Returns the postings and the words so far."""
        texts, headings, words = numbered()
        matrix = matmul(*texts)
        matrix.data <<= 1
        if headings:
            headed = matmul(*headings)
            headed.data = (headed.data << 1) | 1
            matrix.resize(headed.shape)
            matrix = matrix + headed
        if matrix.data.max(initial=0) > 0xFFFF:
            matrix.data = np.minimum(matrix.data, 0xFFFE | (matrix.data & 1))
        self._terms += matrix.indices.astype(np.int32, copy=False).data
        self._values += matrix.data.astype(np.uint16).data
        self._row_sizes.append(np.diff(matrix.indptr))
        matrix.data >>= 1
        self._lengths.append(matrix.sum(axis=1))
        return len(self._values) // 2, words

    def finish(self) -> tuple[list[str], list[str], np.ndarray]:
        """The terms, the words as written, and each part's length."""
        self._wait(0)
        self.postings, self.words = self._sum(partial(self._number, self._texts, self._headings))
        terms, words = list(self._vocabulary.columns), list(self._vocabulary.forms)
        self._width = len(terms)
        del self._vocabulary
        return terms, words, np.concatenate(self._lengths)

    def matrix(self) -> csc_array:
        """Parts × terms, once finished. It can be taken only once, so that its memory is not held twice."""
        starts = np.concatenate([[0], *self._row_sizes]).cumsum(dtype=np.int32)
        by_part = np.frombuffer(self._values, np.uint16), np.frombuffer(self._terms, np.int32), starts
        del self._values, self._terms
        if self.postings > _LARGE:
            return_free_memory()  # it would add to the peak of the transposition
        return csr_array(by_part, shape=(len(starts) - 1, self._width)).tocsc()
