"""Mending the store: with the replica's pages where it has them, and else by rebuilding segments from their text."""

import dataclasses

from msgspec.structs import replace

from cluspr_es.commit.manifest import Clustering, Originals, Pack
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import write_sources
from cluspr_es.index.verify import Inspection
from cluspr_es.pages.file import File
from cluspr_es.reports import Damage
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.store.base import topic_index
from cluspr_es.writing import erasures
from cluspr_es.writing.packs import rewritten
from cluspr_es.writing.rebuilding import read_back, rebuild
from cluspr_es.writing.recluster import recluster
from cluspr_es.writing.session import Session


def repair(session: Session, force: bool) -> list[Damage]:
    """What is lost is given up only with `force`."""
    snapshot = session.snapshot
    inspection = Inspection(snapshot)
    damage = left = inspection.run().damage
    if damage:
        session.lease.store.create([topic_index(topic) for topic in range(len(snapshot.topics))])
    if _put_back(session, inspection.bad_pages):
        inspection = Inspection(snapshot)
        left = inspection.run().damage
        still_lost = {entry.what for entry in left if entry.lost}
        damage = [dataclasses.replace(entry, lost=entry.lost and entry.what in still_lost) for entry in damage]
    if not force and any(entry.lost for entry in left):
        raise IntegrityError(
            "Some text or originals are lost. Restore a backup, or give them up with --repair --force."
        )
    if not damage:
        return damage
    source, segments = Snapshot(inspection.files, snapshot.manifest), snapshot.manifest.segments
    lexicons = session.view_of(tuple(info for at, info in enumerate(segments) if at not in inspection.unplaced))
    made: tuple[SegmentInfo, ...] = ()
    for at, info in enumerate(segments):
        if (numbers := inspection.readable.get(at)) is None:
            made += (info,)
        else:
            made += rebuild(session, read_back(source, numbers, vectors=False), lexicons, made, info.by_topic)
    repaired = replace(
        session.contents,
        segments=made,
        originals=_mended(session, inspection, any(entry.lost for entry in left)),
        sources=write_sources(session.uploader, inspection.sources),
        erasures=erasures.copied(source, session.uploader, skip_damaged=True),
        clustering=snapshot.manifest.clustering if made else Clustering(),
    )
    session.commit(repaired)
    if inspection.unplaced and session.snapshot.documents:
        recluster(session, session.snapshot, "a repair had lost the topics of some tokens")
    session.lease.collect(now=True)
    return damage


def _mended(session: Session, inspection: Inspection, with_loss: bool) -> Originals | None:
    if not (originals := session.contents.originals):
        return None
    packs: tuple[Pack, ...] = ()
    for at, pack in enumerate(originals.packs):
        intact = inspection.intact.get(at)
        packs += (pack,) if intact is None else rewritten(session.uploader, inspection.files, [pack], intact)
    return replace(originals, packs=packs, losses=originals.losses + with_loss)


def _put_back(session: Session, bad_pages: dict[File, list[int]]) -> bool:
    """Whether the replica had any of these pages."""
    if not (replica := session.lease.manifests.replica):
        return False
    found = False
    for file, numbers in bad_pages.items():
        cipher = session.uploader.keys.file(file.id)
        for number in numbers:
            if page := replica.sealed_page(cipher, file, number):
                session.uploader.add([(file.index, cipher.page_id(number), page)])
                found = True
    session.uploader.drain()
    return found
