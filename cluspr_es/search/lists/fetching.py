"""From the segments' stored lists to one list for each term."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct, locate
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.postings import MAX_COUNT, NONE, Postings
from cluspr_es.segment.postings import unpack
from cluspr_es.segment.reader import Segment

Columns = tuple[np.ndarray, ...]  # documents, counts, and `parts` and `headed` as in `Postings`


def fetch(snapshot: Snapshot, wanted: Mapping[str, tuple[str, ...]], context: ReadContext) -> dict[str, Postings]:
    """A list for each name: a term's own, or several terms' as one. Those not cached come in one request."""
    cache, generation = snapshot.files.lists, snapshot.manifest.generation
    found = {name: cache.get((generation, name, terms)) for name, terms in wanted.items()}
    if missing := [name for name, postings in found.items() if postings is None]:
        stored = _stored(snapshot, list({term for name in missing for term in wanted[name]}), context)
        for name in missing:
            context.check()
            lists = [each for term in wanted[name] for each in stored[term]]
            columns = _joined([_live(each) for each in lists])
            docs, counts, parts, headed = _blended(snapshot, columns) if len(wanted[name]) > 1 else columns
            postings = Postings(snapshot, name, docs, counts, parts, headed, frozenset([each.topic for each in lists]))
            found[name] = cache.put((generation, name, wanted[name]), postings, postings.size)
    return found  # type: ignore[return-value]


class _Stored(NamedTuple):
    segment: Segment
    base: int
    topic: int
    packed: bool
    data: bytes


def _stored(snapshot: Snapshot, terms: list[str], context: ReadContext) -> dict[str, list[_Stored]]:
    """Each term's lists, oldest first. Only their own topics are read."""
    snapshot.prepare(tokens := snapshot.tokens(terms), context)
    spans, places = [], []
    for (base, segment), found in zip(snapshot, snapshot.entries(tokens), strict=True):
        for at, (topic, _, offset, size, packed) in zip(found[0].tolist(), found[1].tolist(), strict=True):
            spans.append(segment.list_span(topic, offset, size))
            places.append((terms[at], (segment, base, topic, packed)))
    stored: dict[str, list[_Stored]] = {term: [] for term in terms}
    for (term, place), data in zip(places, snapshot.files.read(spans, context), strict=True):
        stored[term].append(_Stored(*place, data))
    return stored


def _joined(pieces: list[Columns]) -> Columns:
    if len(pieces) < 2:
        return pieces[0] if pieces else (NONE,) * 4
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _live(stored: _Stored) -> Columns:
    segment, base = stored.segment, stored.base
    docs, counts = unpack(stored.data, stored.packed)
    parts = headed = NONE
    if np.bitwise_or.reduce(counts) & 1:
        headed = docs.compress(counts & 1)
        headed = (headed[segment.alive.take(headed)] if segment.info.deleted else headed) + base
    counts = counts >> 1
    if segment.stored.has_long_documents:
        long, owners = segment.stored.long_parts
        at, which = locate(docs, long)[::-1] if len(long) < len(docs) else locate(long, docs)
        if len(at):
            parts = docs.take(at) + base
            docs, counts = _by_document(docs, counts, at, owners.take(which))
    if segment.info.deleted:
        keep = segment.alive.take(docs)
        docs, counts = docs[keep], counts[keep]
    if base:
        docs += base
    return docs, counts, parts, headed


def _by_document(docs: np.ndarray, counts: np.ndarray, at: np.ndarray, owners: np.ndarray) -> Columns:
    """Sum the parts at these positions into their documents, at little cost where few documents are long."""
    docs[at] = owners
    repeats = at[1:][owners[1:] == owners[:-1]]
    if not len(repeats):
        return docs, counts
    first = np.ones(len(docs), bool)
    first[repeats] = False
    totals = counts[first].astype(np.int32)
    np.add.at(totals, repeats - np.arange(1, len(repeats) + 1), counts.take(repeats).astype(np.int32))
    return docs[first], totals.clip(max=MAX_COUNT)


def _blended(snapshot: Snapshot, columns: Columns) -> Columns:
    """Several terms count as the commonest of them in each document, so that a rare spelling does not outrank it."""
    docs, counts, parts, headed = columns
    most = np.zeros(snapshot.size, counts.dtype)
    np.maximum.at(most, docs, counts)
    docs = (most > 0).nonzero()[0]
    return docs.astype(np.int32), most.take(docs), distinct(np.sort(parts)), distinct(np.sort(headed))
