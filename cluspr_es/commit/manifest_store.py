"""Reading and swapping the manifest, and noticing when the store shows an old or a foreign one."""

import hashlib
import os
import time
from collections.abc import Callable

from msgspec.structs import replace

from cluspr_es.commit.manifest import RECENT_SWAPS, Copied, Manifest
from cluspr_es.commit.replica import Replica
from cluspr_es.commit.settings import Settings
from cluspr_es.commit.state import State
from cluspr_es.crypto.keys import Header, Keys, read_header
from cluspr_es.edge.home import Known
from cluspr_es.edge.watermark import Watermark
from cluspr_es.errors import IntegrityError, NotFoundError, RollbackError
from cluspr_es.pages.offline import OfflineStore
from cluspr_es.store.base import PageStore, Version

_ACCEPT = "If you restored or recreated it on purpose, run the command once with --accept-rollback."
_LAG = (0.05, 0.15, 0.3, 0.5, 1.0)  # seconds between reads of a manifest that is behind


class _BehindError(Exception):
    """An earlier manifest than was seen: a rollback, unless a replica of its shard is only lagging."""


def random_id() -> str:
    return os.urandom(8).hex()


def _pledge(legacy: str) -> str:
    return hashlib.sha256(legacy.encode()).hexdigest()


class ManifestStore:
    def __init__(self, name: str, store: PageStore, watermark: Watermark, unlock: Callable[[Header], Keys]) -> None:
        self.name = name
        self.store = store
        self.watermark = watermark
        self.replica: Replica | None = None  # is told of every manifest
        self.unlock = unlock
        self._unchanged: tuple[Version | None, float] = None, 0.0

    def unchanged_for(self, state: State) -> float:
        """Seconds on this machine's clock since it first asked this about that very manifest."""
        if self._unchanged[0] != state.version:
            self._unchanged = state.version, time.monotonic()
        return time.monotonic() - self._unchanged[1]

    def read(self, accept_rollback: bool = False) -> State:
        if isinstance(self.store, OfflineStore):  # an earlier commit is what was asked for
            return self._read(None)
        known = None if accept_rollback else self.watermark.recall()
        for pause in (*_LAG, None):
            try:
                state = self._read(known)
                break
            except _BehindError as error:
                if pause is None:
                    raise RollbackError(str(error)) from None
                time.sleep(pause)
        self._remember(state, force=accept_rollback)
        return state

    def _read(self, known: Known | None) -> State:
        found = self.store.manifest()
        where = f"{self.name!r} in {self.store.location}"
        if found is None and known:
            raise IntegrityError(
                f"The collection {where} is gone, or has lost its manifest. "
                "Restore it from a backup, or forget it with `cluspr drop`."
            )
        if found is None:
            raise NotFoundError(f"There is no collection {where}.")
        header = read_header(found[0])
        if known and known.collection != header.collection:
            raise RollbackError(f"The collection {where} was replaced by another. {_ACCEPT}")
        keys = self.unlock(header)
        manifest = Manifest.decode(keys.open_manifest(found[0]))
        if manifest.name != self.name:
            raise IntegrityError(f"The collection {where} has the manifest of {manifest.name!r}. Restore its own.")
        if known and not manifest.includes(known.sequence, known.swap):
            kind = _BehindError if manifest.sequence < known.sequence else RollbackError
            raise kind(f"The collection {where} was rolled back: this machine has seen a later one. {_ACCEPT}")
        if known and known.pledge not in map(_pledge, (keys.legacy, *manifest.former_keys)):
            raise RollbackError(f"The collection {where} is under a key that did not succeed {known.key}. {_ACCEPT}")
        return State(manifest, found[1], keys)

    def create(self, settings: Settings, keys: Keys, copied: Copied | None = None) -> State:
        first = random_id()
        empty = Manifest(settings, 0, (first,), first, name=self.name, copied=copied)
        return self._write(empty.holding(empty.contents), None, keys)

    def swap(self, base: State, manifest: Manifest, id: str, keys: Keys) -> State:
        swaps = (*base.manifest.swaps, id)[-RECENT_SWAPS:]
        if keys.header.key != base.keys.header.key:
            manifest = replace(manifest, former_keys=(*manifest.former_keys, base.keys.legacy))
        return self._write(replace(manifest, sequence=base.manifest.sequence + 1, swaps=swaps), base.version, keys)

    def _write(self, manifest: Manifest, expected: Version | None, keys: Keys) -> State:
        state = State(manifest, self.store.swap(keys.seal_manifest(manifest.encode()), expected), keys)
        self._remember(state, force=expected is None)
        return state

    def _remember(self, state: State, force: bool = False) -> None:
        manifest, (collection, key, _), pledge = state.manifest, state.keys.header, _pledge(state.keys.legacy)
        seen = Known(collection=collection, sequence=manifest.sequence, swap=manifest.swaps[-1], key=key, pledge=pledge)
        self.watermark.remember(replace(seen, generation=manifest.generation), force=force)
        if self.replica:
            self.replica.meet(state)
