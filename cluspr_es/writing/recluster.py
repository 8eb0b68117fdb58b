"""Clustering anew: every segment's postings move to their new topics in one commit. Text stays where it is."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csc_array, csr_array

from cluspr_es.commit.manifest import Clustering
from cluspr_es.errors import UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import locate, ranges
from cluspr_es.segment.allocator import return_free_memory
from cluspr_es.segment.builder import Draft
from cluspr_es.segment.postings import Lists
from cluspr_es.segment.reader import Segment
from cluspr_es.topics.forming import check_choices, form_topics
from cluspr_es.topics.keyless import check_proposal
from cluspr_es.topics.labels import Labels, settle
from cluspr_es.writing.session import Session

_LARGE = 10 << 20  # bytes of postings


class Unwritten(NamedTuple):
    """The postings of a view's last segment, which has none in the store yet."""

    tokens: np.ndarray
    lists: Future[Lists]
    matrix: Callable[[], csc_array] | None  # beside other segments it is decoded in its turn, to hold one at a time

    @classmethod
    def of(cls, draft: Draft, session: Session, alone: bool) -> Unwritten:
        return cls(draft.tokens, session.pool.submit(draft.encode), draft.matrix if alone else None)


def recluster(
    session: Session, view: Snapshot, reason: str, unwritten: Unwritten | None = None, proposed: Labels | None = None
) -> None:
    """Commit `view` with new topics."""
    formed, topics = form_topics(view, partial(_occurrences, view, unwritten), proposed)
    indices = session.pool.submit(session.create_indices, len(topics))
    ready = unwritten.matrix() if unwritten and unwritten.matrix else None

    def load(segment: Segment) -> tuple[np.ndarray, Lists]:
        if unwritten and not segment.info.inverted:
            return unwritten.tokens, unwritten.lists.result()
        rows, lists = segment.lexicon.all_lists()
        return np.ascontiguousarray(rows["key"]), lists

    placed, segments = Labels(formed.tokens[:0], formed.topics[:0]), []
    coming = session.pool.submit(load, view.segments[0])
    for at, segment in enumerate(view.segments, 1):
        tokens, lists = coming.result()
        if ready is None and len(lists.data) > _LARGE:
            return_free_memory()
        if at < len(view.segments):
            coming = session.pool.submit(load, view.segments[at])
        labels = placed.find(tokens)
        novel = labels < 0
        labels[novel] = formed.find(tokens[novel])
        matrix = lists.decode(segment.info.parts) if ready is None else ready
        placement = settle(view, topics, segment.stored, tokens, matrix, labels)
        placed = placed.plus(tokens[novel], placement.labels[novel])
        del matrix
        indices.result()
        segments.append(session.invert(segment.info, tokens, lists, placement, novel, len(topics), by_topic=True))
    decision = f"Clustered into {len(topics)} topic{'s' * (len(topics) > 1)}: {reason}."
    clustering = Clustering(topics, len(placed.tokens), view.documents, decision=decision)
    session.commit(replace(view.manifest.contents, segments=tuple(segments), clustering=clustering))


def _occurrences(view: Snapshot, unwritten: Unwritten | None, tokens: np.ndarray, numbers: np.ndarray) -> csc_array:
    """These whole documents × these tokens, from the postings: a one where a document has a token."""
    found, extents = csr_array((len(numbers), len(tokens)), dtype=np.float32), view.extents(numbers)
    for segment, at, local in view.by_segment(numbers):
        if unwritten and not segment.info.inverted:
            order = unwritten.tokens.argsort()
            columns, places = locate(unwritten.tokens[order], tokens)
            lists = unwritten.lists.result().only(order[places])
        else:
            columns, lists = segment.lexicon.lists_of(tokens)
        row_of = np.full(segment.info.parts, -1, np.int32)
        row_of[ranges(local, extents[at])] = at.repeat(extents[at])
        matrix = lists.decode(segment.info.parts)
        kept = np.flatnonzero((rows := row_of.take(matrix.indices)) >= 0)
        cells = rows[kept], columns[matrix.indptr.searchsorted(kept, "right") - 1]
        found += csr_array((np.ones(len(kept), np.float32), cells), found.shape)
    return found.sign().tocsc()


def on_request(session: Session, method: str | None, max_topics: int | None, adopt: bool) -> None:
    check_choices(method, max_topics)
    old = session.snapshot.settings
    settings = replace(old, method=method or old.method, max_topics=max_topics or old.max_topics)
    view = session.view(replace(session.contents, settings=settings))
    if not view.documents:
        raise UsageError("The collection is empty, so there is nothing to cluster.")
    if adopt and not old.open_statistics:
        raise UsageError("Only a collection created with --statistics open can adopt a proposal.")
    proposed = check_proposal(view) if adopt else None
    recluster(session, view, "a keyless proposal was adopted" if adopt else "it was asked for", proposed=proposed)
