"""One turn as the collection's writer, and the steps that every kind of change shares."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
from msgspec.structs import replace

from cluspr_es.clustering import how_many
from cluspr_es.commit.lease import DisplacedError, Lease, hold
from cluspr_es.commit.manifest import Contents
from cluspr_es.commit.manifest_store import ManifestStore
from cluspr_es.commit.replica import SupersededError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import Uploader
from cluspr_es.segment.builder import Builder, Draft
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.inverted import CENTRAL_LIMIT, Placement, write_inverted
from cluspr_es.segment.postings import Lists
from cluspr_es.store.base import topic_index
from cluspr_es.topics import statistics

_PER_TOPIC = 16


@contextmanager
def writing(manifests: ManifestStore, earlier: Snapshot | None, wait: float, tidy: bool = True) -> Iterator[Session]:
    """Cleans up after the last writer first, and afterwards deletes what has outlived its grace.

    Only a migration comes with no `earlier` snapshot, and only it may meet an earlier format.
    """
    replica = manifests.replica
    if replica:
        with suppress(SupersededError):
            replica.sync()  # most of it, before other writers are kept waiting
    with hold(manifests, wait) as lease, ExitStack() as stack:
        if replica:
            stack.enter_context(replica.writing())
        pool = stack.enter_context(ThreadPoolExecutor(4, "cluspr-build"))
        if earlier:
            lease.state.require_usable()
        if tidy and lease.manifest.untidy:
            lease.sweep()
        keys = lease.state.keys
        files = (
            earlier.files
            if earlier and earlier.files.keys is keys
            else FileReader(manifests.store, keys, None, replica)
        )
        session = Session(lease, Snapshot(files, lease.manifest, earlier), lease.uploader, pool)
        is_open = lease.manifest.settings.open_statistics
        before = statistics.catch_up(session.snapshot) if is_open and tidy else None
        generation = lease.manifest.generation
        yield session
        if is_open and (before is None or generation != lease.manifest.generation):
            statistics.publish(session.snapshot, before)
        with suppress(DisplacedError):  # the work is done, and our successor will collect
            lease.collect()
            if session.indices > len(lease.manifest.clustering.topics):
                lease.drop_spare_indices()


class Session:
    def __init__(self, lease: Lease, snapshot: Snapshot, uploader: Uploader, pool: ThreadPoolExecutor) -> None:
        self.lease = lease
        self.snapshot = snapshot
        self.uploader = uploader
        self.pool = pool
        self.indices = 0  # of topics, known to exist
        self._expected: Future[None] | None = None

    @property
    def contents(self) -> Contents:
        return self.snapshot.manifest.contents

    def view(self, contents: Contents) -> Snapshot:
        """The collection as it would be with these contents, readable before any commit."""
        self.uploader.drain()
        return Snapshot(self.snapshot.files, self.snapshot.manifest.holding(contents), self.snapshot)

    def view_of(self, segments: tuple[SegmentInfo, ...]) -> Snapshot:
        return self.view(replace(self.contents, segments=segments))

    def commit(self, contents: Contents, settle: bool = True) -> None:
        """Amid a long run there is no need to `settle` the store: a server does that every half minute."""
        self.lease.commit(contents, settle)
        self.follow_commit()
        self.snapshot = Snapshot(self.snapshot.files, self.lease.manifest, self.snapshot)

    def follow_commit(self) -> None:
        """The replica takes in the uploads that were committed, and lets go of what was dropped."""
        if replica := self.lease.manifests.replica:
            with suppress(SupersededError):  # our successor has committed already
                replica.sync()

    def builder(self) -> Builder:
        snapshot, settings = self.snapshot, self.snapshot.settings
        model = snapshot.model if settings.vectors else None
        return Builder(self.uploader, snapshot.analyzer, model, self.pool, settings.vector_fields)

    def finish(self, builder: Builder, older: tuple[SegmentInfo, ...]) -> Draft:
        draft = builder.finish()
        if self.snapshot.settings.open_statistics:
            return statistics.choose_keywords(self.view_of((*older, draft.info)), draft, self.uploader)
        return draft

    def expect_topics(self, documents: int, more_may_come: bool = False) -> None:
        """So many first documents will fill their topics, so the server can create indices while we work."""
        most = self.snapshot.settings.max_topics
        if not most or self.snapshot.topics or self._expected:
            return
        allowed = how_many(documents, most)
        if documents >= allowed * _PER_TOPIC and (allowed == most or not more_may_come):
            self._expected = self.pool.submit(self._create, allowed)

    def create_indices(self, topics: int) -> None:
        if self._expected:
            self._expected.result()
        self._create(topics)

    def _create(self, topics: int) -> None:
        if topics > self.indices:
            self.lease.store.create([topic_index(topic) for topic in range(topics)])
            self.indices = topics

    def invert(
        self, info: SegmentInfo, tokens: np.ndarray, lists: Lists, placement: Placement, novel: np.ndarray, topics: int,
        by_topic: bool = False,
    ) -> SegmentInfo:  # fmt: skip
        """Give a segment its lexicon and postings: in the sub-indices if it is large enough, or if `by_topic`."""
        places = topics if by_topic or len(lists.data) > CENTRAL_LIMIT else 0
        self.create_indices(places)
        return replace(info, inverted=write_inverted(self.uploader, tokens, lists, placement, novel, places))
