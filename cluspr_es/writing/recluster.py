"""Clustering anew: every segment's postings move to their new topics in one commit. Text stays where it is."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from cluspr_es.clustering import spread
from cluspr_es.errors import UsageError
from cluspr_es.index.builder import Draft
from cluspr_es.index.codec import Lists
from cluspr_es.index.manifest import Clustering
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.topics.forming import Labels, check_choices, form_topics
from cluspr_es.topics.keyless import check_proposal
from cluspr_es.writing.session import Session


def recluster(
    session: Session, view: Snapshot, reason: str, draft: Draft | None = None, proposed: Labels | None = None
) -> None:
    """Commit `view` with new topics. A draft is its last segment, which has no postings yet."""
    encoding = session.pool.submit(Lists.encode, draft.matrix) if draft else None
    settled = session.pool.submit(session.lease.store.settle)  # the server can do this while we cluster
    formed, topics = form_topics(view, proposed)
    settled.result()
    if encoding and draft and len(view.segments) > 1:  # one matrix at a time: this one is decoded again in its turn
        encoding.result()
        draft.matrix = draft.matrix[:0]
    placed = Labels(formed.tokens[:0], formed.topics[:0])
    segments = []
    with ThreadPoolExecutor(1) as pool:
        indices = pool.submit(session.create_indices, len(topics))
        for segment in view.segments:
            if draft and encoding and not segment.info.inverted:
                tokens, lists = draft.tokens, encoding.result()
                matrix = draft.matrix if draft.matrix.shape[0] else lists.decode(segment.info.parts)
            else:
                rows, lists = segment.all_lists()
                tokens, matrix = np.ascontiguousarray(rows["key"]), lists.decode(segment.info.parts)
            labels = placed.find(tokens)
            novel = labels < 0
            labels[novel] = formed.find(tokens[novel])
            labels = spread(matrix, labels, len(topics))
            del matrix
            placed = placed.plus(tokens[novel], labels[novel])
            indices.result()
            segments.append(session.invert(segment.info, tokens, lists, labels, novel, len(topics), by_topic=True))
    decision = f"Clustered into {len(topics)} topic{'s' * (len(topics) > 1)}: {reason}."
    clustering = Clustering(topics, len(placed.tokens), view.documents, decision=decision)
    session.commit(
        segments=tuple(segments), clustering=clustering, settings=view.settings, sources=view.manifest.sources
    )


def on_request(session: Session, method: str | None, max_topics: int | None, adopt: bool) -> None:
    check_choices(method, max_topics)
    old = session.snapshot.settings
    view = session.view(settings=replace(old, method=method or old.method, max_topics=max_topics or old.max_topics))
    if not view.documents:
        raise UsageError("The collection is empty, so there is nothing to cluster.")
    if adopt and old.statistics != "open":
        raise UsageError("Only a collection created with --statistics open can adopt a proposal.")
    proposed = check_proposal(view) if adopt else None
    recluster(session, view, "a keyless proposal was adopted" if adopt else "it was asked for", proposed=proposed)
