"""Reading a collection that others may be changing."""

import threading
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from cluspr_es.commit.manifest_store import ManifestStore
from cluspr_es.commit.replica import SupersededError
from cluspr_es.commit.state import State
from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError, UsageError
from cluspr_es.index.salvage import salvage
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.reader import FileReader

_ATTEMPTS = 10
_REMEMBERED = 256  # commits


class _Outcome[T]:
    """A page, a field or an id may be missing only from an old manifest, so such errors wait for the check."""

    __slots__ = ("error", "value")
    value: T

    def __init__(self, action: Callable[[Snapshot], T], snapshot: Snapshot) -> None:
        self.error: Exception | None = None
        try:
            self.value = action(snapshot)
        except (IntegrityError, UsageError) as error:
            self.error = error

    def result(self) -> T:
        if self.error:
            raise self.error
        return self.value


class Refresher:
    def __init__(self, manifests: ManifestStore, state: State, cache_mb: int | None) -> None:
        self._manifests = manifests
        self._cache_mb = cache_mb
        self._lock = threading.Lock()
        self._current = state, self._first(state)
        self._reached = deque([state.manifest.generation], _REMEMBERED)

    def _first(self, state: State) -> Snapshot:
        state.require_usable()
        files = FileReader(self._manifests.store, state.keys, self._cache_mb, self._manifests.replica)
        files.follow(state.manifest.files())
        return Snapshot(files, state.manifest)

    @property
    def snapshot(self) -> Snapshot:
        """The latest that this process has seen."""
        return self._current[1]

    def advance(self, state: State, loaded: Snapshot | None = None) -> Snapshot:
        """Move on to a manifest, keeping what is already loaded of its segments."""
        with self._lock:
            old, snapshot = self._current
            if (
                state.manifest.sequence >= old.manifest.sequence
                or state.keys.header.collection != old.keys.header.collection
            ):
                if state.keys is not old.keys:
                    snapshot.files.clear()
                    snapshot = self._first(state)
                elif state.manifest.generation != old.manifest.generation:
                    is_purged = state.manifest.purges != old.manifest.purges
                    (snapshot.files if is_purged else snapshot.files.lists).clear()
                    snapshot.files.follow(state.manifest.files())
                    snapshot = Snapshot(snapshot.files, state.manifest, loaded or snapshot)
                self._current = state, snapshot
                if state.manifest.generation != old.manifest.generation:
                    self._reached.append(state.manifest.generation)
            return snapshot

    def _has_reached(self, generation: str) -> bool:
        with self._lock:
            return generation in self._reached

    def _moved_from(self, snapshot: Snapshot) -> bool:
        return self.advance(self._manifests.read()).manifest.generation != snapshot.manifest.generation

    def _is_outdated(self, snapshot: Snapshot) -> bool:
        """After a failed read. With a replica, the store must not learn that this read, and not another, has failed."""
        replica = self._manifests.replica
        return (not replica or replica.is_behind_home(snapshot.manifest.generation)) and self._moved_from(snapshot)

    def _synced(self) -> tuple[State, Snapshot]:
        """The latest that this process has seen, once the replica has its files."""
        while replica := self._manifests.replica:
            snapshot = self.snapshot
            try:
                if replica.sync() or not self._moved_from(snapshot):  # pages are also missing once they are dropped
                    break
            except SupersededError:
                self.advance(self._manifests.read())
        return self._current

    def preload(self) -> None:
        """Spare the first search what can be read without knowing it, and without asking the store."""
        if (replica := self._manifests.replica) and replica.is_ready():
            with suppress(IntegrityError):  # the search that needs it says so
                self.snapshot.preload()

    def sync(self) -> None:
        """Catch up now, and look again at every file of the replica."""
        self.advance(self._manifests.read())
        if replica := self._manifests.replica:
            replica.doubt()
        self._synced()
        self.preload()

    def read[T](self, action: Callable[[Snapshot], T], current: str = "") -> T:
        """Run an action on the current collection.

        It runs on the last snapshot while the manifest's version is asked for, and again if that has moved on. That is
        the only request whether it succeeds or fails, so the store cannot tell a bad query or an unknown id.
        """
        if current and not self._has_reached(current):
            self.advance(self._manifests.read())
        state, snapshot = self._synced()
        attempt = partial(_Outcome, action, snapshot)
        outcome, version = (attempt(), state.version) if current else self._manifests.store.version_during(attempt)
        is_stale = version != state.version and self._moved_from(snapshot)
        for _ in range(_ATTEMPTS):
            if not (is_stale or (isinstance(outcome.error, IntegrityError) and self._is_outdated(snapshot))):
                break
            snapshot, is_stale = self._synced()[1], False
            outcome = _Outcome(action, snapshot)
        return outcome.result()

    def scan(self, select: Callable[[Snapshot], np.ndarray | None]) -> Iterator[Document]:
        """Every selected document once, even if commits replace the files meanwhile. Damage raises only at the end."""
        given = array("q")
        while True:
            snapshot, numbers = self.read(lambda snapshot: (snapshot, select(snapshot)))
            skip, damaged = set(given), 0
            for found in salvage(snapshot, numbers):
                if isinstance(found, list):
                    fresh = [document for document in found if hash(document.id) not in skip]
                    given.extend([hash(document.id) for document in fresh])
                    yield from fresh
                elif self._is_outdated(snapshot):
                    break
                else:
                    damaged += found
            else:
                if damaged:
                    raise IntegrityError(f"{damaged:,} damaged documents were left out. `cluspr verify` names them.")
                return
