"""Reading a collection that others may be changing."""

import threading
from array import array
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from cluspr_es.commit.manifest_store import ManifestStore, State
from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError, UsageError
from cluspr_es.index.salvage import salvage
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.reader import FileReader

T = TypeVar("T")

_ATTEMPTS = 8
_MAYBE_STALE = IntegrityError, UsageError  # a page, a field or an id may be missing only from an old manifest


class Refresher:
    def __init__(self, manifests: ManifestStore, state: State, cache_mb: int | None) -> None:
        self._manifests = manifests
        self._cache_mb = cache_mb
        self._lock = threading.Lock()
        self._current = state, self._first(state)

    def _first(self, state: State) -> Snapshot:
        state.require_current_format()
        files = FileReader(self._manifests.store, state.keys, self._cache_mb)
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
                    snapshot.files.lists.clear()
                    snapshot.files.follow(state.manifest.files())
                    snapshot = Snapshot(snapshot.files, state.manifest, loaded or snapshot)
                self._current = state, snapshot
            return snapshot

    def _moved_from(self, snapshot: Snapshot) -> bool:
        return self.advance(self._manifests.read()).manifest.generation != snapshot.manifest.generation

    def read(self, action: Callable[[Snapshot], T]) -> T:
        """Run an action on the current collection.

        It runs on the last snapshot while the manifest's version is asked for, and again if that has moved on.
        """
        state, snapshot = self._current
        try:
            result, version = self._manifests.store.version_during(lambda: action(snapshot))
            if version == state.version or not self._moved_from(snapshot):
                return result
        except _MAYBE_STALE:
            if not self._moved_from(snapshot):
                raise
        for _ in range(_ATTEMPTS):
            snapshot = self.snapshot
            try:
                return action(snapshot)
            except _MAYBE_STALE:
                if not self._moved_from(snapshot):
                    raise
        return action(self.snapshot)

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
                elif self._moved_from(snapshot):
                    break
                else:
                    damaged += found
            else:
                if damaged:
                    raise IntegrityError(f"{damaged:,} damaged documents were left out. `cluspr verify` names them.")
                return
