"""Merging segments by indexing their live documents again. Purging, repair and a change of key work the same way."""

from collections.abc import Iterator, Sequence

import numpy as np

from cluspr_es.clustering import spread
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import ranges
from cluspr_es.segment.batch import DocumentBatch
from cluspr_es.segment.builder import MAX_WEIGHT, Builder
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.writing.session import Session

_TINY = 20_000  # weight up to which a segment always takes in the next
_RATIO = 2  # a segment takes in the later ones once they weigh half as much as it does


def _weight(info: SegmentInfo) -> int:
    return info.weight * info.live // info.documents


def _groups(segments: Sequence[SegmentInfo], eager: bool) -> Iterator[range]:
    """Runs of neighbours that belong together, last first, so that documents stay in order of arrival."""
    end = len(segments)
    while end:
        start, total = end - 1, _weight(segments[end - 1])
        while start and total + (next := _weight(segments[start - 1])) <= MAX_WEIGHT:
            if not eager and next > max(_TINY, _RATIO * total):
                break
            start, total = start - 1, total + next
        yield range(start, end)
        end = start


def merge_due(session: Session, *, purge: bool = False, compact: bool = False) -> None:
    """`purge` also rewrites whatever holds a deleted document; `compact` leaves as few segments as memory allows."""
    segments, vectors = session.snapshot.manifest.segments, session.snapshot.settings.vectors
    for group in _groups(segments, compact):
        info = segments[group.start]
        wasteful = info.deleted > (0 if purge or compact else info.documents // 2)
        misplaced = compact and info.inverted and info.inverted.central
        if len(group) > 1 or wasteful or misplaced or (vectors and not info.vectors):
            source, now = session.snapshot, session.snapshot.manifest.segments
            rebuilt = rebuild(session, source, live_in(source, group), now[: group.start], by_topic=compact)
            session.commit(segments=(*now[: group.start], *rebuilt, *now[group.stop :]))


def live_in(snapshot: Snapshot, group: range) -> np.ndarray:
    return np.concatenate([np.flatnonzero(snapshot.segments[at].alive) + snapshot.bases[at] for at in group])


def rebuild(
    session: Session, source: Snapshot, numbers: np.ndarray, older: tuple[SegmentInfo, ...], by_topic: bool = False,
    topics_from: Snapshot | None = None,
) -> tuple[SegmentInfo, ...]:  # fmt: skip
    """New segments of these documents, to follow `older`. With `topics_from`, only the source's text is read."""
    made: tuple[SegmentInfo, ...] = ()
    builder = None
    for batch, origins in _with_origins(source, numbers):
        builder = builder or session.builder()
        stored = [None] if topics_from else source.vectors(ranges(batch, source.extents(batch)))
        vectors = [rows for rows in stored if rows is not None]
        prepared = DocumentBatch.prepare(source.read(batch), origins, session.uploader.keys)
        builder.add(prepared, vectors if len(vectors) == len(stored) else None)
        if builder.weight > MAX_WEIGHT * 1.2:
            made, builder = (*made, _seal(session, builder, topics_from or source, older + made, by_topic)), None
    return (*made, _seal(session, builder, topics_from or source, older + made, by_topic)) if builder else made


def _with_origins(source: Snapshot, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, list[tuple[str, str]]]]:
    for base, segment in source:
        if len(own := numbers[(numbers >= base) & (numbers < base + segment.info.parts)]):
            names, origin_of = segment.origins()
            for batch in source.batches(own):
                yield batch, [names[origin] for origin in origin_of[batch - base].tolist()]


def _seal(
    session: Session, builder: Builder, source: Snapshot, older: tuple[SegmentInfo, ...], by_topic: bool
) -> SegmentInfo:
    draft = session.finish(builder, older)
    encoding = session.pool.submit(draft.encode)
    same_key = source.files.keys is session.uploader.keys
    topics = source.lookup_tokens(draft.tokens if same_key else source.tokens(draft.terms)).topics
    labels = spread(draft.matrix(), topics, len(source.topics))
    novel = session.view(segments=older).lookup_tokens(draft.tokens).topics < 0
    return session.invert(draft.info, draft.tokens, encoding.result(), labels, novel, len(source.topics), by_topic)
