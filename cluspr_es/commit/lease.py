"""The right to write, and the order of a commit: upload, swap the manifest, and only then delete.

The lease merely keeps writers out of each other's way. Safety comes from the swap, which fails for a displaced writer.
"""

import hashlib
import os
import platform
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched

import numpy as np
from filelock import FileLock, Timeout
from msgspec.structs import replace

from cluspr_es.commit import features
from cluspr_es.commit.manifest import Contents, Holder, Manifest, Retired
from cluspr_es.commit.manifest_store import ManifestStore, random_id
from cluspr_es.commit.state import State
from cluspr_es.crypto.keys import Keys
from cluspr_es.errors import BusyError, ClusprError, IntegrityError, StoreError, UsageError
from cluspr_es.pages.arrays import locate
from cluspr_es.pages.file import File
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import Uploader
from cluspr_es.store.base import CENTRAL, STATISTICS, Address, ConflictError, ReadOnlyError, topic_index

TERM = 10.0  # seconds that a lease outlives its last renewal
GRACE = 10.0  # seconds that a dropped file outlives its commit, for searches in progress

Change = Callable[[Manifest], Manifest]


class DisplacedError(BusyError):
    """Another writer took the lease. Nothing since the last commit was kept."""


def _busy(manifests: ManifestStore) -> BusyError:
    return BusyError(f"Another writer holds the collection {manifests.name!r}. Run this again when it has finished.")


def _displaced(manifests: ManifestStore) -> DisplacedError:
    return DisplacedError(f"Another writer took over the collection {manifests.name!r}. Run this again.")


def _packed(ids: Iterator[str]) -> np.ndarray:
    """As objects, the ids of a few gigabytes of pages would take hundreds of megabytes."""
    pieces = [np.array(some) for some in batched(map(str.encode, ids), 100_000, strict=False)]
    return np.concatenate([np.empty(0, "S20"), *pieces])


