"""Which documents match. Postings bound the answer, and what they leave open is checked in the opened text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cluspr_es.index.fields import flatten, is_worded
from cluspr_es.index.records import Part
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.postings import NONE
from cluspr_es.search.sets import contains, intersection, union
from cluspr_es.text.analysis import words

_MARGIN = 4000  # characters on each side of the cut between two parts
_PARTS_AT_ONCE = 16


@dataclass(slots=True)
class Opened:
    """A document's first part. Of a long one, `part` is the one where a check last succeeded."""

    snapshot: Snapshot
    number: int
    head: Part
    extent: int
    part: int | None = None

    def values(self, name: str | None) -> list[str]:
        """A field's values, or those of all fields and the title; the text is read through `passages`."""
        if name == "id":
            return [self.head.id]
        own = [self.head.title] if name in (None, "title") and self.head.title else []
        found = flatten(self.head.fields) if self.head.fields else ()
        return own + [value for key, value in found if key == name or (name is None and is_worded(value))]

    def passages(self, lists: Sequence[np.ndarray]) -> Iterator[tuple[int, list[str]]]:
        """The words of each part that is in all of `lists`, then those around cuts that a match might straddle."""
        if self.extent == 1:
            yield self.number, words(self.head.text)
            return
        has = np.ones((len(lists) + 1, self.extent), bool)
        for row, parts in zip(has, lists, strict=False):
            row[:] = contains(parts, np.arange(self.number, self.number + self.extent))
        for part, [text] in self._texts(np.flatnonzero(has.all(axis=0)), 1):
            yield part, words(text)
        if len(lists) != 1:
            for part, (left, right) in self._texts(np.flatnonzero((has[:, 1:] | has[:, :-1]).all(axis=0)), 2):
                yield part, words(left[-_MARGIN:])[1:] + words(right[:_MARGIN])[: -1 if len(right) > _MARGIN else None]

    def _texts(self, offsets: np.ndarray, width: int) -> Iterator[tuple[int, list[str]]]:
        at, step = 0, 1
        while at < len(offsets):
            firsts = offsets[at : at + step] + self.number
            parts = self.snapshot.parts((firsts[:, None] + np.arange(width)).ravel())
            for index, first in enumerate(firsts.tolist()):
                yield first, [part.text for part in parts[index * width : (index + 1) * width]]
            at, step = at + step, min(step * 4, _PARTS_AT_ONCE)


Check = Callable[[Opened], bool]


@dataclass(slots=True)
class Match:
    """Every match is in `maybe`, and all of `sure` are matches. `check` decides the others."""

    maybe: np.ndarray
    sure: np.ndarray = field(default_factory=NONE.copy)
    check: Check | None = None

    @classmethod
    def exactly(cls, docs: np.ndarray) -> "Match":
        return cls(docs, docs)

    def holds(self, doc: Opened) -> bool:
        if _has(self.sure, doc.number):
            return True
        return self.check is not None and _has(self.maybe, doc.number) and self.check(doc)


def _has(docs: np.ndarray, number: int) -> bool:
    if not len(docs):
        return False
    at = docs.searchsorted(docs.dtype.type(number))
    return bool(at < len(docs) and docs[at] == number)


def combine(snapshot: Snapshot, must: list[Match], should: list[Match], minimum: int, must_not: list[Match]) -> Match:
    def bound(ours: Callable[[Match], np.ndarray], theirs: Callable[[Match], np.ndarray]) -> np.ndarray:
        sets = [*map(ours, must), *([union(snapshot, [*map(ours, should)], minimum)] if minimum else [])]
        docs = intersection(sets) if sets else snapshot.live()
        for match in must_not:
            docs = docs[~contains(theirs(match), docs)]
        return docs

    def check(doc: Opened) -> bool:
        return (
            all(match.holds(doc) for match in must)
            and (not minimum or sum(match.holds(doc) for match in should) >= minimum)
            and not any(match.holds(doc) for match in must_not)
        )

    maybe = bound(lambda match: match.maybe, lambda match: match.sure)
    if not any(match.check for match in (*must, *(should if minimum else ()), *must_not)):
        return Match.exactly(maybe)
    return Match(maybe, bound(lambda match: match.sure, lambda match: match.maybe), check)


def occurs(test: Callable[[list[str]], bool], name: str | None, lists: Sequence[np.ndarray]) -> Check:
    """A check that the words of one value, or of the text, pass a test. `lists` are the parts with each word."""

    def check(doc: Opened) -> bool:
        if name in (None, "text"):
            for part, found in doc.passages(lists):
                if test(found):
                    doc.part = part
                    return True
        return any(test(words(value)) for value in doc.values(name))

    return check
