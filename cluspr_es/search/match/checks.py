"""Which documents match. Postings bound the answer, and what they leave open is checked in the opened text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cluspr_es.fields.values import flatten, is_worded
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import intersection, union, without
from cluspr_es.segment import records
from cluspr_es.segment.records import Part
from cluspr_es.text.analysis import spaced

_SPREAD = 4  # how many times longer a phrase may be in a text, with its spaces and punctuation, than as typed
_PARTS_AT_ONCE = 64


class Sought(NamedTuple):
    """What a check looks for in a long document."""

    parts: Sequence[np.ndarray]  # for each term, those that have it
    leading: frozenset[int] = frozenset()  # `records.ending` of each term of a phrase but the last
    length: int = 0  # of that phrase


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

    def passages(self, sought: Sought) -> Iterator[tuple[int, str]]:
        """Each part that has all the terms, then each run of parts in which they might straddle a cut."""
        if self.extent == 1:
            yield self.number, self.head.text
            return
        has = np.zeros((len(sought.parts), self.extent), bool)
        bounds = np.array([self.number, self.number + self.extent], np.int32)
        for row, parts in enumerate(sought.parts):
            low, high = parts.searchsorted(bounds).tolist()
            has[row].put(parts[low:high] - self.number, True)
        yield from self._texts(np.logical_and.reduce(has).nonzero()[0].tolist(), 1)
        if sought.leading:
            endings, width = (
                self.snapshot.endings(self.number, self.extent)[:-1],
                2 + sought.length * _SPREAD // records.PART,
            )
            cuts = [cut for cut, ending in enumerate(endings.tolist()) if ending in sought.leading]
            yield from self._texts([cut for cut in cuts if has[:, cut : cut + width].any(axis=1).all()], width)

    def _texts(self, offsets: list[int], width: int) -> Iterator[tuple[int, str]]:
        step = 2
        while offsets:
            runs = [range(self.number + at, self.number + min(at + width, self.extent)) for at in offsets[:step]]
            parts = iter(self.snapshot.parts(np.array([part for run in runs for part in run])))
            for run in runs:
                yield run.start, "".join([next(parts).text for _ in run])
            offsets, step = offsets[step:], min(step * 4, _PARTS_AT_ONCE)


Check = Callable[[Opened], bool]
Test = Callable[[bytes], object]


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
        return _has(self.maybe, doc.number) and self.confirms(doc)

    def confirms(self, doc: Opened) -> bool:
        """Whether one of `maybe` is a match."""
        return self.check is None or _has(self.sure, doc.number) or self.check(doc)


def _has(docs: np.ndarray, number: int) -> bool:
    if not len(docs):
        return False
    at = docs.searchsorted(docs.dtype.type(number))
    return bool(at < len(docs) and docs[at] == number)


def combine(snapshot: Snapshot, must: list[Match], should: list[Match], minimum: int, must_not: list[Match]) -> Match:
    if len(must) + len(should) == 1 and minimum == len(should) and not must_not:
        return (must + should)[0]

    def bound(ours: Callable[[Match], np.ndarray], theirs: Callable[[Match], np.ndarray]) -> np.ndarray:
        sets = [*map(ours, must), *([union(snapshot, [*map(ours, should)], minimum)] if minimum else [])]
        docs = intersection(sets) if sets else snapshot.live()
        for match in must_not:
            docs = without(docs, theirs(match))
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


def occurs(test: Test, name: str | None, sought: Sought) -> Check:
    """A check that the words of one value, or of the text, pass a test when they are `spaced`."""

    def check(doc: Opened) -> bool:
        if name in (None, "text"):
            for part, text in doc.passages(sought):
                if test(spaced(text)):
                    doc.part = part
                    return True
        return any(test(spaced(value)) for value in doc.values(name))

    return check
