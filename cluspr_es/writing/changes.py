"""Changes that name their documents: from a program, or from a stream. Without a session each is a dry run."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.revision import Revision
from cluspr_es.documents import Document, Skipped
from cluspr_es.index.originals import origins_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.reports import Report
from cluspr_es.sources.stream import Arrived
from cluspr_es.writing.batching import in_batches, sift
from cluspr_es.writing.erasures import Gate, note_deletion
from cluspr_es.writing.purge import purge
from cluspr_es.writing.session import Session
from cluspr_es.writing.sharing import at_stake
from cluspr_es.writing.update import Update


def add(snapshot: Snapshot, session: Session | None, documents: Iterable[Document], delete: Sequence[str]) -> Report:
    update = Update(snapshot, session)
    if delete:
        numbers = snapshot.find(delete)
        update.remove(numbers[numbers >= 0])
    for batch in in_batches(documents):
        update.add(batch)
    return update.finish()


def revise(session: Session, revision: Revision) -> Report:
    """A document that is only amended stays its file's, and so keeps its original."""
    if revision.settings and revision.settings != session.snapshot.settings:
        session.commit(replace(session.contents, settings=revision.settings))
    snapshot = session.snapshot
    update = Update(snapshot, session)
    update.remove((numbers := snapshot.find(revision.deleted)).compress(numbers >= 0))
    for batch in in_batches(revision.written):
        update.add(batch)
    for batch in in_batches(revision.amended):
        origins = origins_of(snapshot, snapshot.find([document.id for document in batch]))
        update.add(batch, [origin._replace(file_time=False) for origin in origins])  # it may be what was amended
    return update.finish()


def add_arrived(snapshot: Snapshot, session: Session | None, arrived: Arrived, force: bool, forget: bool) -> Report:
    """What cannot be added is reported, since a stream must go on."""
    update, gate, local_ids = Update(snapshot, session), Gate(snapshot, forget), set(arrived.local_ids)
    storable, update.report.skipped = sift(arrived.documents, "stdin")
    documents = gate.admitted(storable, "", local_ids)
    update.report.erased = len(storable) - len(documents)
    for batch in in_batches(documents):
        for clash in update.add(batch, None, set() if force else local_ids)[1]:
            update.report.skipped.append(Skipped("stdin", f"{clash}; to replace it, add --force or call the key _id"))
    if session:
        update.erasures = gate.remaining(session.uploader)
    return update.finish()


def remove(snapshot: Snapshot, session: Session | None, ids: Sequence[str], matches: np.ndarray, erase: bool) -> Report:
    update, numbers = Update(snapshot, session), snapshot.find(ids)
    update.report.skipped = [Skipped(_shown(id), "no such document") for id in compress(ids, (numbers < 0).tolist())]
    doomed = np.union1d(numbers[numbers >= 0], matches)
    update.remove(doomed)
    if session:
        update.erasures = note_deletion(snapshot, session.uploader, doomed, erase)
    report = update.finish()
    if erase and not session:
        report.destroyed = at_stake(snapshot, doomed)
    if session and erase:
        report.destroyed = purge(session)
    return report


def _shown(id: str) -> str:
    return id.encode(errors="backslashreplace").decode()
