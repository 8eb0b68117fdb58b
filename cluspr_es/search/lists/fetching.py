"""From the segments' stored lists to one list for each term."""

from collections.abc import Container, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.kernels.decoding import by_document
from cluspr_es.pages.arrays import distinct
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.postings import NONE, Postings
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
    return by_document(stored.parts, stored.values, stored.segment.kinds, stored.base)


def _blended(columns: Columns) -> Columns:
    """Several terms count as the commonest of them in each document, so that a rare spelling does not outrank it."""
    docs, counts, parts, headed = columns
    both = np.sort((docs.astype(np.int64) << 32) | counts, kind="stable")  # it merges the runs
    is_last = np.ones(len(both), bool)
    np.not_equal(both[1:] >> 32, both[:-1] >> 32, out=is_last[:-1])
    both = both.compress(is_last)
    return (both >> 32).astype(np.int32), both.astype(np.int32), distinct(np.sort(parts)), distinct(np.sort(headed))