@contextmanager
def _turn(manifests: ManifestStore, deadline: float) -> Iterator[None]:
    """Writers of one home queue on a file. The second lock keeps a busy writer from cutting in."""
    lock, queue = (FileLock(f"{manifests.watermark.lock}{suffix}", mode=0o600) for suffix in ("", "-next"))
    try:
        with queue.acquire(max(0.0, deadline - time.monotonic()), 0.01):
            lock.acquire(max(0.0, deadline - time.monotonic()), 0.01)
    except Timeout:
        raise _busy(manifests) from None
    except OSError as error:
        raise ReadOnlyError(f"Cannot write {lock.lock_file}: {error.strerror}. Check space and permissions.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def hold(manifests: ManifestStore, wait: float) -> Iterator[Lease]:
    deadline = time.monotonic() + wait
    with _turn(manifests, deadline):
        lease = Lease(manifests, deadline)
        try:
            yield lease
        except BaseException as error:
            with suppress(ClusprError):
                lease.release(failed=not isinstance(error, UsageError))
            if lease.displaced and isinstance(error, IntegrityError | StoreError):
                raise _displaced(manifests) from error  # its successor may have deleted what it was using
            raise
        lease.release()


class Lease:
    def __init__(self, manifests: ManifestStore, deadline: float) -> None:
        self.manifests = manifests
        self.store = manifests.store
        self._id = random_id()
        self._home = hashlib.sha256(os.fsencode(f"{platform.node()} {manifests.watermark.lock}")).hexdigest()[:16]
        self._lock = threading.RLock()
        self.displaced = False
        self._acquire(deadline)
        self.uploader = Uploader(self.store, self.state.keys, manifests.replica)
        self._committed = 0
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="cluspr-lease", daemon=True)
        self._renewer.start()

    @property
    def manifest(self) -> Manifest:
        return self.state.manifest

    @property
    def bulky(self) -> bool:
        """Whether enough has been sent since the last commit to be worth settling."""
        return self.uploader.sent - self._committed > 256

    def _holder(self) -> Holder:
        return Holder(self._id, self._home, time.time() + TERM)

    def _acquire(self, deadline: float) -> None:
        while True:
            self.state: State = self.manifests.read()
            features.require(self.manifest.requires.write, "Writing to")
            holder = self.manifest.holder
            if holder and holder.id == self._id:
                return  # our swap arrived though its answer did not
            # We hold this home's file lock, so a holder from this home is dead. So is one that has stopped renewing.
            if not holder or holder.home == self._home or self.manifests.unchanged_for(self.state) > TERM:
                taken = replace(self.manifest, holder=self._holder(), untidy=self.manifest.untidy or bool(holder))
                with suppress(ConflictError):
                    self.state = self.manifests.swap(self.state, taken, random_id(), self.state.keys)
                    return
            if time.monotonic() > deadline:
                raise _busy(self.manifests)
            time.sleep(random.uniform(0.005, 0.05))

    def _confirm(self) -> None:
        self.swap(lambda manifest: manifest)

    def _renew(self) -> None:
        while not self._done.wait(TERM / 4):
            with suppress(ClusprError):  # the writer meets the same failure at its next swap
                self._confirm()

    def swap(self, change: Change, keys: Keys | None = None, release: bool = False) -> None:
        """Change the manifest. When this raises `StoreError`, the change may or may not have been made."""
        with self._lock:
            for _ in range(8):
                if not self.manifest.holder or self.manifest.holder.id != self._id:
                    break
                id, changed = random_id(), replace(change(self.manifest), holder=None if release else self._holder())
                try:
                    self.state = self.manifests.swap(self.state, changed, id, keys or self.state.keys)
                    return
                except ConflictError:
                    self.state = self.manifests.read()
                    if id in self.manifest.swaps:
                        return
            self.displaced = True
            raise _displaced(self.manifests)

    def commit(self, contents: Contents, settle: bool = True) -> None:
        """Publish new contents once their files are durable, and retire the files that they drop."""
        self.uploader.drain()
        if settle and self.bulky:
            self.store.settle()
        generation = random_id()

        def publish(old: Manifest) -> Manifest:
            new = old.holding(contents)
            dropped = tuple(old.live_files() - new.live_files())
            retired = (*old.retired, Retired(dropped, time.time() + GRACE)) if dropped else old.retired
            return replace(new, generation=generation, retired=retired)

        self.swap(publish)
        self._committed = self.uploader.sent

    def _delete(self, addresses: Iterable[Address]) -> None:
        for some in batched(addresses, 10_000, strict=False):
            self.store.delete(some)

    def discard(self, files: Iterable[File]) -> None:
        """Delete files that no manifest names or will name."""
        self._delete(FileReader(self.store, self.state.keys).addresses(files))

    def collect(self, now: bool = False) -> None:
        """Delete the retired files whose grace is over, or all of them."""
        over = [entry for entry in self.manifest.retired if now or entry.until < time.time()]
        if over:
            files = [file for entry in over for file in entry.files]
            self.discard(files)
            self.swap(lambda old: replace(old, retired=tuple(entry for entry in old.retired if entry not in over)))
            if any(file.index not in self._needed() for file in files):
                self.drop_spare_indices()

    def _needed(self) -> set[str]:
        manifest = self.manifest
        topics = map(topic_index, range(len(manifest.clustering.topics)))
        return {
            CENTRAL,
            STATISTICS,
            *topics,
            *(file.index for file in manifest.live_files() | manifest.retired_files()),
        }

    def drop_spare_indices(self) -> None:
        """A successor sweeps these away before it fills any, so a drop that comes late finds them gone."""
        if spare := sorted(set(self.store.indices()) - self._needed()):
            self.store.drop(spare, confirm=self._confirm)

    def sweep(self) -> None:
        """Delete pages that nothing names. Whoever uploaded one before the listing can no longer commit it."""
        listed = {index: _packed(self.store.ids(index)) for index in self.store.indices() if index != STATISTICS}
        self.swap(lambda old: replace(old, resealing=old.resealing and old.resealing.from_the_start()))
        named, reader = (
            self.manifest.live_files() | self.manifest.retired_files(),
            FileReader(self.store, self.state.keys),
        )
        for index, ids in listed.items():
            kept = _packed(id for _, id in reader.addresses(file for file in named if file.index == index))
            orphans = np.delete(ids, locate(np.sort(kept), ids)[0])
            self._delete((index, id.decode()) for id in orphans)
        self.drop_spare_indices()
        self.swap(lambda old: replace(old, untidy=False))
        self._committed = self.uploader.sent

    def abandon(self) -> None:
        """Stop renewing, and leave the manifest alone from now on."""
        self._done.set()
        self._renewer.join()
        self.uploader.close()

    def release(self, failed: bool = False) -> None:
        if self._done.is_set():
            return
        self.abandon()
        untidy = failed or self.uploader.sent > self._committed
        with suppress(DisplacedError):  # what was committed stays committed
            self.swap(lambda old: replace(old, untidy=old.untidy or untidy), release=True)
        if self.displaced and untidy:
            self._ask_for_sweep()

    def _ask_for_sweep(self) -> None:
        """Our successor's sweep may have come before our last upload."""
        with suppress(ConflictError):
            state = self.manifests.read()
            self.manifests.swap(state, replace(state.manifest, untidy=True), random_id(), state.keys)
