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
    counts: np.ndarray  # of each posting
    steps: np.ndarray
    kept: np.ndarray | None  # those that are spelt as wanted; None for all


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
    reader, counts = segment.stored.positions, [(each.stored.values >> 1).astype(np.intp) for each in terms]
    runs = [(each.stored.first, int(own.sum())) for each, own in zip(terms, counts, strict=True)]
    for (_, stored, endings), own, (steps, spelt) in zip(terms, counts, reader.read(runs, context), strict=True):
        context.check()
        kept = None if endings is None else _are_among(spelt, [reader.endings.get(each, -1) for each in endings])
        if kept is None or kept.any():
            yield _Occurrences(stored, own, steps, None if kept is None or kept.all() else kept)


def _are_among(numbers: np.ndarray, wanted: list[int]) -> np.ndarray:
    found = numbers == wanted[0]
    for number in wanted[1:]:
        found |= numbers == number
    return found


def _positions(found: _Occurrences) -> np.ndarray:
    """A running sum of the steps, once each part's first step also leaps from the last position in the part before."""
    stored, counts, steps, kept = found
    starts, lasts = stored.segment.stored.stretches.part_starts.take(stored.parts), counts[:-1].cumsum() - 1
    walked = np.add.accumulate(steps, dtype=np.int32).take(lasts)  # if it overflows, the differences are still right
    leaps = starts[1:] - starts[:-1] - walked
    leaps[1:] += walked[:-1]
    steps[0] += starts[0]
    steps[lasts + 1] += leaps
    positions = np.add.accumulate(steps, dtype=np.int32, out=steps)
    return positions if kept is None else positions.compress(kept)


def _only_kept(found: _Occurrences) -> StoredList:
    stored, counts, _, kept = found
    if kept is None:
        return stored
    counts = np.diff(kept.cumsum(dtype=np.int32).take(counts.cumsum() - 1), prepend=np.int32(0))
    values = (counts << 1) | (stored.values & 1)
    return stored._replace(parts=stored.parts.compress(counts), values=values.compress(counts))
