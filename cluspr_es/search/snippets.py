"""The best passage of a text for a query, and the places of its words there."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from cluspr_es.documents import Highlight
from cluspr_es.text.analysis import CHUNK_TABLE, Analyzer, spans

LENGTH = 220
_LEAD = 50  # characters of context before the first mark
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]|[\u0300-\u036f\u00ad]")

Mark = tuple[int, int, str]


class Wanted(NamedTuple):
    weight: float
    related: bool


class Snippets:
    def __init__(self, analyzer: Analyzer, terms: Mapping[str, Wanted], typed: Mapping[str, str]) -> None:
        """`typed` maps words to their terms; it finds the few, like "dying", that do not start as their stems do."""
        self._stem = analyzer.stem
        self._terms = terms
        starts = {term[:-1] if len(term) > 3 else term for term in terms}
        starts |= {word for word, term in typed.items() if not word.startswith(term[:-1])}
        self._starts = [f" {start}".encode() for start in starts if start.isascii()]
        self._seen: dict[bytes, str] = {}

    def marks(self, text: str) -> list[Mark]:
        if len(self._starts) > 64 or not (text.isascii() or not _OTHER_LETTER.search(text)):
            return [(start, end, term) for start, end, word in spans(text) if (term := self._stem(word)) in self._terms]
        plain = b" %b " % text.encode("ascii", "replace").translate(CHUNK_TABLE)
        find, seen, found = plain.find, self._seen, set()
        for start in self._starts:
            at = find(start)
            while at >= 0:
                end = find(32, at + 1)
                word = plain[at + 1 : end]
                if word not in seen:
                    seen[word] = self._stem(word.decode())
                if (term := seen[word]) in self._terms:
                    found.add((at, end - 1, term))
                at = find(start, end)
        return sorted(found)

    def _densest(self, marks: list[Mark]) -> tuple[int, int]:
        """The stretch with the most weight in distinct terms. Terms side by side, as in a phrase, count for more."""
        if marks[-1][1] - marks[0][0] <= LENGTH - _LEAD:
            return marks[0][0], marks[-1][1]
        inside: dict[str, int] = {}
        bonus = [0.0] * len(marks)
        total, best, stretch, first = 0.0, -1.0, marks[0][:2], 0
        for at, (start, end, term) in enumerate(marks):
            weight = self._terms[term].weight
            inside[term] = inside.get(term, 0) + 1
            beside = at and start - marks[at - 1][1] <= 2 and marks[at - 1][2] != term
            bonus[at] = weight * (0.3 if beside else 0.01)
            total += bonus[at] + (weight if inside[term] == 1 else 0)
            while first < at and end - marks[first][0] > LENGTH - _LEAD:
                leaving = marks[first][2]
                inside[leaving] -= 1
                total -= bonus[first] + (0 if inside[leaving] else self._terms[leaving].weight)
                first += 1
            if total > best + 1e-9:
                best, stretch = total, (marks[first][0], end)
        return stretch

    def cut(self, text: str) -> tuple[str, list[Highlight]]:
        if "\n" in text or "  " in text or "\t" in text or "\r" in text:
            text = " ".join(text.split())
        marks = self.marks(text)
        first, last = self._densest(marks) if marks and len(text) > LENGTH else (0, 0)
        start = max(0, min(first - _LEAD, len(text) - LENGTH))
        end = min(len(text), start + LENGTH)
        if start:
            start = text.find(" ", start - 1, first) + 1 or start
        if end < len(text) and (space := text.rfind(" ", max(last, end - 30), end + 1)) > 0:
            end = space
        shift, terms = (1 if start else 0) - start, self._terms
        highlights: list[Highlight] = []
        for left, right, term in marks:
            if start <= left < end:
                joined = highlights and highlights[-1].end == left + shift  # characters of an unspaced script
                left = highlights.pop().start - shift if joined else left
                highlights.append(Highlight(left + shift, min(right, end) + shift, terms[term].related))
        return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}", highlights
