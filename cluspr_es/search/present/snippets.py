"""The best stretches of some texts for a query, and the places of its words there. All are worked on as one text.

Every mark ends a stretch, which reaches back as far as the length allows. A stretch's merit is the weight of the
distinct terms in it, with a little more for repeats and for terms side by side.

    marks          rent(2)   lease(3)   rent(2)   … far on …   lease(3)
    merit             2         5          5                      3      the first 5 ends the snippet
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, pairwise, repeat
from typing import NamedTuple

from cluspr_es.documents import Highlight
from cluspr_es.kernels.chunking import evened
from cluspr_es.kernels.marking import merits
from cluspr_es.search.present.marking import Mark, Marker, word_offset
from cluspr_es.text.analysis import Analyzer

LENGTH = 220

Snippet = tuple[str, list[Highlight]]

_new = tuple.__new__  # twice as quick as calling a named tuple's class


class Wanted(NamedTuple):
    weight: float
    related: bool


class _Marked:
    """Texts end to end, with their marks as lists, and the merit of the stretch that each mark ends."""

    __slots__ = ("bounds", "ends", "marks", "merits", "offsets", "related", "starts")

    def __init__(
        self, offsets: list[int], marks: list[Mark], weights: list[int], related: list[bool], reach: int
    ) -> None:
        self.offsets, self.marks, self.related = offsets, marks, related
        self.starts, self.ends = [start for start, _, _ in marks], [end for _, end, _ in marks]
        self.bounds = [bisect_left(self.starts, offset) for offset in offsets]  # each text's first mark
        self.merits = merits(marks, self.bounds, weights, reach)

    def highlights(self, start: int, end: int, shift: int) -> list[Highlight]:
        return [
            _new(Highlight, (left + shift, (right if right < end else end) + shift, self.related[term]))
            for left, right, term in self.marks[bisect_left(self.starts, start) : bisect_left(self.starts, end)]
        ]


class Snippets:
    def __init__(
        self, analyzer: Analyzer, terms: Mapping[str, Wanted], typed: Mapping[str, str], length: int = LENGTH
    ) -> None:
        self._marker = Marker(analyzer, terms, typed)
        self._weights = [int(wanted.weight * 1000) + 1 for wanted in terms.values()]
        self._related = [wanted.related for wanted in terms.values()]
        self._length = length
        self._lead = length * 5 // 22  # characters of context before the first mark
        self._reach = length - self._lead

    def one_each(self, texts: list[str], words: Sequence[int | None] = ()) -> list[Snippet]:
        """For each text its best stretch, on one line, and with … where it was cut; or that from a word's number on."""
        texts = list(map(evened, texts))
        known = [
            None if word is None or len(text) <= self._length else word_offset(text, word)
            for text, word in zip(texts, words, strict=False)
        ]
        marked, snippets = self._mark(texts), []
        for text, offset, (first, last) in zip(texts, marked.offsets, self._leading(marked, known), strict=False):
            start, end = self._window(text, first, last, 0, len(text))
            highlights = marked.highlights(offset + start, offset + end, (start > 0) - start - offset)
            snippet = f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
            snippets.append((snippet, highlights if text.isascii() else _joined(highlights)))
        return snippets

    def stretches(self, texts: list[str], known: Sequence[int | None]) -> list[tuple[int, int]]:
        """For each text as written, from the first mark of its best stretch to the last."""
        return list(self._leading(self._mark(texts), known))

    def highlights(self, texts: list[str]) -> list[list[Highlight]]:
        """All of each text's marks."""
        marked = self._mark(texts)
        return [_joined(marked.highlights(start, end, -start)) for start, end in pairwise(marked.offsets)]

    def _leading(self, marked: _Marked, known: Sequence[int | None]) -> Iterator[tuple[int, int]]:
        """Where a match is `known` to start, that is the best."""
        starts = chain(known, repeat(None))
        for offset, (low, high), start in zip(marked.offsets, pairwise(marked.bounds), starts, strict=False):
            if start is not None:
                last = bisect_right(marked.ends, offset + start + self._reach, low, high) - 1
                yield start, max(marked.ends[last] - offset, start) if last >= low else start
            elif high > low:
                first, last = self._stretch(marked, marked.merits.index(max(marked.merits[low:high]), low), low)
                yield first - offset, last - offset
            else:
                yield 0, 0

    def best(self, groups: list[list[str]], count: int | None) -> list[list[Snippet]]:
        """For each group of texts, its best `count` stretches that have marks and do not overlap, in order."""
        texts = list(chain.from_iterable(groups))
        marked, whole = self._mark(texts), "\n".join(texts)
        firsts = pairwise(accumulate(map(len, groups), initial=0))
        return [self._best_of(marked, whole, first, past, count) for first, past in firsts]

    def _best_of(self, marked: _Marked, whole: str, first_text: int, past: int, count: int | None) -> list[Snippet]:
        taken = [(offset - 1, offset) for offset in marked.offsets[first_text : past + 1]]  # gaps, then the stretches
        chosen: list[tuple[int, int]] = []
        own = range(marked.bounds[first_text], marked.bounds[past])
        for at in sorted(own, key=marked.merits.__getitem__, reverse=True):
            after = bisect_right(taken, (marked.starts[at], len(whole)))
            floor, ceiling = taken[after - 1][1], taken[after][0]
            if marked.starts[at] >= floor:
                first, last = self._stretch(marked, at, bisect_left(marked.starts, floor))
                start, end = self._window(whole, first, last, floor, ceiling)
                chosen.append((min(start, first), min(max(end, last), ceiling)))
                insort(taken, chosen[-1])
                if len(chosen) == count:
                    break
        return [(whole[start:end], marked.highlights(start, end, -start)) for start, end in sorted(chosen)]

    def _mark(self, texts: list[str]) -> _Marked:
        offsets = [0, *accumulate([len(text) + 1 for text in texts])]
        return _Marked(offsets, self._marker.marks("\n".join(texts)), self._weights, self._related, self._reach)

    def _stretch(self, marked: _Marked, at: int, earliest: int) -> tuple[int, int]:
        """From the first mark within reach to the end of this one."""
        return marked.starts[bisect_left(marked.starts, marked.ends[at] - self._reach, earliest, at)], marked.ends[at]

    def _window(self, text: str, first: int, last: int, floor: int, ceiling: int) -> tuple[int, int]:
        """The length's worth of characters about a stretch and within these limits, less any word that is cut."""
        if ceiling - floor <= self._length:
            return floor, ceiling
        start = max(min(first - self._lead, ceiling - self._length), floor)
        end = start + self._length
        if start > floor:
            start = text.find(" ", start - 1, first) + 1 or start
        if end < ceiling and (space := text.rfind(" ", max(last, end - 30), end + 1)) > 0:
            end = space
        return start, end


def _joined(highlights: list[Highlight]) -> list[Highlight]:
    """Neighbouring characters of an unspaced script make one highlight."""
    joined: list[Highlight] = []
    for each in highlights:
        joined.append(each._replace(start=joined.pop().start) if joined and joined[-1].end == each.start else each)
    return joined
