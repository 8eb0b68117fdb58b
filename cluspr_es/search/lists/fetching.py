"""From the segments' stored lists to one list for each term."""

from collections.abc import Container, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct, locate
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.postings import MAX_COUNT, NONE, Postings
from cluspr_es.segment.postings import unpack
from cluspr_es.segment.reader import Segment

Columns = tuple[np.ndarray, ...]  # documents, counts, and `parts` and `headed` as in `Postings`


class StoredList(NamedTuple):
    """A term's list in one segment, deleted documents and all."""

    segment: Segment
    base: int
    topic: int
    first: int  # where its positions start
    parts: np.ndarray
    values: np.ndarray


def fetch(snapshot: Snapshot, wanted: Mapping[str, tuple[str, ...]], context: ReadContext) -> dict[str, Postings]:
    """A list for each name: a term's own, or several terms' as one. Those not cached come in one request."""
    cache, generation = snapshot.files.lists, snapshot.manifest.generation
    found = {name: cache.get((generation, name, terms)) for name, terms in wanted.items()}
    if missing := [name for name, postings in found.items() if postings is None]:
        stored = stored_lists(snapshot, list({term for name in missing for term in wanted[name]}), context)
        for name in missing:
            context.check()
            postings = as_one(snapshot, name, [each for term in wanted[name] for each in stored[term]])
            found[name] = cache.put((generation, name, wanted[name]), postings, postings.nbytes)
    return found  # type: ignore[return-value]


def stored_lists(
    snapshot: Snapshot, terms: list[str], context: ReadContext, complete: Container[int] | None = None
) -> dict[str, list[StoredList]]:
    """Each term's lists, oldest first. Only their own topics are read.

    With `complete`, they are the lists that positions follow, of the segments with those bases.
    """
    snapshot.prepare(tokens := snapshot.tokens(terms), context)
    spans, places = [], []
    for base, segment in snapshot:
        if complete is not None and base not in complete:
            continue
        lexicon = segment.lexicon if complete is None else segment.complete_lexicon
        found, rows = lexicon.find(tokens)
        for at, (topic, _, offset, size, packed, first) in zip(found.tolist(), rows.tolist(), strict=True):
            spans.append(lexicon.list_span(topic, offset, size))
            places.append((terms[at], packed, (segment, base, topic if lexicon is segment.lexicon else -1, first)))
    stored: dict[str, list[StoredList]] = {term: [] for term in terms}
    for (term, packed, place), data in zip(places, snapshot.files.read(spans, context), strict=True):
        stored[term].append(StoredList(*place, *unpack(data, packed)))
    return stored


def as_one(snapshot: Snapshot, name: str, lists: list[StoredList]) -> Postings:
    columns = _joined([_live(each) for each in lists])
    in_order = all(earlier.base < later.base for earlier, later in pairwise(lists))
    docs, counts, parts, headed = columns if in_order else _blended(columns)
    return Postings(snapshot, name, docs, counts, parts, headed, frozenset([each.topic for each in lists]) - {-1})


def _joined(pieces: list[Columns]) -> Columns:
    if len(pieces) < 2:
        return pieces[0] if pieces else (NONE,) * 4
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _live(stored: StoredList) -> Columns:
    segment, base, _, _, docs, counts = stored
    parts = headed = NONE
    if np.bitwise_or.reduce(counts) & 1:
        headed = docs.compress(counts & 1)
        headed = (headed[segment.alive.take(headed)] if segment.info.deleted else headed) + base
    counts = counts >> 1 if counts.itemsize == 1 else (counts >> 1).clip(max=MAX_COUNT)
    if segment.stored.has_long_documents:
        long, owners = segment.stored.long_parts
        at, which = locate(docs, long)[::-1] if len(long) < len(docs) else locate(long, docs)
        if len(at):
            parts = docs.take(at) + base
            docs, counts = _by_document(docs, counts, at, owners.take(which))
    if segment.info.deleted:
        keep = segment.alive.take(docs)
        docs, counts = docs[keep], counts[keep]
    return docs + base if base else docs, counts, parts, headed


def _by_document(docs: np.ndarray, counts: np.ndarray, at: np.ndarray, owners: np.ndarray) -> Columns:
    """Sum the parts at these positions into their documents, at little cost where few documents are long."""
    docs = docs.copy()
    docs[at] = owners
    repeats = at[1:][owners[1:] == owners[:-1]]
    if not len(repeats):
        return docs, counts
    first = np.ones(len(docs), bool)
    first[repeats] = False
    totals = counts[first].astype(np.int32)
    np.add.at(totals, repeats - np.arange(1, len(repeats) + 1), counts.take(repeats).astype(np.int32))
    return docs[first], totals.clip(max=MAX_COUNT)


def _blended(columns: Columns) -> Columns:
    """Several terms count as the commonest of them in each document, so that a rare spelling does not outrank it."""
    docs, counts, parts, headed = columns
    both = np.sort((docs.astype(np.int64) << 32) | counts)
    is_last = np.ones(len(both), bool)
    np.not_equal(both[1:] >> 32, both[:-1] >> 32, out=is_last[:-1])
    both = both.compress(is_last)
    return (both >> 32).astype(np.int32), both.astype(np.int32), distinct(np.sort(parts)), distinct(np.sort(headed))
