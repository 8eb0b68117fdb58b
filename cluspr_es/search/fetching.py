"""From the segments' stored lists to one list for each term."""

from collections.abc import Iterable, Sequence

import numpy as np

from cluspr_es.index.bundle import locate
from cluspr_es.index.codec import unpack
from cluspr_es.index.segment import Segment
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.search.postings import MAX_COUNT, NONE, Postings
from cluspr_es.search.sets import union


def fetch(snapshot: Snapshot, terms: Iterable[str]) -> dict[str, Postings]:
    """Lists that are not cached come in one request, from their own topics only."""
    cache, generation = snapshot.files.lists, snapshot.manifest.generation
    found = {term: cache.get((generation, term)) for term in terms}
    if missing := [term for term, postings in found.items() if postings is None]:
        for postings in _load(snapshot, missing):
            found[postings.term] = cache.put((generation, postings.term), postings, postings.size)
    return found  # type: ignore[return-value]


def _load(snapshot: Snapshot, terms: list[str]) -> list[Postings]:
    snapshot.prepare(tokens := snapshot.tokens(terms))
    spans, places = [], []
    for (base, segment), found in zip(snapshot, snapshot.entries(tokens), strict=True):
        for at, (topic, _, offset, size, packed) in zip(found[0].tolist(), found[1].tolist(), strict=True):
            spans.append(segment.list_span(topic, offset, size))
            places.append((at, base, segment, topic, packed))
    stored: list[list[tuple[Segment, int, bytes, bool]]] = [[] for _ in terms]
    topics: list[set[int]] = [set() for _ in terms]
    data = snapshot.files.read(spans, recurring=True)
    for (at, base, segment, topic, packed), each in zip(places, data, strict=True):
        stored[at].append((segment, base, each, packed))
        topics[at].add(topic)
    loaded = []
    for term, lists, used in zip(terms, stored, topics, strict=True):
        columns = list(zip(*[_live(*each) for each in lists], strict=True)) or [(NONE,)] * 4
        docs, counts, parts, headed = [np.concatenate(column) if len(column) > 1 else column[0] for column in columns]
        loaded.append(Postings(snapshot, term, docs, counts, parts, headed, frozenset(used)))
    return loaded


def _live(segment: Segment, base: int, data: bytes, packed: bool) -> tuple[np.ndarray, ...]:
    """From a stored list of parts: documents, counts, and `parts` and `headed` as in `Postings`."""
    docs, counts = unpack(data, packed)
    parts = headed = NONE
    if np.bitwise_or.reduce(counts) & 1:
        headed = docs.compress(counts & 1)
        headed = (headed[segment.alive.take(headed)] if segment.info.deleted else headed) + base
    counts = counts >> 1
    if segment.has_long_documents:
        long, owners = segment.long_parts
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


def _by_document(docs: np.ndarray, counts: np.ndarray, at: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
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


def blend(snapshot: Snapshot, name: str, lists: Sequence[Postings]) -> Postings:
    """Several terms scored as one, by the commonest in each document, so that a rare spelling does not outrank it."""
    docs = np.concatenate([NONE, *(postings.docs for postings in lists)])
    counts = np.concatenate([NONE, *(postings.cells for postings in lists)], dtype=np.int32) >> snapshot.block_bits
    if len(lists) > 1:
        ranked = np.sort(docs.astype(np.int64) << 32 | counts)
        docs = (ranked >> 32).astype(np.int32)
        last = np.diff(docs, append=-1) != 0
        docs, counts = docs[last], ranked[last].astype(np.int32)
    parts = union(snapshot, [postings.parts for postings in lists])
    headed = union(snapshot, [postings.headed for postings in lists])
    return Postings(snapshot, name, docs, counts, parts, headed, frozenset().union(*(each.topics for each in lists)))
