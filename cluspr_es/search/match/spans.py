"""Runs of positions, and which stretch and document each is in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import ranges
from cluspr_es.segment.reader import Segment


class Spans(NamedTuple):
    """In order of their starts. An end is the last word's own position, so single words need only one array."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, words: int = 1) -> Spans:
        return cls(starts, starts + (words - 1) if words > 1 else starts)

    def where(self, chosen: np.ndarray) -> Spans:
        starts = self.starts.compress(chosen)
        return Spans(starts, starts if self.ends is self.starts else self.ends.compress(chosen))


class Located(NamedTuple):
    """Spans that keep to one stretch of a live document. That stretch runs from its floor up to its ceiling."""

    starts: np.ndarray
    ends: np.ndarray
    floors: np.ndarray
    ceilings: np.ndarray
    docs: np.ndarray

    def where(self, chosen: np.ndarray) -> Located:
        return self if chosen.all() else Located(*(column.compress(chosen) for column in self))


def merged(several: Sequence[Spans]) -> Spans:
    if len(several) == 1:
        return several[0]
    starts, ends = map(np.concatenate, zip(*several, strict=True))
    if all(spans.ends is spans.starts for spans in several):
        starts.sort()
        return Spans.of(starts)
    order = starts.argsort(kind="stable")
    return Spans(starts.take(order), ends.take(order))


def _by_segment(snapshot: Snapshot, positions: np.ndarray) -> Iterator[tuple[int, Segment, np.integer, slice]]:
    """Each segment that has some of these rising positions: its base, its first position, and which they are."""
    cuts = positions.searchsorted(snapshot.first_positions).tolist()
    for at, (base, segment) in enumerate(snapshot):
        if cuts[at + 1] > cuts[at]:
            yield base, segment, snapshot.first_positions[at], slice(cuts[at], cuts[at + 1])


def locate(snapshot: Snapshot, spans: Spans, field: str | None) -> Located:
    """Those of the spans that are in this field, or with None in any."""
    pieces = []
    for base, segment, first, own in _by_segment(snapshot, spans.starts):
        stretches, starts, ends = segment.stored.stretches, spans.starts[own], spans.ends[own]
        at = stretches.holding((starts - first).astype(np.int32, copy=False))
        docs, ceilings = stretches.documents.take(at), stretches.bounds[1:].take(at) + first
        kept = ends < ceilings
        if segment.info.deleted:
            kept &= segment.alive.take(docs)
        if field:
            kept &= stretches.in_field(at, field)
        pieces.append(Located(starts, ends, stretches.bounds.take(at) + first, ceilings, docs + base).where(kept))
    if not pieces:
        none = spans.starts[:0]
        return Located(none, none, none, none, np.empty(0, np.int32))
    return pieces[0] if len(pieces) == 1 else Located(*map(np.concatenate, zip(*pieces, strict=True)))


def text_bounds(snapshot: Snapshot, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions where each document starts, where its text starts, and where it ends."""
    bounds = np.empty((3, len(docs)), snapshot.first_positions.dtype)
    for segment, at, local in snapshot.by_segment(docs):
        bounds[:, at] = segment.stored.stretches.of_documents(local.astype(np.int32))
        bounds[:, at] += snapshot.first_positions[snapshot.segments.index(segment)]
    return bounds[0], bounds[1], bounds[2]


def between(positions: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The positions from each low up to its high. The pairs rise, and do not overlap."""
    firsts = positions.searchsorted(lows)
    return positions.take(ranges(firsts, positions.searchsorted(highs) - firsts))


def parts_at(snapshot: Snapshot, positions: np.ndarray) -> np.ndarray:
    """The part that each of these rising positions is in."""
    parts = np.empty(len(positions), np.int32)
    for base, segment, first, own in _by_segment(snapshot, positions):
        local = (positions[own] - first).astype(np.int32)
        parts[own] = segment.stored.stretches.part_starts.searchsorted(local, "right") - 1 + base
    return parts


def first_spots(snapshot: Snapshot, docs: np.ndarray, spots: Sequence[np.ndarray]) -> dict[int, tuple[int, int]]:
    """For the documents that have a spot in their text: the part that the first is in, and which word of it."""
    if not len(docs) or not (spots := [each for each in spots if len(each)]):
        return {}
    _, lows, highs = text_bounds(snapshot, docs)
    chosen = highs
    for starts in reversed(spots):  # the query's first phrase has the last word
        next_starts = starts.take(starts.searchsorted(lows), mode="clip")
        chosen = np.where((next_starts >= lows) & (next_starts < highs), next_starts, chosen)
    has = (chosen < highs).nonzero()[0]
    has = has.take(chosen.take(has).argsort())
    docs, lows, chosen, found = docs.take(has), lows.take(has), chosen.take(has), dict[int, tuple[int, int]]()
    for base, segment, first, own in _by_segment(snapshot, chosen):
        part_starts = segment.stored.stretches.part_starts
        parts = part_starts.searchsorted((chosen[own] - first).astype(np.int32), "right") - 1
        words = chosen[own] - np.maximum(part_starts.take(parts) + first, lows[own])
        found.update(zip(docs[own].tolist(), zip((parts + base).tolist(), words.tolist(), strict=True), strict=True))
    return found
