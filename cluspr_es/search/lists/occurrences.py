"""Where words stand, and which documents have them spelt just so.

Positions are held as Roaring bitmaps. They take two bytes each, and intersect several times faster than arrays do.
"""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pyroaring import FrozenBitMap

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.fetching import StoredList, as_one, stored_lists
from cluspr_es.search.lists.postings import Postings
from cluspr_es.text.analysis import ending

_CONTAINER = 48  # bytes that a bitmap takes for each 65,536 positions in which it has any


class Forms(NamedTuple):
    """What may stand at one place: any of some folded words as written, or any word that has one of some terms."""

    texts: tuple[str, ...]
    as_written: bool
    label: str = ""  # of a pattern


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
        for each in _occurrences(snapshot, forms, context, missing):
            pieces[each.stored.base].append(_positions(each))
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
        return as_one(
            snapshot, forms.label, [_only_kept(each) for each in _occurrences(snapshot, forms, context, snapshot.bases)]
        )

    return snapshot.derived((forms, "list"), make)


def _occurrences(
    snapshot: Snapshot, forms: Forms, context: ReadContext, bases: Container[int]
) -> Iterator[_Occurrences]:
    """In each of these segments, for each term that has a wanted spelling there."""
    endings: dict[str, list[str]] = defaultdict(list)
    terms = snapshot.analyzer.stems(list(forms.texts)) if forms.as_written else forms.texts
    for term, text in zip(terms, forms.texts, strict=True):
        endings[term].append(ending(term, text))
    by_segment: dict[int, dict[int, tuple[str, StoredList]]] = defaultdict(dict)
    for term, lists in stored_lists(snapshot, list(endings), context, complete=bases).items():
        for stored in lists:
            by_segment[stored.base][stored.first] = term, stored
    for base, segment in snapshot:
        if found := [pair for _, pair in sorted(by_segment[base].items())]:
            reader, counts = segment.stored.positions, [(stored.values >> 1).astype(np.intp) for _, stored in found]
            runs = [(stored.first, int(each.sum())) for (_, stored), each in zip(found, counts, strict=True)]
            for (term, stored), each, (steps, spelt) in zip(found, counts, reader.read(runs, context), strict=True):
                context.check()
                kept = (
                    _are_among(spelt, [reader.endings.get(e, -1) for e in endings[term]]) if forms.as_written else None
                )
                if kept is None or kept.any():
                    yield _Occurrences(stored, each, steps, None if kept is None or kept.all() else kept)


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
