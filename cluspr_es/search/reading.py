"""One document as a search shows it: a page of its text at a time, with the query's words marked."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cluspr_es.documents import Highlight
from cluspr_es.errors import NotFoundError
from cluspr_es.query.tree import Bool, Query, Text
from cluspr_es.search.match.spans import between, parts_at, text_bounds
from cluspr_es.search.rank.candidates import Candidate
from cluspr_es.search.retrieval import Retrieval
from cluspr_es.search.showing import Display
from cluspr_es.text.analysis import fold, pairs, words

_PARTS = 25  # to a page: about 100,000 characters


class TextPage(NamedTuple):
    number: int
    text: str
    highlights: list[Highlight]
    best: int | None  # of those, the first in the passage that suits the query best
    previous: int | None  # the nearest other pages that have marks, going round at the ends
    next: int | None


class Reading:
    def __init__(self, search: Retrieval, query: Query, candidate: Candidate) -> None:
        self._search, self._snapshot, self._candidate = search, search.inputs.snapshot, candidate
        self._display = Display(search)
        self._phrases = list(_phrases(query))
        self._extent = int(self._snapshot.extents(np.array([candidate.number]))[0])
        self.head, self.pages, self.marks = candidate.head, -(-self._extent // _PARTS), self._display.marks
        sought = Counter(each.name for each in search.plan.marked)
        in_phrases = Counter(term for phrase in self._phrases for term in self._stems(words(phrase.text)))
        self._only_in_phrases = {term for term, count in in_phrases.items() if count >= sought[term]}

    def _stems(self, folded: list[str]) -> list[str]:
        return list(self._snapshot.analyzer.stems(folded))

    def page(self, number: int | None) -> TextPage:
        """With no number, the one that has the best passage."""
        first = self._candidate.number
        best_page, best_part = divmod(self._candidate.part - first, _PARTS)
        if (number := best_page if number is None else number) >= self.pages:
            raise NotFoundError(f"The document has {self.pages:,} pages.")
        parts = first + np.arange(number * _PARTS, min((number + 1) * _PARTS, self._extent))
        pieces = [part.text for part in self._snapshot.parts(parts, self._search.inputs.context)]
        highlights = self._by_phrase(text := "".join(pieces), self.marks([text], "text")[0])
        best = None
        if highlights and number == best_page:
            start = sum(map(len, pieces[:best_part])) + self._display.best_start(self._candidate)
            best = next((at for at, each in enumerate(highlights) if each.end > start), 0)
        marked = self._marked_pages()
        onward = [page for page in marked if page > number] + [page for page in marked if page < number]
        return TextPage(number, text, highlights, best, *((onward[-1], onward[0]) if onward else (None, None)))

    def _marked_pages(self) -> list[int]:
        """By the postings, so that no other page is read."""
        if self.pages == 1:
            return []
        first, lists = self._candidate.number, self._display.sought_in("text")[1]
        found = [postings.parts for postings, _ in lists if postings.term not in self._only_in_phrases]
        _, low, high = text_bounds(self._snapshot, np.array([first]))
        found += [parts_at(self._snapshot, between(spots, low, high)) for spots in self._search.spots]
        own = [between(parts, np.array([first]), np.array([first + self._extent])) for parts in found]
        return sorted({page for parts in own for page in ((parts - first) // _PARTS).tolist()})

    def _by_phrase(self, text: str, marks: list[Highlight]) -> list[Highlight]:
        """A phrase is one mark, and its words have none elsewhere unless they were sought alone too."""
        if not self._phrases:
            return marks
        folded = [fold(text[start:end]) for start, end, _ in marks]
        stems, kept, at = self._stems(folded), [], 0
        sought = [
            (stems, self._stems(words(each.text))) if each.stemmed else (folded, words(each.text))
            for each in self._phrases
        ]
        while at < len(marks):
            lengths = [len(phrase) for marked, phrase in sought if marked[at : at + len(phrase)] == phrase]
            length = max(
                (n for n in lengths if len(words(text[marks[at].start : marks[at + n - 1].end])) == n), default=0
            )
            if length or stems[at] not in self._only_in_phrases:
                kept.append(marks[at]._replace(end=marks[at + max(length, 1) - 1].end))
            at += max(length, 1)
        return kept


def _phrases(query: Query) -> Iterator[Text]:
    """Those that are sought in the text, word after word. In a script without spaces, marks join by themselves."""
    if isinstance(query, Bool):
        yield from (phrase for clause in query.must + query.should + query.filter for phrase in _phrases(clause))
    elif isinstance(query, Text) and len(words(query.text)) > 1 and not pairs(query.text):
        yield from [query] * (query.field in (None, "text") and not query.slop)
