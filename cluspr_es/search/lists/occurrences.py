"""Where words stand, and which documents have them spelt just so.

Positions are held as Roaring bitmaps. They take two bytes each, and intersect several times faster than arrays do.
"""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.kernels.decoding import wanted_positions, wanted_values
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.fetching import StoredList, as_one, stored_lists
from cluspr_es.search.lists.postings import Postings
from cluspr_es.segment.reader import Segment
from cluspr_es.text.analysis import ending

_CONTAINER = 48  # bytes that a bitmap takes for each 65,536 positions in which it has any


class Forms(NamedTuple):
    """What may stand at one place: any of some folded words as written, or any word that has one of some terms."""

    texts: tuple[str, ...]
    as_written: bool
    label: str = ""  # of a pattern
    prefix: str = ""  # if they are all the words that start so


class _Term(NamedTuple):
    term: str
    stored: StoredList
    endings: list[str] | None  # that are wanted; None for any


class _Occurrences(NamedTuple):
    stored: StoredList
    steps: np.ndarray
    is_wanted: np.ndarray  # by its spelling


def bitmaps(snapshot: Snapshot, forms: Forms, context: ReadContext) -> list[FrozenBitMap]:
    """For each segment, its own positions, with deleted documents'. So they stay cached through later commits."""
    cache, keys = snapshot.files.positions, [(segment.info.text.id, forms) for segment in snapshot.segments]
    found = list(map(cache.get, keys))
    if missing := {base: at for at, base in enumerate(snapshot.bases) if found[at] is None}:
        pieces: dict[int, list[np.ndarray]] = {base: [] for base in missing}
        for segment, terms in _terms(snapshot, forms, context, missing):
            pieces[terms[0].stored.base] = list(map(_positions, _occurrences(segment, terms, context)))
        for base, at in missing.items():
            bitmap = _as_bitmap(pieces[base])
            found[at] = cache.put(
                keys[at], bitmap, 2 * len(bitmap) + _CONTAINER * bitmap.get_statistics()["n_containers"]
            )
        snapshot.files.balance()
    return found  # type: ignore[return-value]


def _as_bitmap(pieces: list[np.ndarray]) -> FrozenBitMap:
    values = array("I")
    if pieces:
        values.frombytes((pieces[0] if len(pieces) == 1 else np.sort(np.concatenate(pieces))).data.cast("B"))
    return FrozenBitMap(values, optimize=False)


def in_snapshot(snapshot: Snapshot, by_segment: Sequence[FrozenBitMap]) -> np.ndarray:
    """Each segment's positions as one rising array."""
    firsts = snapshot.first_positions
    pieces = [np.frombuffer(bitmap.to_array(), np.int32) if bitmap else firsts[:0] for bitmap in by_segment]
    found, done = np.empty(sum(map(len, pieces)), firsts.dtype), 0
    for piece, first in zip(pieces, firsts, strict=False):
        np.add(piece, first, out=found[done : (done := done + len(piece))])
    return found


def positions(snapshot: Snapshot, forms: Forms, context: ReadContext) -> np.ndarray:
    return in_snapshot(snapshot, bitmaps(snapshot, forms, context))


def spelt_so(snapshot: Snapshot, forms: Forms, context: ReadContext) -> Postings:
    """A list that counts only these spellings. It goes by its `label`."""

    def make() -> Postings:
        lists = []
        for segment, terms in _terms(snapshot, forms, context, snapshot.bases):
            is_whole = [_always_starts(segment, each.term, forms.prefix) for each in terms]
            lists += [each.stored for each in compress(terms, is_whole)]
            mixed = [each for each, whole in zip(terms, is_whole, strict=True) if not whole]
            lists += map(_only_kept, _occurrences(segment, mixed, context))
        return as_one(snapshot, forms.label, lists)

    return snapshot.derived((forms, "list"), make)


def _always_starts(segment: Segment, term: str, prefix: str) -> bool:
    """Whether every spelling of a term here has the prefix, so that none need be read. Few endings shorten a term."""
    if not prefix or not term.startswith(prefix):
        return False
    shortening = segment.stored.positions.shortening
    others = (term[: len(term) - cut] + rest for cut, rest in shortening if len(term) - len(prefix) < cut <= len(term))
    return not any(segment.stored.words(word)[:1] == [word] for word in others if not word.startswith(prefix))


def _terms(
    snapshot: Snapshot, forms: Forms, context: ReadContext, bases: Container[int]
) -> Iterator[tuple[Segment, list[_Term]]]:
    """For each of these segments, the terms of the wanted spellings that it has, in the order of their positions."""
    endings: dict[str, list[str]] = defaultdict(list)
    terms = snapshot.analyzer.stems(list(forms.texts)) if forms.as_written else forms.texts
    for term, text in zip(terms, forms.texts, strict=True):
        endings[term].append(ending(term, text))
    by_segment: dict[int, dict[int, _Term]] = defaultdict(dict)
    for term, lists in stored_lists(snapshot, list(endings), context, complete=bases).items():
        for stored in lists:
            by_segment[stored.base][stored.first] = _Term(term, stored, endings[term] if forms.as_written else None)
    for base, segment in snapshot:
        if found := by_segment[base]:
            yield segment, [found[first] for first in sorted(found)]


def _occurrences(segment: Segment, terms: list[_Term], context: ReadContext) -> Iterator[_Occurrences]:
    """Of each term that has a wanted spelling."""
    reader = segment.stored.positions
    runs = [(each.stored.first, int(np.add.reduce(each.stored.values >> 1, dtype=np.int64))) for each in terms]
    for (_, stored, endings), (steps, spelt) in zip(terms, reader.read(runs, context), strict=True):
        context.check()
        if endings is None:
            yield _Occurrences(stored, steps, np.ones(len(steps), bool))
        elif (is_wanted := _are_among(spelt, [reader.endings.get(each, -1) for each in endings])).any():
            yield _Occurrences(stored, steps, is_wanted)


def _are_among(numbers: np.ndarray, wanted: list[int]) -> np.ndarray:
    found = numbers == wanted[0]
    for number in wanted[1:]:
        found |= numbers == number
    return found


def _positions(found: _Occurrences) -> np.ndarray:
    stored, steps, is_wanted = found
    return wanted_positions(stored.parts, stored.values, steps, is_wanted, stored.segment.stored.stretches.part_starts)


def _only_kept(found: _Occurrences) -> StoredList:
    values = wanted_values(found.stored.values, found.is_wanted)
    has_any = values > 1
    return found.stored._replace(parts=found.stored.parts.compress(has_any), values=values.compress(has_any))
