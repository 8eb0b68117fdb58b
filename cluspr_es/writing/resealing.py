"""Writing a whole collection again under other keys: those of a new master key, or of a new format.

It goes segment by segment, noting its progress in the manifest so that it can resume, and changes over in one swap.
Until that swap, the collection is what it was.
"""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from cluspr_es.commit.manifest import Clustering, Manifest, Resealing
from cluspr_es.commit.manifest_store import random_id
from cluspr_es.commit.settings import Settings
from cluspr_es.crypto.keys import Header, Keys
from cluspr_es.edge.keyring import Keyring
from cluspr_es.index.originals import entries_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import Source, read_sources, write_sources
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import Uploader
from cluspr_es.topics.keyless import forget_proposal
from cluspr_es.writing import erasures
from cluspr_es.writing.packs import rewritten
from cluspr_es.writing.rebuilding import ReadBack, live_in, read_back, rebuild
from cluspr_es.writing.session import Session

log = logging.getLogger("cluspr_es")


class Carried(NamedTuple):
    """What is taken over from the collection as it is."""

    documents: Callable[[int], Iterable[ReadBack]]  # of the segment at this place
    topics: Snapshot  # whose lexicons tell each token's topic
    settings: Settings
    sources: dict[str, Source]


def rotate(session: Session, keyring: Keyring, to: str | None = None) -> None:
    """To the key with that id, or a new one. It is durable before it is used, and the old one's file stays."""
    old, begun = session.snapshot, session.snapshot.manifest.resealing
    header = old.files.keys.header
    if to:
        keys = keyring.unlock(Header(header.collection, to))
    else:
        keys = keyring.successor(header, begun.key if begun else None)
    log.info("Resealing under the key %s", keyring.load(keys.header.key)[0])

    def documents(at: int) -> Iterable[ReadBack]:
        return read_back(old, live_in(old, range(at, at + 1)))

    reseal(session, keys, Carried(documents, old, old.settings, read_sources(old)))


def reseal(session: Session, keys: Keys, carried: Carried) -> None:
    lease, old = session.lease, session.snapshot
    progress = old.manifest.resealing
    if not progress or (progress.key, progress.generation) != (keys.header.key, old.manifest.generation):
        progress = Resealing(keys.header.key, old.manifest.generation)
    replica = lease.manifests.replica
    uploader, files = Uploader(lease.store, keys, replica), FileReader(lease.store, keys, None, replica)
    empty = replace(old.manifest, segments=(), settings=carried.settings)
    new = Session(lease, Snapshot(files, empty), uploader, session.pool)
    try:
        lease.swap(partial(replace, resealing=progress))
        for at in range(progress.done, len(old.segments)):
            made = rebuild(
                new, carried.documents(at), carried.topics, progress.segments, old.segments[at].info.by_topic
            )
            uploader.drain()
            progress = replace(progress, done=at + 1, segments=progress.segments + made)
            lease.swap(partial(replace, resealing=progress))
        for pack in old.manifest.packs[len(progress.packs) :]:
            resealed = rewritten(uploader, old.files, [pack], entries_of(old.files, pack))
            uploader.drain()
            progress = replace(progress, packs=progress.packs + resealed)
            lease.swap(partial(replace, resealing=progress))
        contents = replace(
            new.contents,
            originals=old.manifest.originals and replace(old.manifest.originals, packs=progress.packs),
            segments=progress.segments,
            clustering=old.manifest.clustering if progress.segments else Clustering(),
            sources=write_sources(uploader, carried.sources),
            erasures=erasures.copied(old, uploader),
        )
        uploader.drain()
    finally:
        uploader.close()
    generation = random_id()

    def change_over(manifest: Manifest) -> Manifest:
        return replace(manifest.holding(contents), generation=generation, resealing=None, retired=(), untidy=True)

    lease.store.settle()
    lease.swap(change_over, keys)
    session.follow_commit()
    session.snapshot = Snapshot(files, lease.manifest)
    forget_proposal(session.snapshot)
    lease.sweep()
    lease.store.scrub()
