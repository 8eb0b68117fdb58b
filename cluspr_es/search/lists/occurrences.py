"""Where words stand, and which documents have them spelt just so."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.fetching import StoredList, as_one, stored_lists
from cluspr_es.search.lists.postings import Postings
from cluspr_es.text.analysis import ending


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


def positions(snapshot: Snapshot, forms: Forms, context: ReadContext) -> np.ndarray:
    """Rising, over the whole snapshot. Deleted documents' are among them."""

    def make() -> np.ndarray:
        firsts = dict(zip(snapshot.bases, snapshot.first_positions, strict=False))
        pieces = [_positions(each, firsts[each.stored.base]) for each in _occurrences(snapshot, forms, context)]
        if len(pieces) == 1:
            return pieces[0]
        joined = np.concatenate([snapshot.first_positions[:0], *pieces])
        return distinct(np.sort(joined)) if len(forms.texts) > 1 else joined

    return snapshot.derived(forms, make)


def spelt_so(snapshot: Snapshot, forms: Forms, context: ReadContext) -> Postings:
    """A list that counts only these spellings. It goes by its `label`."""

    def make() -> Postings:
        return as_one(snapshot, forms.label, [_only_kept(each) for each in _occurrences(snapshot, forms, context)])

    return snapshot.derived((forms, "list"), make)


def _occurrences(snapshot: Snapshot, forms: Forms, context: ReadContext) -> Iterator[_Occurrences]:
    """Segment by segment, for each term that has a wanted spelling there."""
    endings: dict[str, list[str]] = defaultdict(list)
    terms = snapshot.analyzer.stems(list(forms.texts)) if forms.as_written else forms.texts
    for term, text in zip(terms, forms.texts, strict=True):
        endings[term].append(ending(term, text))
    by_segment: dict[int, dict[int, tuple[str, StoredList]]] = defaultdict(dict)
    for term, lists in stored_lists(snapshot, list(endings), context, complete=True).items():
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


def _positions(found: _Occurrences, first: np.integer) -> np.ndarray:
    """One running sum over all steps, less what it had reached when each part began."""
    stored, counts, steps, kept = found
    running = np.add.accumulate(steps, out=steps)  # if it overflows, the differences are still right
    shifts = stored.segment.stored.stretches.part_starts.take(stored.parts)
    shifts[1:] -= running.take(counts[:-1].cumsum() - 1)
    running += shifts.repeat(counts)
    running = running if kept is None else running.compress(kept)
    return running + first if first or first.itemsize > 4 else running


def _only_kept(found: _Occurrences) -> StoredList:
    stored, counts, _, kept = found
    if kept is None:
        return stored
    counts = np.diff(kept.cumsum(dtype=np.int32).take(counts.cumsum() - 1), prepend=np.int32(0))
    values = (counts << 1) | (stored.values & 1)
    return stored._replace(parts=stored.parts.compress(counts), values=values.compress(counts))
