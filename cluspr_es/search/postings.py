"""A term's live postings across all segments, with its BM25 score in each document."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.index.bundle import locate
from cluspr_es.index.codec import unpack
from cluspr_es.index.segment import Segment
from cluspr_es.index.snapshot import Snapshot

K1, B = 1.2, 0.75
BLOCK_BITS = 4  # sixteen neighbouring documents make a block
_STEPS = 254
NONE = np.empty(0, np.int32)


class Postings(NamedTuple):
    term: str
    docs: np.ndarray  # rising
    scores: np.ndarray  # float32
    idf: float
    parts: np.ndarray  # of long documents, those that have the term
    headed: np.ndarray  # the documents whose title or fields have the term
    topics: frozenset[int]
    blocks: np.ndarray | None  # those that have the term; None where `peaks` covers them all
    peaks: np.ndarray  # the best score in each; over all blocks, rounded up to a byte's steps of `idf`

    def raise_bounds(self, bounds: np.ndarray, weight: float) -> None:
        if self.blocks is None:
            bounds += self.peaks * np.float32(weight * self.idf / _STEPS)
        else:
            np.add.at(bounds, self.blocks, self.peaks * np.float32(weight))

    @property
    def size(self) -> int:
        arrays = self.docs, self.scores, self.parts, self.headed, self.blocks, self.peaks
        return sum([array.nbytes for array in arrays if array is not None]) + 800

    def within(self, field: str | None) -> np.ndarray:
        """The documents that may have the term in this field."""
        return self.docs if field in (None, "text") else self.headed


def _peaks(
    snapshot: Snapshot, docs: np.ndarray, scores: np.ndarray, weight: float
) -> tuple[np.ndarray | None, np.ndarray]:
    blocks, count = docs >> BLOCK_BITS, (snapshot.size >> BLOCK_BITS) + 1
    if len(docs) * 5 > count:
        peaks = np.zeros(count, np.float32)
        np.maximum.at(peaks, blocks, scores)
        return None, np.ceil(peaks * np.float32(_STEPS / weight)).astype(np.uint8)
    first = np.ones(len(docs), bool)
    np.not_equal(blocks[1:], blocks[:-1], out=first[1:])
    starts = first.nonzero()[0]
    return blocks.take(starts), np.maximum.reduceat(scores, starts)


def idf(documents: int, df: int) -> float:
    return math.log(1 + (documents - df + 0.5) / (df + 0.5))


def fetch(snapshot: Snapshot, terms: Iterable[str]) -> dict[str, Postings]:
    """Lists that are not cached come in one request, from their own topics only."""
    cache, generation = snapshot.files.lists, snapshot.manifest.generation
    found = {term: cache.get((generation, term)) for term in terms}
    if missing := [term for term, postings in found.items() if postings is None]:
        for postings in _load(snapshot, missing):
            found[postings.term] = cache.put((generation, postings.term), postings, postings.size)
    return found  # type: ignore[return-value]


def _load(snapshot: Snapshot, terms: list[str]) -> list[Postings]:
    mean, tokens = snapshot.mean_length, snapshot.tokens(terms)
    spans, places = [], []
    for base, segment in snapshot:
        found, rows = segment.lexicon.find(tokens)
        for at, (_, topic, _, offset, size, packed) in zip(found.tolist(), rows.tolist(), strict=True):
            spans.append(segment.list_span(topic, offset, size))
            places.append((at, base, segment, topic, packed))
    pieces: list[list[tuple[np.ndarray, ...]]] = [[] for _ in terms]
    topics: list[set[int]] = [set() for _ in terms]
    for (at, base, segment, topic, packed), data in zip(
        places, snapshot.files.read(spans, recurring=True), strict=True
    ):
        pieces[at].append(_live(segment, base, *unpack(data, packed)))
        topics[at].add(topic)
    return [_scored(snapshot, mean, *each) for each in zip(terms, pieces, topics, strict=True)]


def _live(segment: Segment, base: int, docs: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """From a stored list of parts: documents, counts, lengths, and `parts` and `headed` as in `Postings`."""
    parts = headed = NONE
    if np.bitwise_or.reduce(counts) & 1:
        headed = docs.compress(counts & 1)
    counts >>= 1
    if segment.has_long_documents:
        long = segment.long_parts
        at = locate(docs, long)[1] if len(long) < len(docs) else locate(long, docs)[0]
        if len(at):
            parts = docs[at] + base
            docs, counts = _by_document(segment, docs, counts, at)
    if segment.info.deleted:
        keep = segment.alive.take(docs)
        docs, counts, headed = docs[keep], counts[keep], headed[segment.alive.take(headed)]
    return docs + base if base else docs, counts, segment.lengths.take(docs), parts, headed + base


def _by_document(segment: Segment, docs: np.ndarray, counts: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sum the parts at these positions into their documents, at little cost where few documents are long."""
    docs[at] = owners = segment.owners[docs[at]]
    repeats = at[1:][owners[1:] == owners[:-1]]
    if not len(repeats):
        return docs, counts
    first = np.ones(len(docs), bool)
    first[repeats] = False
    totals = counts[first]
    np.add.at(totals, repeats - np.arange(1, len(repeats) + 1), counts[repeats])
    return docs[first], totals


