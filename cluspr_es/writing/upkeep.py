"""Purging, compacting, repairing and changing the key."""

import logging
from functools import partial

from msgspec.structs import replace

from cluspr_es.commit.manifest import Clustering, Manifest, Rotation
from cluspr_es.edge.keyring import Keyring
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import Source, read_sources, write_sources
from cluspr_es.index.verify import Inspection
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import Uploader
from cluspr_es.reports import Damage
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.store.base import STATISTICS, topic_index
from cluspr_es.topics.placing import without_lost_words
from cluspr_es.topics.statistics import PROPOSAL
from cluspr_es.writing.merging import live_in, merge_due, rebuild
from cluspr_es.writing.recluster import recluster
from cluspr_es.writing.session import Session

log = logging.getLogger("cluspr_es")


def purge(session: Session, compact: bool = False) -> None:
    """Leave nothing of any deleted or replaced document: no text, token, abstract word, path or retired page."""
    merge_due(session, purge=True, compact=compact)
    snapshot = session.snapshot
    before = read_sources(snapshot)
    origins = {origin for segment in snapshot.segments for origin in segment.origins()[0]}
    held = {source for source, _ in origins}
    sources = {name: _without_notes(source, name, origins, compact) for name, source in before.items() if name in held}
    clustering = replace(snapshot.manifest.clustering, topics=without_lost_words(snapshot))
    if sources != before or clustering != snapshot.manifest.clustering:
        session.commit(clustering=clustering, sources=write_sources(session.uploader, sources))
    _forget_proposal(session)
    session.lease.collect(now=True)
    session.lease.sweep()


def _without_notes(source: Source, name: str, origins: set[tuple[str, str]], keep: bool) -> Source:
    """Notes on skipped input, and the paths of lone files, may name a purged document."""
    if keep:
        return source
    files = {file.encode() for owner, file in origins if owner == name}
    roots = [root for root in source.roots if source.identity or root.rpartition(b"/")[2] in files]
    return replace(source, roots=roots, skipped=[])


def _forget_proposal(session: Session) -> None:
    if session.snapshot.settings.statistics == "open":
        session.lease.store.delete([(STATISTICS, PROPOSAL)])


def repair(session: Session, force: bool) -> list[Damage]:
    """Rebuild damaged segments from their text. Documents whose text is lost are given up only with `force`."""
    snapshot = session.snapshot
    inspection = Inspection(snapshot)
    damage = inspection.run().damage
    if not force and any(entry.lost for entry in damage):
        raise IntegrityError("Some documents' text is lost. Restore a backup, or give them up with --repair --force.")
    if not damage:
        return damage
    session.lease.store.create([topic_index(topic) for topic in range(len(snapshot.topics))])
    source = Snapshot(inspection.files, snapshot.manifest)
    placed = tuple(info for at, info in enumerate(snapshot.manifest.segments) if at not in inspection.unplaced)
    lexicons = session.view(segments=placed)
    made: tuple[SegmentInfo, ...] = ()
    for at, info in enumerate(snapshot.manifest.segments):
        numbers = inspection.readable.get(at)
        made += (info,) if numbers is None else rebuild(session, source, numbers, made, _by_topic(info), lexicons)
    session.commit(
        segments=made,
        sources=write_sources(session.uploader, inspection.sources),
        clustering=snapshot.manifest.clustering if made else Clustering(),
    )
    if inspection.unplaced and session.snapshot.documents:
        recluster(session, session.snapshot, "a repair had lost the topics of some tokens")
    session.lease.collect(now=True)
    return damage


def _by_topic(info: SegmentInfo) -> bool:
    return bool(info.inverted and not info.inverted.central)


def rotate(session: Session, keyring: Keyring) -> None:
    """Reseal segment by segment, noting progress in the manifest, and change over in one swap.

    The new key is durable before anything is sealed under it, and the old key's file is left alone.
    """
    lease, old = session.lease, session.snapshot
    progress = old.manifest.rotation
    keys = keyring.successor(old.files.keys.header, progress.key if progress else None)
    log.info("Resealing under the key %s", keyring.load(keys.header.key)[0])
    if not progress or (progress.key, progress.generation) != (keys.header.key, old.manifest.generation):
        progress = Rotation(keys.header.key, old.manifest.generation)
    uploader = Uploader(lease.store, keys)
    files = FileReader(lease.store, keys)
    new = Session(lease, Snapshot(files, replace(old.manifest, segments=())), uploader, session.pool)
    try:
        while True:
            lease.swap(partial(replace, rotation=progress))
            if progress.done == len(old.segments):
                break
            at = progress.done
            made = rebuild(
                new, old, live_in(old, range(at, at + 1)), progress.segments, _by_topic(old.segments[at].info)
            )
            uploader.drain()
            progress = replace(progress, done=at + 1, segments=progress.segments + made)
        sources = write_sources(uploader, read_sources(old))
        uploader.drain()
    finally:
        uploader.close()
    segments, generation = progress.segments, keys.header.key

    def change_over(manifest: Manifest) -> Manifest:
        return replace(
            manifest, segments=segments, sources=sources, generation=generation, rotation=None, retired=(), untidy=True
        )

    lease.store.settle()
    lease.swap(change_over, keys)
    session.snapshot = Snapshot(files, lease.manifest)
    _forget_proposal(session)
    lease.sweep()
