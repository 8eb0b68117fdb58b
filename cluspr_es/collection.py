"""The public API. Modules that write are imported when first needed, so that a search starts quickly."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.manifest import Originals
from cluspr_es.commit.revision import Revision
from cluspr_es.commit.team import OWNER, READER, WRITER, Made, Team, User, new_token
from cluspr_es.crypto.keys import FORMAT
from cluspr_es.documents import Document, Hit, Original, Results
from cluspr_es.edge.audit import Trail
from cluspr_es.errors import IntegrityError, NotFoundError, UsageError
from cluspr_es.fields.vectors import VectorField
from cluspr_es.index.refresh import Refresher
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.status import describe
from cluspr_es.lifecycle.location import Location
from cluspr_es.lifecycle.options import Creation, grouped
from cluspr_es.query.tree import Purpose, Query, Words
from cluspr_es.reports import Copy, Damage, Exported, Report, Status, Topic, Verification
from cluspr_es.search.options import BUCKETS
from cluspr_es.search.present.snippets import LENGTH
from cluspr_es.search.searcher import ReadContext, Searcher, SearchOptions
from cluspr_es.segment import records

if TYPE_CHECKING:
    from cluspr_es.sources.stream import Arrived
    from cluspr_es.writing.ingest import IndexOptions
    from cluspr_es.writing.listing import Listing
    from cluspr_es.writing.session import Session

__all__ = ["OWNER", "READER", "WRITER", "Collection", "Made", "Revision", "Team", "Trail", "check_documents"]

Paths = Sequence[str | Path] | str | Path


def check_documents(documents: Sequence[Document]) -> None:
    """Raise `UsageError` for the first that could not be added."""
    records.encode(documents)


def _listed(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


class Collection:
    """An encrypted collection. Threads and forked processes may share one object. It always sees the latest commit."""

    def __init__(self, location: Location, create: bool = False) -> None:
        self.name = location.name
        self.location = location.address
        self._location = location
        try:
            state = location.open(create)
            if state.keys.header.format < FORMAT and location.conduct.migrate:
                from cluspr_es.lifecycle.migration import migrate

                migrate(location)
                state = location.open()
            self._refresher = Refresher(location.manifests, state, location.conduct.cache_mb)
            if location.conduct.preload:
                self._refresher.preload()
        except BaseException:
            location.store.close()
            raise

    @classmethod
    def open(
        cls,
        name: str = "cluspr",
        home: str | Path | None = None,
        store: str | Path | None = None,
        create: bool = False,
        **options: Any,
    ) -> Self:
        """`options` are the fields of `Access`, `Creation` and `Conduct`, in `lifecycle/options.py`."""
        return cls(Location(*grouped({"name": name, "home": home, "store": store} | options)), create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._refresher.snapshot.files.clear()
        if replica := self._location.manifests.replica:
            replica.folder.close()
        self._location.store.close()

    @property
    def key_file(self) -> Path:
        """Without this file, or a copy of it, nothing can be read."""
        return self._location.keyring.load(self._refresher.snapshot.files.keys.header.key)[0]

    def read[T](self, action: Callable[[Searcher], T], context: ReadContext | None = None, current: str = "") -> T:
        """Run several steps on the current commit. The action may be run again, and a `Searcher` is no stable API.

        A caller who has just learnt which commit is `current` spares the request for that.
        """
        return self._refresher.read(lambda snapshot: action(Searcher(snapshot, context)), current)

    def search(
        self,
        query: str | Query = "",
        limit: int | None = None,
        mode: str = "semantic",
        *,
        offset: int = 0,
        all: bool = False,
        filter: str | Iterable[str] = (),
        sort: str | Iterable[str] = (),
        facets: str | Iterable[str] = (),
        buckets: int = BUCKETS,
        like: str | None = None,
        collapse: bool = False,
        passages: bool = False,
        routing: str | None = None,
        topics: int | None = None,
        plain: bool = False,
        timeout: float | None = None,
    ) -> Results:
        """The first `limit` hits (10), or with `all` every match. `plain` text has no syntax, but a `filter` has."""
        started = time.perf_counter()
        is_blank = not query and (filter or like)
        asked = Words(query) if plain and isinstance(query, str) and not is_blank else query
        filters, order, counted = (tuple(_listed(each)) for each in (filter, sort, facets))
        limit = 10 if limit is None and not all else limit
        options = SearchOptions(
            limit, offset, mode, all, routing, topics, filters, order, counted, buckets, like, collapse, passages
        )
        results = self.read(lambda searcher: searcher.search(asked, options), ReadContext(timeout))
        results.took_ms = round((time.perf_counter() - started) * 1000, 3)
        return results

    def knn(
        self, field: str, vector: Sequence[float], k: int = 10, *, filter: str | None = None, candidates: int = 0
    ) -> list[Hit]:
        """The documents with the nearest vectors, of those that pass the filter. More `candidates` make it surer."""
        found = self.read(lambda searcher: searcher.neighbours(field, vector, k, filter, candidates))
        pairs = zip(found.heads, found.scores.tolist(), strict=True)
        return [Hit(head.id, score, head.title, head.text[:LENGTH], head.fields, []) for head, score in pairs]

    def count(self, query: str | Query, *, timeout: float | None = None) -> int:
        """How many documents match the query's own words."""
        return self.read(lambda searcher: searcher.count(query), ReadContext(timeout))

    def get(self, id: str) -> Document:
        return self.read(lambda searcher: searcher.document(id))

    def get_many(self, ids: Sequence[str]) -> list[Document | None]:
        return self.read(lambda searcher: searcher.documents(ids))

    def export(self, query: str | Query | None = None) -> Iterator[Document]:
        """Every document, or every match. If some are damaged, the others come first and then `IntegrityError`."""
        return self._refresher.scan(lambda snapshot: None if query is None else Searcher(snapshot).matches(query))

    def original(self, id: str) -> Original:
        """The file or message that a document was made of. Unlike a search, this shows the store what is read."""
        from cluspr_es.index.retrieving import retrieve

        for found in retrieve(self._refresher, lambda snapshot: np.array([Searcher(snapshot).number(id)]), []):
            return found
        raise NotFoundError(f"The document {id!r} has no original. If it came from a file, index that again.")

    def export_originals(self, folder: str | Path, query: str | Query | None = None) -> Exported:
        """Write the originals of every document, or of every match, into a new or empty folder, with an index."""
        from cluspr_es.exporting.folder import write_folder
        from cluspr_es.index.retrieving import retrieve

        def select(snapshot: Snapshot) -> np.ndarray:
            return snapshot.live() if query is None else Searcher(snapshot).matches(query)

        lacking: list[str] = []
        return write_folder(Path(folder), retrieve(self._refresher, select, lacking), lacking)

    def topics(self) -> list[Topic]:
        return self.read(Searcher.topics)

    def typical(self, topic: int, limit: int = 10, *, passages: bool = False) -> list[Hit]:
        """Those of a topic's documents that best match its words."""
        return self.read(lambda searcher: searcher.typical(searcher.topic(topic), limit, passages))

    def status(self) -> Status:
        return self._refresher.read(lambda snapshot: describe(snapshot, self._location.manifests.replica))

    def sync(self) -> None:
        """Bring this machine's replica up to date now. Otherwise the first read that needs it does so."""
        self._refresher.sync()

    @property
    def is_syncing(self) -> bool:
        replica = self._location.manifests.replica
        return replica is not None and replica.fetching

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

        with writing(self._location.manifests, self._refresher.snapshot, self._location.conduct.wait, tidy) as session:
            yield session
        self._refresher.advance(session.lease.state, session.snapshot)

    def _write[T](self, action: Callable[[Session], T], again: bool = True, tidy: bool = True) -> T:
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
        from cluspr_es.writing.changes import add

        new = list(documents) if dry_run else documents
        return self._change(partial(add, documents=new, delete=_listed(delete)), dry_run, not isinstance(new, Iterator))

    def revise(self, decide: Callable[[Searcher], Revision]) -> Report:
        """Make the change that `decide` chooses, with no other writer in between."""
        from cluspr_es.writing.changes import revise

        return self._write(lambda session: revise(session, decide(Searcher(session.snapshot))))

    def add_vector_field(self, name: str, dimensions: int, similarity: str = "cosine") -> None:
        """From here on, a field of this name holds a vector for `knn`."""
        field = VectorField(name, dimensions, similarity)
        self.revise(lambda searcher: Revision(settings=searcher.settings.with_vector_field(field, searcher.fields)))

    def users(self) -> list[User]:
        return list(self.read(lambda searcher: searcher.team).users)

    def add_user(self, name: str, role: str) -> str:
        """Returns the user's token, of which only a hash is kept."""
        token = new_token(self.name)
        self.change_team(lambda team: team.with_user(name, role, token))
        return token

    def remove_user(self, name: str) -> None:
        self.change_team(lambda team: team.without_user(name))

    def change_team(self, change: Callable[[Team], Team]) -> None:
        self._write(lambda session: session.commit(replace(session.contents, team=change(session.contents.team))))

    def make_beside(self, name: str, maker: str = "") -> Collection:
        """A new collection in the same store, under the same key, and noted in this one's `team`."""
        from cluspr_es.lifecycle.siblings import make

        snapshot = self._refresher.read(lambda snapshot: snapshot)
        location, id = make(self._location, name, snapshot.settings, snapshot.files.keys.header)
        self.change_team(lambda team: team.with_made(name, Made(name, id, maker, snapshot.files.keys.header.key)))
        return Collection(location)

    def open_beside(self, made: Made) -> Collection:
        from cluspr_es.lifecycle.siblings import find

        return Collection(find(self._location, made))

    def trail(self) -> Trail:
        """Where this machine's service notes what its users do."""
        return Trail(self._location.home, self.name, lambda: self._refresher.snapshot.files.keys)

    def index(self, paths: Paths, *, source: str | None = None, **options: Any) -> Report:
        """Add and update documents from files and folders. `options` are the fields of `IndexOptions`."""
        from cluspr_es.writing.ingest import IndexOptions

        report, refusal = self._index(self._sources(paths, source), IndexOptions(**options))
        if refusal:
            raise UsageError(refusal)
        return report

    def watch(
        self, paths: Paths, *, source: str | None = None, stop: Event | None = None, **options: Any
    ) -> Iterator[Report]:
        """`index` now and whenever the files change, with a report each time, until `stop` is set."""
        from cluspr_es.writing.ingest import IndexOptions
        from cluspr_es.writing.watching import watch

        return watch(self._sources(paths, source), IndexOptions(**options), self._index, stop or Event())

    def _sources(self, paths: Paths, source: str | None) -> list[Listing]:
        from cluspr_es.writing.listing import list_sources

        return list_sources([paths] if isinstance(paths, str | Path) else paths, source, self._location.own_paths)

    def _index(self, listings: Sequence[Listing], asked: IndexOptions) -> tuple[Report, str]:
        """Also why the removals were refused, if they were. The rest is committed all the same."""
        from cluspr_es.writing.ingest import Ingest

        refusal = ""

        def run(snapshot: Snapshot, session: Session | None) -> Report:
            nonlocal refusal
            ingest = Ingest(snapshot, session, self._location.watermark.cache, asked)
            report, refusal = ingest.run(listings), ingest.refusal
            return report

        return self._change(run, asked.dry_run), refusal

    def index_arrived(
        self, arrived: Arrived, *, force: bool = False, forget_erasures: bool = False, dry_run: bool = False
    ) -> Report:
        """Add one batch of `read_stream`."""
        from cluspr_es.writing.changes import add_arrived

        return self._change(partial(add_arrived, arrived=arrived, force=force, forget=forget_erasures), dry_run)

    def delete(
        self,
        ids: Iterable[str] = (),
        *,
        query: str | Query | None = None,
        among: Sequence[str] | None = None,
        purge: bool = False,
        dry_run: bool = False,
    ) -> Report:
        """Remove documents by id, or every match. `among`, such as a dry run's `ids`, limits the matches to those.

        `purge` then leaves nothing of any document ever deleted, and keeps them from being indexed again.
        """
        from cluspr_es.writing.changes import remove

        wanted = _listed(ids)

        def run(snapshot: Snapshot, session: Session | None) -> Report:
            matches = np.empty(0, np.int32) if query is None else Searcher(snapshot).matches(query, Purpose.DESTROY)
            if among is not None:
                matches = np.intersect1d(matches, snapshot.find(among))
            report = remove(snapshot, session, wanted, matches, purge)
            if purge and session:
                self._location.watermark.cache.unlink(missing_ok=True)
            return report

        with self._location.store.freeing():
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
                session.commit(replace(session.contents, settings=replace(settings, vectors=True)))
            merge_due(session)

        self._write(run)

    def keep_originals(self) -> None:
        """From here on, `index` also stores each file or message itself."""

        def run(session: Session) -> None:
            session.commit(replace(session.contents, originals=session.contents.originals or Originals()))

        if not self._refresher.read(lambda snapshot: snapshot.manifest.originals):
            self._write(run)

    def compact(self) -> None:
        """Merge the segments, and free the space of deleted documents and of interrupted runs."""
        from cluspr_es.writing.purge import purge

        with self._location.store.freeing():
            self._write(partial(purge, compact=True))

    def repair(self, force: bool = False) -> list[Damage]:
        """Rebuild what is damaged from the stored text. With `force`, give up documents whose text is lost."""
        from cluspr_es.writing.repair import repair

        damage = self._write(lambda session: repair(session, force), tidy=False)
        if damage and self.verify().damage:
            raise IntegrityError("The collection is still damaged after the repair. The store is not keeping pages.")
        return damage

    def rotate_key(self) -> Path:
        """Reseal everything under a new key, also what was made beside it, and return the path of the key's file."""
        key = self._reseal()
        for made in self.read(lambda searcher: searcher.team).made:
            with suppress(NotFoundError), self.open_beside(moved := replace(made, key=key)) as beside:
                beside._reseal(key)
                self.change_team(partial(Team.replacing, old=made, new=moved))
        return self.key_file

    def _reseal(self, key: str | None = None) -> str:
        from cluspr_es.writing.resealing import rotate

        self._write(lambda session: rotate(session, self._location.keyring, key), tidy=False)
        self._location.watermark.cache.unlink(missing_ok=True)
        return self._refresher.snapshot.files.keys.header.key

    def copy(
        self,
        to: str | Path,
        *,
        ca_cert: str | Path | None = None,
        shards: int = 1,
        replicas: int | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Copy:
        """Make a sealed copy in another store, or bring an untouched earlier one up to date. The same key opens it."""
        from cluspr_es.lifecycle.copying import copy, destination

        target = destination(self._location, to, ca_cert, Creation(shards=shards, replicas=replicas))
        with closing(target.store):
            return copy(self._location, target, progress)

    def drop(self) -> None:
        """Delete the collection from its store. Its key is kept."""
        self._location.drop()
