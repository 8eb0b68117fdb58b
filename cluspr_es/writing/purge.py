"""Leaving nothing of any deleted or replaced document: no text, token, abstract word, path or retired page."""

from msgspec.structs import replace

from cluspr_es.index.sources import Source, read_sources, write_sources
from cluspr_es.segment.origins import Origin
from cluspr_es.topics.keyless import forget_proposal
from cluspr_es.topics.placing import without_lost_words
from cluspr_es.writing.merging import merge_due
from cluspr_es.writing.packs import repack_due
from cluspr_es.writing.session import Session


def purge(session: Session, compact: bool = False) -> list[str]:
    """Returns the names of the originals that had to go though some of their documents remain."""
    session.lease.collect(now=True)  # first what needs no room
    destroyed = repack_due(session, purge=not compact, compact=compact)
    merge_due(session, purge=True, compact=compact)
    snapshot = session.snapshot
    before = read_sources(snapshot)
    origins = {origin for segment in snapshot.segments for origin in segment.stored.origins()[0]}
    held = {origin.source for origin in origins}
    sources = {name: source for name, source in before.items() if name in held or source.exclude}
    if not compact:
        sources = {name: _without_notes(source, name, origins) for name, source in sources.items()}
    clustering = replace(snapshot.manifest.clustering, topics=without_lost_words(snapshot))
    if sources != before or clustering != snapshot.manifest.clustering or not compact:
        file, purges = write_sources(session.uploader, sources), session.contents.purges + (not compact)
        session.commit(replace(session.contents, clustering=clustering, sources=file, purges=purges))
    forget_proposal(snapshot)
    session.lease.collect(now=True)
    session.lease.sweep()
    session.lease.store.scrub()
    return destroyed


def _without_notes(source: Source, name: str, origins: set[Origin]) -> Source:
    """Notes on skipped input, and the paths of lone files, may name a purged document."""
    files = {origin.file.encode() for origin in origins if origin.source == name}
    roots = [root for root in source.roots if source.identity or root.rpartition(b"/")[2] in files]
    return replace(source, roots=roots, skipped=[])