def _scored(
    snapshot: Snapshot, mean: float, term: str, pieces: list[tuple[np.ndarray, ...]], topics: set[int]
) -> Postings:
    columns = list(zip(*pieces, strict=True)) or [(NONE,)] * 5
    docs, counts, lengths, parts, headed = (
        np.concatenate(column) if len(column) > 1 else column[0] for column in columns
    )
    weight = idf(snapshot.documents, len(docs))
    frequency, scores = counts.astype(np.float32), lengths.astype(np.float32)
    scores *= np.float32(K1 * B / mean)
    scores += np.float32(K1 * (1 - B))
    scores += frequency
    np.divide(frequency, scores, out=scores)
    scores *= np.float32(weight)
    return Postings(
        term, docs, scores, weight, parts, headed, frozenset(topics), *_peaks(snapshot, docs, scores, weight)
    )


def blend(snapshot: Snapshot, name: str, lists: Sequence[Postings]) -> Postings:
    """Several terms scored as one, so that a rare spelling does not outrank the usual one."""
    docs = np.concatenate([NONE, *(postings.docs for postings in lists)])
    shares = np.concatenate([np.empty(0, np.float32), *(p.scores / np.float32(p.idf) for p in lists)])
    best = np.zeros(snapshot.size, np.float32)
    np.maximum.at(best, docs, shares)
    docs = np.flatnonzero(best > 0).astype(np.int32)
    weight = idf(snapshot.documents, len(docs))
    scores = best[docs] * np.float32(weight)
    parts = union(snapshot, [postings.parts for postings in lists])
    headed = union(snapshot, [postings.headed for postings in lists])
    topics = frozenset().union(*(postings.topics for postings in lists))
    return Postings(name, docs, scores, weight, parts, headed, topics, *_peaks(snapshot, docs, scores, weight))


def union(snapshot: Snapshot, sets: Sequence[np.ndarray], minimum: int = 1) -> np.ndarray:
    """The numbers in at least `minimum` of these sorted sets."""
    sets = [numbers for numbers in sets if len(numbers)]
    if len(sets) <= minimum == 1:
        return sets[0] if sets else NONE
    counts = np.zeros(snapshot.size, bool if minimum == 1 else np.int32)
    for numbers in sets:
        counts[numbers] = True if minimum == 1 else counts[numbers] + 1
    return np.flatnonzero(counts if minimum == 1 else counts >= minimum).astype(np.int32)


def contains(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of `wanted`, whether the sorted set `known` has it."""
    if not len(known):
        return np.zeros(len(wanted), bool)
    if len(wanted) * 16 > len(known) > 4096:
        return np.isin(wanted, known, kind="table")
    return known.take(known.searchsorted(wanted.astype(known.dtype, copy=False)), mode="clip") == wanted


def intersection(sets: Sequence[np.ndarray]) -> np.ndarray:
    common, *others = sorted(sets, key=len)
    for other in others:
        common = common[contains(other, common)]
    return common
