"""The public API. Modules that write are imported when first needed, so that a search starts quickly."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.manifest import ABSTRACT
from cluspr_es.commit.manifest_store import State
from cluspr_es.crypto.keys import FORMAT
from cluspr_es.documents import Document, Hit, Results, Skipped
from cluspr_es.errors import IntegrityError, NotFoundError, UsageError
from cluspr_es.index.refresh import Refresher
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import read_sources
from cluspr_es.lifecycle.location import WAIT, Location
from cluspr_es.pages.blas import one_core
from cluspr_es.query.syntax import parse
from cluspr_es.query.tree import Query, Words
from cluspr_es.reports import Damage, Report, Status, Topic, Verification
from cluspr_es.search import searcher

if TYPE_CHECKING:
    from cluspr_es.writing.listing import Listing
    from cluspr_es.writing.session import Session

T = TypeVar("T")


def _tree(query: str | Query) -> Query:
    return parse(query) if isinstance(query, str) else query


def _listed(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


class Collection:
    """An encrypted collection. One object may serve many threads, and always sees the latest commit."""

    def __init__(self, place: Location, state: State, cache_mb: int | None = None, wait: float = WAIT) -> None:
        self.name = place.name
        self.location = place.location
        self._location = place
        self._refresher = Refresher(place.manifests, state, cache_mb)
        self._wait = wait

    @classmethod
    def open(
        cls,
        name: str = "cluspr",
        home: str | Path | None = None,
        store: str | Path | None = None,
        create: bool = False,
        *,
        ca_cert: str | Path | None = None,
        key_file: str | Path | None = None,
        passphrase: str | None = None,
        accept_rollback: bool = False,
        cache_mb: int | None = None,
        wait: float = WAIT,
        language: str | None = None,
        model: str | None = None,
        statistics: str | None = None,
        preset: str | None = None,
        max_topics: int | None = None,
        shards: int = 1,
    ) -> Self:
        """`wait` is the seconds to wait for another writer. The options from `language` on are fixed at creation."""
        place = Location(name, home, store, ca_cert, key_file, passphrase, shards)
        fixed = {"language": language, "model": model, "statistics": statistics, "preset": preset}
        try:
            return cls(place, place.open(create, accept_rollback, max_topics, **fixed), cache_mb, wait)
        except BaseException:
            place.store.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._refresher.snapshot.files.clear()
        self._location.store.close()

    def search(
        self,
        query: str | Query,
        limit: int | None = None,
        mode: str = "semantic",
        *,
        offset: int = 0,
        all: bool = False,
        routing: str | None = None,
        topics: int | None = None,
        plain: bool = False,
    ) -> Results:
        """The best `limit` hits (10), or with `all` every match and their total. `plain` text has no syntax."""
        started = time.perf_counter()
        typed = isinstance(query, str) and not plain
        tree = Words(query) if plain and isinstance(query, str) else _tree(query)
        routing = routing or ("abstracts" if self._refresher.snapshot.settings.preset and not all else "exact")
        options = searcher.Options(
            10 if limit is None and not all else limit, offset, mode, all, routing, topics, typed
        )

        def run(snapshot: Snapshot) -> Results:
            results = searcher.search(snapshot, tree, query if isinstance(query, str) else "", options)
            results.pages_read = snapshot.files.meter.pages
            return results

        results = self._refresher.read(run)
        results.took_ms = round((time.perf_counter() - started) * 1000, 3)
        return results

    def read(self, action: Callable[[Snapshot], T]) -> T:
        """Run several steps on one current snapshot. The action may be run again, and a snapshot is no stable API."""
        return self._refresher.read(action)

    def count(self, query: str | Query) -> int:
        """How many documents match the query's own words."""
        return len(self._refresher.read(lambda snapshot: searcher.matches(snapshot, _tree(query))))

    def get(self, id: str) -> Document:
        if (document := self.get_many([id])[0]) is None:
            raise NotFoundError(f"There is no document {id!r} in {self.name!r}.")
        return document

    def get_many(self, ids: Sequence[str]) -> list[Document | None]:
        def run(snapshot: Snapshot) -> list[Document | None]:
            numbers = snapshot.find(ids)
            found = iter(snapshot.read(numbers[numbers >= 0]))
            return [next(found) if number >= 0 else None for number in numbers.tolist()]

        return self._refresher.read(run)

    def export(self, query: str | Query | None = None) -> Iterator[Document]:
        """Every document, or every match. If some are damaged, the others come first and then `IntegrityError`."""
        tree = None if query is None else _tree(query)
        return self._refresher.scan(lambda snapshot: None if tree is None else searcher.matches(snapshot, tree))

    def topics(self) -> list[Topic]:
        manifest = self._refresher.read(lambda snapshot: snapshot.manifest)
        pairs = enumerate(zip(manifest.clustering.topics, manifest.topic_sizes(), strict=True))
        return [Topic(id, size, list(topic.words[:ABSTRACT]), list(topic.words)) for id, (topic, size) in pairs]

    def typical(self, topic: int, limit: int = 10) -> list[Hit]:
        """The documents that best match a topic's words."""
        topics = self.topics()
        if not 0 <= topic < len(topics):
            raise NotFoundError(f"There is no topic {topic}: the collection has {len(topics)}, numbered from 0.")
        return self.search(" ".join(topics[topic].words[:20]), limit, "lexical", routing="exact", plain=True).hits

    def status(self) -> Status:
        snapshot, sources = self._refresher.read(lambda snapshot: (snapshot, read_sources(snapshot)))
        manifest, settings = snapshot.manifest, snapshot.settings
        central = [s.inverted.postings[0] for s in manifest.segments if s.inverted and s.inverted.central]
        return Status(
            collection=self.name,
            store=self.location,
            documents=manifest.documents,
            tokens=sum(manifest.topic_sizes()),
            topics=len(snapshot.topics),
            format=FORMAT,
            segments=len(manifest.segments),
            deleted=sum(segment.deleted for segment in manifest.segments),
            pages=sum(file.stored_pages for file in manifest.live_files()),
            central_postings_pages=sum(file.pages for file in central),
            key=snapshot.files.keys.header.key,
            decision=manifest.clustering.decision,
            sources=sorted(sources),
            skipped=[entry for source in sources.values() for entry in source.skipped],
            **{name: getattr(settings, name) for name in settings.__struct_fields__ if name != "model_digest"},
        )

    def verify(self) -> Verification:
        """Open every live page and check the structures against each other. Damage is reported, not raised."""
        from cluspr_es.index.verify import Inspection

        while True:
            snapshot = self._refresher.advance(self._location.manifests.read())
            found = Inspection(snapshot).run()
            if not found.damage or self._refresher.advance(self._location.manifests.read()) is snapshot:
                return found

    @contextmanager
    def _writing(self, tidy: bool = True) -> Iterator[Session]:
        from cluspr_es.writing.session import writing

        with one_core(), writing(self._location.manifests, self._refresher.snapshot, self._wait, tidy) as session:
            yield session
        self._refresher.advance(session.lease.state, session.snapshot)

    def _write(self, action: Callable[[Session], T], again: bool = True, tidy: bool = True) -> T:
        """A writer that was displaced starts once more, with new files, if its input can be read again."""
        from cluspr_es.commit.lease import DisplacedError

        try:
            with self._writing(tidy) as session:
                return action(session)
        except DisplacedError:
            if not again:
                raise
        with self._writing(tidy) as session:
            return action(session)

    def _change(
        self, action: Callable[[Snapshot, Session | None], Report], dry_run: bool, again: bool = True
    ) -> Report:
        if dry_run:
            report = self._refresher.read(lambda snapshot: action(snapshot, None))
        else:
            report = self._write(lambda session: action(session.snapshot, session), again)
        report.collection, report.store = self.name, self.location
        return report

    def add(self, documents: Iterable[Document], *, delete: Sequence[str] = (), dry_run: bool = False) -> Report:
        """Add documents, replacing those with the same ids. They are durable and searchable on return.

        The ids in `delete` are removed first, in the same commit. A run too large for one commit makes several.
        """
        from cluspr_es.writing.update import Update, in_batches

        doomed = _listed(delete)

        def run(snapshot: Snapshot, session: Session | None) -> Report:
            update = Update(snapshot, session)
            if doomed:
                numbers = snapshot.find(doomed)
                update.remove(numbers[numbers >= 0])
            for batch in in_batches(documents):
                update.add(batch)
            return update.finish()

        if dry_run:
            documents = list(documents)
        return self._change(run, dry_run, again=not isinstance(documents, Iterator))

    def index(
        self,
        paths: Sequence[str | Path] | str | Path,
        *,
        source: str | None = None,
        exclude: Sequence[str] = (),
        **options: Any,
    ) -> Report:
        """Add and update documents from files and folders. `options` are those of `ingest`."""
        from cluspr_es.writing.listing import list_sources

        paths = [paths] if isinstance(paths, str | Path) else paths
        return self.ingest(list_sources(paths, source, exclude, self._location.own_paths), **options)

    def ingest(
        self,
        listings: Sequence[Listing],
        *,
        delete: bool = False,
        force: bool = False,
        dry_run: bool = False,
        id_field: str | None = None,
        title_field: str | None = None,
        text_field: str | None = None,
        encoding: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        from cluspr_es.writing.ingest import Ingest, Rules

        options = {"id_field": id_field, "title_field": title_field, "text_field": text_field, "encoding": encoding}
        runs: list[Ingest] = []

        def run(snapshot: Snapshot, session: Session | None) -> Report:
            runs[:] = [
                Ingest(snapshot, session, self._location.watermark.cache, Rules(options, delete, force, progress))
            ]
            return runs[0].run(listings)

        report = self._change(run, dry_run)
        if runs[0].refusal:
            raise UsageError(runs[0].refusal)
        return report

    def delete(
        self, ids: Iterable[str] = (), *, query: str | Query | None = None, purge: bool = False, dry_run: bool = False
    ) -> Report:
        """Remove documents by id, or every match. `purge` then leaves nothing of any document ever deleted."""
        from cluspr_es.writing import upkeep
        from cluspr_es.writing.update import Update

        wanted, tree = _listed(ids), None if query is None else _tree(query)

        def run(snapshot: Snapshot, session: Session | None) -> Report:
            update, numbers = Update(snapshot, session), snapshot.find(wanted)
            update.report.skipped = [Skipped(wanted[at], "no such document") for at in np.flatnonzero(numbers < 0)]
            update.remove(numbers[numbers >= 0])
            if tree is not None:
                update.remove(searcher.matches(snapshot, tree))
            report = update.finish()
            if purge and session:
                upkeep.purge(session)
                self._location.watermark.cache.unlink(missing_ok=True)
                snapshot.files.clear()
            return report

        return self._change(run, dry_run)

    def cluster(self, method: str | None = None, max_topics: int | None = None, *, adopt: bool = False) -> list[Topic]:
        """Cluster again now, and use these settings from here on. `adopt` takes a keyless machine's proposal."""
        from cluspr_es.writing.recluster import on_request

        self._write(lambda session: on_request(session, method, max_topics, adopt))
        return self.topics()

    def store_vectors(self) -> None:
        """Store passage vectors of every document, now and from here on, so that neural search is fast."""
        from cluspr_es.writing.merging import merge_due

        def run(session: Session) -> None:
            settings = session.snapshot.settings
            if not settings.model:
                raise UsageError(f"Vectors need a model, and {self.name!r} was created with none.")
            if not settings.vectors:
                session.commit(settings=replace(settings, vectors=True))
            merge_due(session)

        self._write(run)

    def compact(self) -> None:
        """Merge the segments, and free the space of deleted documents and of interrupted runs."""
        from cluspr_es.writing import upkeep

        self._write(lambda session: upkeep.purge(session, compact=True))

    def repair(self, force: bool = False) -> list[Damage]:
        """Rebuild what is damaged from the stored text. With `force`, give up documents whose text is lost."""
        from cluspr_es.writing import upkeep

        damage = self._write(lambda session: upkeep.repair(session, force), tidy=False)
        if damage and self.verify().damage:
            raise IntegrityError("The collection is still damaged after the repair. The store is not keeping pages.")
        return damage

    def rotate_key(self) -> Path:
        """Reseal everything under a new key, and return the path of its file."""
        from cluspr_es.writing import upkeep

        self._write(lambda session: upkeep.rotate(session, self._location.keyring), tidy=False)
        self._location.watermark.cache.unlink(missing_ok=True)
        return self._location.keyring.load(self._refresher.snapshot.files.keys.header.key)[0]

    def drop(self) -> None:
        """Delete the collection from its store. Its key is kept."""
        self._location.drop()
