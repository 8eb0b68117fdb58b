"""Which segments to merge, and when."""

import random
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cluspr_es.segment.allocator import return_free_memory
from cluspr_es.segment.builder import MAX_WEIGHT
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.writing.rebuilding import live_in, read_back, rebuild
from cluspr_es.writing.session import Session

_TINY = 20_000  # weight up to which a segment always takes in the next
_HEAVY = 500_000  # weight from which a long-running process would notice a merge in its memory
_RATIO = 2  # a segment takes in the later ones once they weigh half as much as it does


def _weight(info: SegmentInfo) -> int:
    return info.weight * info.live // info.documents


def _jitter() -> float:
    """A weight counts distinct words, so at a fixed limit a merge would show whether an injected word was new."""
    return random.SystemRandom().triangular(0.8, 1.2)


def _groups(segments: Sequence[SegmentInfo], eager: bool) -> Iterator[range]:
    """Runs of neighbours that belong together, last first, so that documents stay in order of arrival."""
    end = len(segments)
    while end:
        start, total = end - 1, _weight(segments[end - 1])
        while start and total + (next := _weight(segments[start - 1])) <= MAX_WEIGHT:
            if not eager and next > max(_TINY, _RATIO * total) * _jitter():
                break
            start, total = start - 1, total + next
        yield range(start, end)
        end = start


def merge_due(session: Session, *, purge: bool = False, compact: bool = False) -> None:
    """`purge` also rewrites whatever holds a deleted document; `compact` leaves as few segments as memory allows."""
    segments, vectors = session.contents.segments, session.contents.settings.vectors
    for group in _groups(segments, compact):
        info = segments[group.start]
        wasteful = info.deleted > (0 if purge or compact else info.documents // 2)
        misplaced = compact and not info.by_topic
        if len(group) > 1 or wasteful or misplaced or (vectors and not info.vectors):
            source, now = session.snapshot, session.contents.segments
            batches = read_back(source, live_in(source, group))
            rebuilt = rebuild(session, batches, source, now[: group.start], by_topic=compact)
            session.commit(replace(session.contents, segments=(*now[: group.start], *rebuilt, *now[group.stop :])))
            if sum(each.weight for each in rebuilt) > _HEAVY:
                return_free_memory()
            if purge:
                session.lease.collect(now=True)  # the next group may need the room
