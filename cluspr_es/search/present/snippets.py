"""The best passage of each hit for a query, and the places of its words there. All hits are worked on as one text."""

from bisect import bisect_left
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cluspr_es.documents import Highlight
from cluspr_es.search.present.marking import Marker, Marks
from cluspr_es.text.analysis import Analyzer

LENGTH = 220
_LEAD = 50  # characters of context before the first mark
_STRETCH = LENGTH - _LEAD

Snippet = tuple[str, list[Highlight]]

_new = tuple.__new__  # twice as quick as calling a named tuple's class


class Wanted(NamedTuple):
    weight: float
    related: bool


class Snippets:
    def __init__(self, analyzer: Analyzer, terms: Mapping[str, Wanted], typed: Mapping[str, str]) -> None:
        self._marker = Marker(analyzer, terms, typed)
        self._weights = np.array([int(wanted.weight * 1000) + 1 for wanted in terms.values()], float)  # sums are exact
        self._related = np.array([wanted.related for wanted in terms.values()], bool)

    def cut(self, texts: list[str]) -> list[Snippet]:
        texts = list(map(_evened, texts))
        found, marks = self._find(texts)
        starts, snippets = marks.starts.tolist(), []
        rows = list(zip(starts, marks.ends.tolist(), self._related.take(marks.terms).tolist(), strict=True))
        for text, (offset, first, last) in zip(texts, found, strict=True):
            start, end = _window(text, first, last)
            shift, limit = (start > 0) - start - offset, offset + end
            highlights = [
                _new(Highlight, (left + shift, (right if right < limit else limit) + shift, related))
                for left, right, related in rows[bisect_left(starts, offset + start) : bisect_left(starts, limit)]
            ]
            snippet = f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
            snippets.append((snippet, highlights if text.isascii() else _joined(highlights)))
        return snippets

    def _find(self, texts: list[str]) -> tuple[list[tuple[int, int, int]], Marks]:
        """For each text, where it starts in the whole, and the ends of its best stretch; then the whole's marks."""
        offsets = np.array([0, *accumulate([len(text) + 1 for text in texts])])
        marks = self._marker.marks("\n".join(texts))
        merits, starts, ends = self._merits(marks, offsets).tolist(), marks.starts.tolist(), marks.ends.tolist()
        found, bounds = [], marks.starts.searchsorted(offsets).tolist()
        for offset, low, high in zip(offsets.tolist(), bounds, bounds[1:], strict=False):
            first = last = offset
            if high > low:
                at = merits.index(max(merits[low:high]), low)
                first, last = starts[bisect_left(starts, ends[at] - _STRETCH, low, at)], ends[at]
            found.append((offset, first - offset, last - offset))
        return found, marks

    def _merits(self, marks: Marks, offsets: np.ndarray) -> np.ndarray:
        """For the stretch that each mark ends, the weight of its distinct terms. Terms side by side count for more."""
        starts, ends, terms = marks
        count, apart = len(terms), offsets.searchsorted(starts, "right") * LENGTH
        starts, ends, weights = starts + apart, ends + apart, self._weights.take(terms)
        leaves = np.maximum(ends.searchsorted(starts + _STRETCH, "right"), np.arange(1, count + 1))
        order = terms.argsort(kind="stable")
        again, repeated = order[1:], order[:-1]
        yields = leaves.copy()  # to the term's next mark, if that comes first
        yields[repeated] = np.where(terms.take(again) == terms.take(repeated), again, count)
        np.minimum(yields, leaves, out=yields)
        bonus = weights.copy()
        bonus[1:][(starts[1:] - ends[:-1] <= 2) & (terms[1:] != terms[:-1])] *= 30
        weights *= 100
        lost = np.bincount(yields, weights, count + 1) + np.bincount(leaves, bonus, count + 1)
        return (weights + bonus - lost[:-1]).cumsum()


def _joined(highlights: list[Highlight]) -> list[Highlight]:
    """Neighbouring characters of an unspaced script make one highlight."""
    joined: list[Highlight] = []
    for each in highlights:
        joined.append(each._replace(start=joined.pop().start) if joined and joined[-1].end == each.start else each)
    return joined


def _evened(text: str) -> str:
    if "\n" in text:
        text = " ".join(filter(None, text.split("\n")))  # often enough, and much quicker than splitting words
    return " ".join(text.split()) if "  " in text or "\t" in text or "\r" in text else text


def _window(text: str, first: int, last: int) -> tuple[int, int]:
    """`LENGTH` characters about a stretch, less any word that is cut."""
    if (size := len(text)) <= LENGTH:
        return 0, size
    start = min(first - _LEAD, size - LENGTH) if first > _LEAD else 0
    end = start + LENGTH
    if start:
        start = text.find(" ", start - 1, first) + 1 or start
    if end < size and (space := text.rfind(" ", max(last, end - 30), end + 1)) > 0:
        end = space
    return start, end
