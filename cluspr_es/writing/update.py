"""Adding, replacing and deleting documents."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.manifest import Clustering
from cluspr_es.documents import Document, Skipped
from cluspr_es.errors import UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import compress, to_planes
from cluspr_es.reports import Report
from cluspr_es.segment import records
from cluspr_es.segment.batch import DocumentBatch
from cluspr_es.segment.builder import MAX_WEIGHT, Builder, Draft
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.reader import NO_ORIGIN, Origin
from cluspr_es.topics.placing import place
from cluspr_es.topics.policy import Verdict, decide
from cluspr_es.writing.id_tracker import GONE, SEEN, IdTracker, digest_values
from cluspr_es.writing.merging import merge_due
from cluspr_es.writing.recluster import recluster
from cluspr_es.writing.session import Session

CHECKPOINT = 60.0  # seconds of work that a crash can cost
BATCH_DOCUMENTS, BATCH_CHARACTERS = 8192, 4 << 20


def in_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(text) if isinstance(text := getattr(document, "text", None), str) else 0
        if len(batch) >= BATCH_DOCUMENTS or size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def sift(documents: list[Document], path: str) -> tuple[list[Document], list[Skipped]]:
    """Set aside the records of an input that cannot be stored, so that one of them does not stop a run."""
    refused: dict[int, Skipped] = {}
    for at, document in enumerate(documents):
        nested = document.fields and not {dict, list}.isdisjoint(map(type, document.fields.values()))
        if nested or len(document.id) > records.MAX_ID:
            try:
                records.encode([document])
            except UsageError as error:
                refused[at] = Skipped(path, str(error))
    kept = [document for at, document in enumerate(documents) if at not in refused] if refused else documents
    return kept, list(refused.values())


class Update:
    """One run of changes. Without a session it is a dry run, which only counts."""

    def __init__(self, snapshot: Snapshot, session: Session | None) -> None:
        self.report = Report()
        self.ids = IdTracker(snapshot)
        self.repeated: list[tuple[str, Origin]] = []  # ids that this run brought with two different contents
        self.snapshot = snapshot
        self._session = session
        self._builder: Builder | None = None
        self._next = snapshot.size
        self._added = self._removed = 0
        self._doomed: list[np.ndarray] = []
        self._committed_at = time.monotonic()

    def add(self, documents: Sequence[Document], origins: Sequence[Origin] | None = None) -> np.ndarray:
        """Returns each document's digest."""
        if self._builder and (self._builder.weight >= MAX_WEIGHT or time.monotonic() > self._committed_at + CHECKPOINT):
            self._commit(last=False)
        batch = DocumentBatch.prepare(documents, origins or [NO_ORIGIN] * len(documents), self.snapshot.files.keys)
        digests, batch = digest_values(batch.rows), self._latest(batch)
        old, same = self.ids.find(batch.rows)
        known = old >= 0
        self.report.added += int((~known).sum())
        self.report.unchanged += int(same.sum())
        self.report.updated += int((known & ~same).sum())
        changed = np.flatnonzero(known & ~same)
        self._repeat(batch, changed[self.ids.marks[old[changed]] == SEEN])
        if origins and same.any():  # a document that another file now provides must belong to that file
            stays = [was in (None, now) for was, now in zip(self.ids.origins(old), batch.origins, strict=True)]
            same = same & (np.array(stays) | (self.ids.marks[old] == SEEN))
        self.ids.marks[old[same]] = SEEN
        self._doom(old[known & ~same])
        if not same.all():
            self._store(batch.select(np.flatnonzero(~same)))
        return digests

    def _latest(self, batch: DocumentBatch) -> DocumentBatch:
        """Of documents with one id in a batch, the last counts."""
        if np.diff(np.sort(batch.rows["key"])).all():
            return batch
        keys = batch.rows["key"].tolist()
        last = {key: at for at, key in enumerate(keys)}
        winners = np.array([last[key] for key in keys])
        differing = np.flatnonzero(batch.rows["digest"] != batch.rows["digest"][winners])
        self._repeat(batch, differing)
        self.report.updated += len(differing)
        self.report.unchanged += len(keys) - len(last) - len(differing)
        return batch.select(np.unique(winners))

    def _repeat(self, batch: DocumentBatch, positions: np.ndarray) -> None:
        self.repeated += [(batch.documents[at].id, batch.origins[at]) for at in positions.tolist()]

    def _store(self, batch: DocumentBatch) -> None:
        if self._session:
            self._builder = self._builder or self._session.builder()
            numbers = self._builder.add(batch) + self.snapshot.size
        else:
            numbers = np.arange(self._next, self._next + len(batch.rows))
            self._next += len(numbers)
        self.ids.note(batch.rows, numbers)
        self._added += len(numbers)

    def _doom(self, numbers: np.ndarray) -> None:
        if len(numbers):
            self.ids.marks[numbers] = GONE
            self._doomed.append(numbers)

    def remove(self, numbers: np.ndarray) -> None:
        numbers = np.unique(numbers[self.ids.marks[numbers] != GONE])
        self._doom(numbers)
        self._removed += len(numbers)
        self.report.removed += len(numbers)

    def finish(self, **changes: Any) -> Report:
        """Commit what is pending, with these further changes to the manifest, and merge segments if that is due."""
        self.ids.release()
        if self._session:
            if self._builder or self._doomed:
                self._commit(last=True, **changes)
            elif changes:
                self._session.commit(**changes)
            merge_due(self._session)
        return self.report

    def _commit(self, last: bool, **changes: Any) -> None:
        session, state = self._session, self.snapshot.manifest.clustering
        assert session
        self.ids.forget_pending()
        segments = self.snapshot.manifest.segments
        session.expect_topics(self._added)
        if (last or not state.topics) and session.lease.bulky:
            session.pool.submit(session.lease.store.settle)  # the text, which clustering reads; a failure costs nothing
        draft = session.finish(self._builder, segments) if self._builder else None
        self._builder = None
        view = session.view(segments=self._with_deletions(session, draft), **changes)
        state = replace(state, added=state.added + self._added, removed=state.removed + self._removed)
        self._publish(session, view, draft, state, last, changes)
        self.snapshot = session.snapshot
        if not last:
            self.ids.follow(self.snapshot)
        self._doomed, self._added, self._removed, self._committed_at = [], 0, 0, time.monotonic()

    def _with_deletions(self, session: Session, draft: Draft | None) -> tuple[SegmentInfo, ...]:
        doomed = np.concatenate([np.empty(0, np.int64), *self._doomed])
        if not draft and len(doomed) == self.snapshot.documents:
            return ()
        segments = [(base, segment.info, segment) for base, segment in self.snapshot]
        infos = []
        for base, info, segment in [*segments, (self.snapshot.size, draft.info, None)] if draft else segments:
            if len(own := doomed[(doomed >= base) & (doomed < base + info.parts)] - base):
                deleted = np.union1d(own, segment.deleted if segment else own).astype("<i4")
                file = session.uploader.file(compress(to_planes(deleted)), mirrored=True)
                info = replace(info, deletions=file, deleted=len(deleted))
            infos.append(info)
        return tuple(infos)

    def _publish(
        self,
        session: Session,
        view: Snapshot,
        draft: Draft | None,
        state: Clustering,
        last: bool,
        changes: dict[str, Any],
    ) -> None:
        if not view.documents:
            session.commit(segments=(), clustering=Clustering(), **changes)
            return
        tokens = draft.tokens if draft else np.empty(0, np.uint64)
        known = view.lookup_tokens(tokens)
        novel = known.topics < 0
        state = replace(state, new_tokens=state.new_tokens + int(novel.sum()))
        verdict = (
            decide(view, state) if last or not state.topics else Verdict(False, "a run is in progress", state.compared)
        )
        if verdict.recluster:
            recluster(session, view, verdict.reason, draft)
        else:
            segments = view.manifest.segments
            if draft:
                encoding = session.pool.submit(draft.encode)
                labels, topics = place(view, draft, known)
                if len(topics) > len(state.topics):
                    session.create_indices(len(topics))
                lists, first = encoding.result(), not state.topics
                segments = (
                    *segments[:-1],
                    session.invert(segments[-1], tokens, lists, labels, novel, len(topics), first),
                )
                state = Clustering(topics, len(tokens), view.documents) if first else replace(state, topics=topics)
            state = replace(state, compared=verdict.compared, decision=f"Not clustered again: {verdict.reason}.")
            session.commit(last, segments=segments, clustering=state, **changes)
        self.report.include(
            Report(reclustered=verdict.recluster, decision=session.snapshot.manifest.clustering.decision)
        )
