"""Which documents match. Postings bound the answer, and what they leave open is checked in the opened text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cluspr_es.fields.flat import Leaf, flatten, leaves
from cluspr_es.fields.values import is_worded
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.postings import NONE, Postings
from cluspr_es.search.lists.sets import intersection, union, without
from cluspr_es.segment import records
from cluspr_es.segment.records import Part
from cluspr_es.text.analysis import last_words

_PARTS_AT_ONCE = 64
_NO_WORD = records.ending("")


class Inputs(NamedTuple):
    """What a clause is matched against. With a `scope` of a few rising numbers, it need be right only for those."""

    snapshot: Snapshot
    context: ReadContext
    fetched: Mapping[str, Postings]
    scope: np.ndarray | None = None


class Sought(NamedTuple):
    """What a check looks for in a long document."""

    parts: Sequence[np.ndarray]  # for each term, those that have it
    words: int = 1  # side by side
    leading: frozenset[int] | None = None  # `records.ending` of each but the last; None if that cannot be told


@dataclass(slots=True)
class Opened:
    """A document's first part. Of a long one, `part` is the one where a check last succeeded."""

    snapshot: Snapshot
    context: ReadContext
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

    def leaves(self, name: str) -> list[Leaf]:
        """A field's whole values, with their types."""
        found = [value for key, value in leaves(self.head.fields) if key == name and name != "id"]
        if name == "text":
            return [*filter(None, [self.snapshot.read(np.array([self.number]), self.context)[0].text]), *found]
        return [*filter(None, [{"id": self.head.id, "title": self.head.title}.get(name)]), *found]

    def passages(self, sought: Sought) -> Iterator[tuple[int, str]]:
        """Each part that has all the terms, then each into which a phrase might run on, with the words before it."""
        if self.extent == 1:
            yield self.number, self.head.text
            return
        has = np.zeros((len(sought.parts), self.extent), bool)
        bounds = np.array([self.number, self.number + self.extent], np.int32)
        for row, parts in enumerate(sought.parts):
            low, high = parts.searchsorted(bounds).tolist()
            has[row].put(parts[low:high] - self.number, True)
        yield from self._texts(np.logical_and.reduce(has).nonzero()[0].tolist())
        before, previous = "", -1
        for part, text in self._texts(self._runs(sought, has) if sought.words > 1 else []):
            if part == previous + 1:
                yield part, (text := f"{before} {text}")
            before, previous = last_words(text, sought.words - 1), part

    def _runs(self, sought: Sought, has: np.ndarray) -> list[int]:
        """Runs of parts that a phrase could span. It can leave only one that ends in a word of it, or has none."""
        endings = self.snapshot.endings(self.number, self.extent)[:-1].tolist()
        passable = None if sought.leading is None else sought.leading | {_NO_WORD}
        runs: list[list[int]] = []
        for at, ending in enumerate(endings):
            if passable is None or ending in passable:
                if not runs or runs[-1][-1] != at:
                    runs.append([at])
                runs[-1].append(at + 1)
        return [at for run in runs if has[:, run[0] : run[-1] + 1].any(axis=1).all() for at in run]

    def _texts(self, offsets: list[int]) -> Iterator[tuple[int, str]]:
        done, step = 0, 2
        while parts := [self.number + at for at in offsets[done : done + step]]:
            stored = self.snapshot.parts(np.array(parts), self.context)
            yield from zip(parts, [part.text for part in stored], strict=True)
            done, step = done + step, min(step * 4, _PARTS_AT_ONCE)


Check = Callable[[Opened], bool]
Test = Callable[[str], object]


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


Binder = Callable[[Inputs], Match]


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
    """A check that one value, or the text, passes a test."""

    def check(doc: Opened) -> bool:
        doc.context.check()
        if name in (None, "text"):
            for part, text in doc.passages(sought):
                if test(text):
                    doc.part = part
                    return True
        return any(map(test, doc.values(name)))

    return check
