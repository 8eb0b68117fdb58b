"""Counting and placing a segment's terms, while the next documents are read.

One thread numbers the words of a batch, and another sorts them into a run.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from cluspr_es.pages.arrays import sizes_of
from cluspr_es.segment.allocator import return_free_memory
from cluspr_es.segment.positions import encode_chunks
from cluspr_es.segment.runs import Run, invert, join, term_bounds
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.vocabulary import Numbered, Vocabulary

_AT_ONCE = 4 << 20  # characters
_AHEAD = 1  # batches, besides the newest
_LARGE = 10_000_000  # postings


class Progress(NamedTuple):
    postings: int = 0
    occurrences: int = 0
    words: int = 0  # that differ


class Counted(NamedTuple):
    terms: list[str]
    words: list[str]  # as written
    endings: list[str]
    firsts: np.ndarray  # by term, where its occurrences start
    widths: np.ndarray  # by stretch, its words
    lengths: np.ndarray  # by part, its terms


class TermCounter:
    """`progress` lags a batch or two behind."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.progress = self._done = Progress()
        self._vocabulary = Vocabulary(analyzer)
        self._numbering = ThreadPoolExecutor(1, "cluspr-number")
        self._inverting = ThreadPoolExecutor(1, "cluspr-invert")
        self._running: deque[Future[Progress]] = deque()
        self._stretches: list[str] = []
        self._is_text: list[np.ndarray] = []
        self._waiting = self._parts = self._terms = 0
        self._postings: list[Run] = []
        self._occurrences: list[Run] = []
        self._widths: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []

    def add(self, stretches: list[str], is_text: np.ndarray) -> None:
        """Whole parts: of each, its title and values and then its text."""
        part_ends = is_text.nonzero()[0] + 1
        start, sizes = 0, (sizes_of(stretches) + 1).cumsum().take(part_ends - 1) + self._waiting
        while (last := int(sizes.searchsorted(_AT_ONCE))) < len(sizes):
            end = int(part_ends[last])
            self._stretches += stretches[start:end]
            self._is_text.append(is_text[start:end])
            self._send()
            start, sizes = end, sizes - sizes[last]
        self._stretches += stretches[start:]
        self._is_text.append(is_text[start:])
        self._waiting = int(sizes[-1])

    def _send(self) -> None:
        self._wait(_AHEAD)
        numbered = self._numbering.submit(self._number, self._stretches)
        self._running.append(self._inverting.submit(self._invert, numbered.result, np.concatenate(self._is_text)))
        self._stretches, self._is_text = [], []

    def _wait(self, spare: int) -> None:
        while len(self._running) > spare:
            self.progress = self._running.popleft().result()

    def _number(self, stretches: list[str]) -> tuple[Numbered, int]:
        return self._vocabulary.number(stretches), len(self._vocabulary.forms)

    def _invert(self, numbering: Callable[[], tuple[Numbered, int]], is_text: np.ndarray) -> Progress:
        numbered, words = numbering()
        postings, occurrences, widths, lengths = invert(numbered, is_text, self._parts)
        self._postings.append(postings)
        self._occurrences.append(occurrences)
        self._widths.append(widths)
        self._lengths.append(lengths)
        self._parts += len(lengths)
        done = self._done
        self._done = Progress(done.postings + len(postings.columns[0]), done.occurrences + int(lengths.sum()), words)
        return self._done

    def finish(self) -> Counted:
        self._wait(0)
        if self._stretches:
            self.progress = self._invert(lambda: self._number(self._stretches), np.concatenate(self._is_text))
        vocabulary, self._terms = self._vocabulary, len(self._vocabulary)
        del self._vocabulary
        firsts = term_bounds(self._occurrences, self._terms)[:-1]
        by_number = np.concatenate(self._widths), np.concatenate(self._lengths)
        return Counted(list(vocabulary.columns), list(vocabulary.forms), list(vocabulary.endings), firsts, *by_number)

    def positions(self) -> list[bytes]:
        """The chunks of the positions file, once finished. They can be taken only once."""
        return list(encode_chunks(*self._joined(self._occurrences)[:2]))

    def matrix(self) -> csc_array:
        """Parts × terms, once finished. It can be taken only once."""
        parts, values, bounds = self._joined(self._postings)
        values = values.astype(np.promote_types(values.dtype, np.uint16), copy=False)
        return csc_array((values, parts, bounds), shape=(self._parts, self._terms))

    def _joined(self, runs: list[Run]) -> tuple[np.ndarray, ...]:
        if self.progress.postings > _LARGE:
            return_free_memory()  # it would add to the peak
        bounds = term_bounds(runs, self._terms)
        return *join(runs, bounds), bounds
