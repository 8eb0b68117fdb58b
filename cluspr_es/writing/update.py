"""Adding, replacing and deleting documents."""

import time
from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.manifest import Clustering, Contents
from cluspr_es.documents import Document
from cluspr_es.index.snapshot import Lookup, Snapshot
from cluspr_es.pages.arrays import compress, to_planes
from cluspr_es.reports import Report
from cluspr_es.segment.batch import DocumentBatch
from cluspr_es.segment.builder import MAX_WEIGHT, Builder, Draft
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.origins import NO_ORIGIN, Origin
from cluspr_es.topics.placing import place
from cluspr_es.topics.policy import Verdict, decide
from cluspr_es.writing.id_tracker import GONE, SEEN, IdTracker, digest_values
from cluspr_es.writing.keeper import Keeper
from cluspr_es.writing.merging import merge_due
from cluspr_es.writing.packs import repack_due
from cluspr_es.writing.recluster import Unwritten, recluster
from cluspr_es.writing.session import Session

CHECKPOINT = 60.0  # seconds of work that a crash can cost


class Clash(NamedTuple):
    """A record that was not added, because its id is only its file's own and another source has that id."""

    id: str
    holder: Origin

    def __str__(self) -> str:
        holder = f"the source {self.holder.source!r}" if self.holder.source else "a stream or a program"
        return f"the id {self.id!r} already belongs to a different record from {holder}"


