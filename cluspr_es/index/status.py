"""A collection's size and settings, for people."""

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import read_sources
from cluspr_es.reports import Status


def describe(snapshot: Snapshot) -> Status:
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
        language=settings.language,
        model=settings.model,
        statistics=settings.statistics,
        preset=settings.preset,
        method=settings.method,
        max_topics=settings.max_topics,
        vectors=settings.vectors,
        decision=manifest.clustering.decision,
        sources=sorted(sources),
        exclusions={name: source.exclude for name, source in sources.items() if source.exclude},
        skipped=[entry for source in sources.values() for entry in source.skipped],
    )
