"""Indexing stored documents again. Merging, purging, repair, rotation and migration are all this one operation."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cluspr_es.documents import Document
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import ranges
from cluspr_es.segment.batch import DocumentBatch
from cluspr_es.segment.builder import MAX_WEIGHT, Builder
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.origins import Origin
from cluspr_es.topics.labels import settle
from cluspr_es.writing.session import Session


class ReadBack(NamedTuple):
    documents: list[Document]
    origins: list[Origin]
    vectors: list[np.ndarray] | None = None  # for each part, if they need not be computed again


def live_in(snapshot: Snapshot, group: range) -> np.ndarray:
    return np.concatenate([np.flatnonzero(snapshot.segments[at].alive) + snapshot.bases[at] for at in group])


def with_origins(source: Snapshot, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, list[Origin]]]:
    """The numbers in batches that are small enough to read together."""
    for base, segment in source:
        if len(own := numbers[(numbers >= base) & (numbers < base + segment.info.parts)]):
            names, origin_of = segment.stored.origins()
            for batch in source.batches(own):
                yield batch, [names[origin] for origin in origin_of[batch - base].tolist()]


def stored_vectors(source: Snapshot, numbers: np.ndarray) -> list[np.ndarray] | None:
    stored = source.vectors(ranges(numbers, source.extents(numbers)))
    found = [rows for rows in stored if rows is not None]
    return found if len(found) == len(stored) else None


def read_back(source: Snapshot, numbers: np.ndarray, vectors: bool = True) -> Iterator[ReadBack]:
    for batch, origins in with_origins(source, numbers):
        yield ReadBack(source.read(batch), origins, stored_vectors(source, batch) if vectors else None)


def rebuild(
    session: Session, batches: Iterable[ReadBack], topics: Snapshot, older: tuple[SegmentInfo, ...], by_topic: bool
) -> tuple[SegmentInfo, ...]:
    """New segments of these documents, to follow `older`. Each token stays in the topic that it has in `topics`."""
    made: tuple[SegmentInfo, ...] = ()
    builder = None
    for documents, origins, vectors in batches:
        builder = builder or session.builder()
        builder.add(DocumentBatch.prepare(documents, origins, session.uploader.keys), vectors)
        if builder.weight > MAX_WEIGHT * 1.2:
            made, builder = (*made, _seal(session, builder, topics, older + made, by_topic)), None
    return (*made, _seal(session, builder, topics, older + made, by_topic)) if builder else made


def _seal(
    session: Session, builder: Builder, source: Snapshot, older: tuple[SegmentInfo, ...], by_topic: bool
) -> SegmentInfo:
    draft = session.finish(builder, older)
    encoding = session.pool.submit(draft.encode)
    same_key = source.files.keys.header.key == session.uploader.keys.header.key
    topics = source.lookup_tokens(draft.tokens if same_key else source.tokens(draft.terms)).topics
    view = session.view_of((draft.info,))
    placement = settle(view, source.topics, view.segments[0].stored, draft.tokens, draft.matrix(), topics)
    novel = session.view_of(older).lookup_tokens(draft.tokens).topics < 0
    return session.invert(draft.info, draft.tokens, encoding.result(), placement, novel, len(source.topics), by_topic)
