"""A collection's size and settings, for people."""

from cluspr_es.commit.replica import Replica
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import read_sources
from cluspr_es.reports import ReplicaStatus, Status


def describe(snapshot: Snapshot, replica: Replica | None) -> Status:
    manifest, settings, header = snapshot.manifest, snapshot.settings, snapshot.files.keys.header
    sources = read_sources(snapshot)
    central = [s.inverted.postings[0] for s in manifest.segments if s.inverted and s.inverted.central]
    return Status(
        collection=manifest.name,
        store=snapshot.files.store.location,
        documents=manifest.documents,
        tokens=sum(manifest.topic_sizes()),
        topics=len(snapshot.topics),
        format=header.format,
        segments=len(manifest.segments),
        deleted=sum(segment.deleted for segment in manifest.segments),
        pages=sum(file.stored_pages for file in manifest.live_files()),
        central_postings_pages=sum(file.pages for file in central),
        key=header.key,
        commit=manifest.generation,
        reads="replica" if replica else "pages",
        replica=_held(replica, manifest.generation) if replica else None,
        language=settings.language,
        model=settings.model,
        statistics=settings.statistics,
        preset=settings.preset,
        method=settings.method,
        max_topics=settings.max_topics,
        vectors=settings.vectors,
        originals=sum(pack.count for pack in manifest.packs) if manifest.originals else None,
        decision=manifest.clustering.decision,
        sources=sorted(sources),
        exclusions={name: source.exclude for name, source in sources.items() if source.exclude},
        skipped=[entry for source in sources.values() for entry in source.skipped],
    )


def _held(replica: Replica, commit: str) -> ReplicaStatus:
    return ReplicaStatus(str(replica.folder.path), sum(replica.folder.sizes().values()), commit, replica.fetched)