class Update:
    """One run of changes. Without a session it is a dry run, which only counts.

    Whatever `sources` and `erasures` are set to goes into the next commit.
    """

    def __init__(self, snapshot: Snapshot, session: Session | None) -> None:
        self.report = Report()
        self.ids = IdTracker(snapshot)
        self.repeated: list[tuple[str, Origin]] = []  # ids that this run brought with two different contents
        self.snapshot = snapshot
        self.sources, self.erasures = snapshot.manifest.sources, snapshot.manifest.erasures
        self.keeper = Keeper(snapshot, session.uploader) if session and snapshot.manifest.originals else None
        self._originals = snapshot.manifest.originals
        self._session = session
        self._builder: Builder | None = None
        self._next = snapshot.size
        self._added = self._removed = 0
        self._doomed: list[np.ndarray] = []
        self._committed_at = time.monotonic()
        self._began_at = snapshot.manifest.generation

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._committed_at + CHECKPOINT

    def checkpoint(self) -> None:
        if self._builder:
            self._commit(last=False)

    def add(
        self, documents: Sequence[Document], origins: Sequence[Origin] | None = None, local_ids: Set[str] = frozenset()
    ) -> tuple[np.ndarray, list[Clash]]:
        """Returns each document's digest. One with a local id never takes the place of another source's."""
        if self._builder and (self._builder.weight >= MAX_WEIGHT or self.is_overdue):
            self._commit(last=False)
        batch = DocumentBatch.prepare(documents, origins or [NO_ORIGIN] * len(documents), self.snapshot.files.keys)
        digests, batch = digest_values(batch.rows), self._latest(batch)
        old, same = self.ids.find(batch.rows)
        known = old >= 0
        moved, foreign, clashes = self._provenance(batch, old, same, local_ids, origins is not None)
        self.report.added += int((~known).sum())
        self.report.unchanged += int(same.sum())
        changed = known & ~same & ~foreign
        self.report.updated += int(changed.sum())
        self._repeat(batch, np.flatnonzero(changed)[self.ids.marks[old[changed]] == SEEN])
        self.ids.marks[old[same & ~moved]] = SEEN
        self._doom(old[changed | moved])
        if len(stored := np.flatnonzero(~known | changed | moved)):
            self._store(batch.select(stored))
        return digests, clashes

    def _provenance(
        self, batch: DocumentBatch, old: np.ndarray, same: np.ndarray, local_ids: Set[str], from_files: bool
    ) -> tuple[np.ndarray, np.ndarray, list[Clash]]:
        """Which documents are unchanged but have another file or original now, and which are another source's."""
        moved, foreign = np.zeros((2, len(old)), bool)
        clashes: list[Clash] = []
        known = np.flatnonzero(old >= 0 if local_ids else same & from_files)
        met = (self.ids.marks[old[known]] == SEEN).tolist()
        for at, was, is_met in zip(known.tolist(), self.ids.origins(old[known]), met, strict=True):
            now, id = batch.origins[at], batch.documents[at].id
            if (was.source, was.file) == (now.source, now.file):
                moved[at] = same[at] and was.original != now.original and not is_met
                continue
            foreign[at] = id in local_ids and (was.source != now.source or is_met)
            moved[at] = from_files and same[at] and not (foreign[at] or is_met)
            if foreign[at] and not same[at]:
                clashes.append(Clash(id, was))
        return moved, foreign, clashes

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
        self.ids.note(batch.rows, numbers, batch.origins)
        self._added += len(numbers)
        if self._session:
            self._session.expect_topics(self._added, more_may_come=True)

    def _doom(self, numbers: np.ndarray) -> None:
        if len(numbers):
            self.ids.marks[numbers] = GONE
            self._doomed.append(numbers)
            if self.keeper:
                self.keeper.note_departures(set(self.ids.origins(numbers)))

    def remove(self, numbers: np.ndarray) -> None:
        numbers = np.unique(numbers[self.ids.marks[numbers] != GONE])
        self._doom(numbers)
        self._removed += len(numbers)
        self.report.removed += len(numbers)
        if not self._session:
            self.report.ids += self.snapshot.ids(numbers)

    def finish(self) -> Report:
        """Commit what is pending, and merge segments if that is due."""
        self.ids.release()
        if self._session:
            if self._builder or self._doomed:
                self._commit(last=True)
            elif (contents := self._contents(self._session.contents.segments)) != self._session.contents:
                self._session.commit(contents)
            merge_due(self._session)
            if self._session.snapshot.manifest.generation != self._began_at:
                repack_due(self._session)
        return self.report

    def _contents(self, segments: tuple[SegmentInfo, ...]) -> Contents:
        if self.keeper and self._originals:
            self._originals = self.keeper.added_to(self._originals)
        notes = {"sources": self.sources, "erasures": self.erasures, "originals": self._originals}
        return replace(self.snapshot.manifest.contents, segments=segments, **notes)

    def _commit(self, last: bool) -> None:
        session = self._session
        assert session
        self.ids.forget_pending()
        session.expect_topics(self._added)
        if (last or not self.snapshot.topics) and session.lease.bulky:
            session.pool.submit(session.lease.store.settle)  # the text, which clustering reads; a failure costs nothing
        self._publish(session, last)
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

    def _publish(self, session: Session, last: bool) -> None:
        """Give the new tokens their topics, one by one or by clustering again, and commit."""
        draft = session.finish(self._builder, self.snapshot.manifest.segments) if self._builder else None
        self._builder = None
        view = session.view(self._contents(self._with_deletions(session, draft)))
        if not view.documents:
            session.commit(replace(self._contents(()), clustering=Clustering()))
            return
        known = view.lookup_tokens(draft.tokens if draft else np.empty(0, np.uint64))
        state = view.manifest.clustering
        state = replace(
            state,
            added=state.added + self._added,
            removed=state.removed + self._removed,
            new_tokens=state.new_tokens + int((known.topics < 0).sum()),
        )
        amid_run = not last and state.topics
        verdict = Verdict(False, "a run is in progress", state.compared) if amid_run else decide(view, state)
        if verdict.recluster:
            unwritten = Unwritten.of(draft, session, alone=len(view.segments) == 1) if draft else None
            del draft
            recluster(session, view, verdict.reason, unwritten)
        else:
            segments, state = _placed(session, view, draft, known, state) if draft else (view.manifest.segments, state)
            state = replace(state, compared=verdict.compared, decision=f"Not clustered again: {verdict.reason}.")
            session.commit(replace(self._contents(segments), clustering=state), settle=last)
        self.report.include(Report(reclustered=verdict.recluster, decision=session.contents.clustering.decision))


def _placed(
    session: Session, view: Snapshot, draft: Draft, known: Lookup, state: Clustering
) -> tuple[tuple[SegmentInfo, ...], Clustering]:
    """The view's segments once the draft, their last, has its postings in the existing topics or in new ones."""
    encoding = session.pool.submit(draft.encode)
    placement, topics = place(view, draft, known)
    if len(topics) > len(state.topics):
        session.create_indices(len(topics))
    *older, newest = view.manifest.segments
    first = not state.topics
    newest = session.invert(newest, draft.tokens, encoding.result(), placement, known.topics < 0, len(topics), first)
    state = Clustering(topics, len(draft.tokens), view.documents) if first else replace(state, topics=topics)
    return (*older, newest), state
