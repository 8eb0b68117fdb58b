"""Copying a collection to another store, page by page and still sealed.

The copy starts as a manifest that says it is unfinished. Then every page that it lacks, or has in a damaged state, is
taken from the source and checked. Last, one swap makes it the source's commit. So an interrupted copy resumes, a second
one brings an earlier one up to date, and the source's writers never wait.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from cluspr_es.commit import features
from cluspr_es.commit.lease import Lease, hold
from cluspr_es.commit.manifest import Copied, Manifest
from cluspr_es.commit.manifest_store import random_id
from cluspr_es.commit.state import State
from cluspr_es.crypto.keys import PAGE, read_header
from cluspr_es.errors import BusyError, IntegrityError, UsageError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.lifecycle.location import Location
from cluspr_es.lifecycle.options import Creation
from cluspr_es.pages.download import Run, download
from cluspr_es.pages.file import File, damaged
from cluspr_es.pages.reader import FileReader
from cluspr_es.reports import Copy
from cluspr_es.store import canonical, is_server
from cluspr_es.store.base import CENTRAL, ConflictError, topic_index
from cluspr_es.topics import statistics

Progress = Callable[[int, int], None]  # bytes done, bytes in all

_OWN_LOGIN = "CLUSPR_TO_"
_ATTEMPTS = 10


def destination(source: Location, store: str | Path, ca_cert: str | Path | None, creation: Creation) -> Location:
    """One server's credentials are never sent to another."""
    if not str(store).strip() or canonical(store) == source.address:
        raise UsageError(f"The collection is in {source.address}. Name another store for its copy.")
    is_apart = is_server(source.address) or any(name.startswith(_OWN_LOGIN) for name in os.environ)
    ca_cert = ca_cert or (None if is_apart else source.access.ca_cert)
    access = with_fields(source.access, store=store, ca_cert=ca_cert, reads=None, offline=False, accept_rollback=False)
    target = Location(access, creation, source.conduct, _OWN_LOGIN if is_apart else "CLUSPR_")
    target.manifests.unlock = source.keyring.unlock  # so that a passphrase is asked for once
    return target


def copy(source: Location, target: Location, progress: Progress | None) -> Copy:
    state = source.manifests.read()
    features.require(state.manifest.requires.write, "Copying")
    if chosen := source.home.chosen(source.name):
        source.home.choose(source.name, chosen)  # a second store must not leave the name in doubt
    _begin(target, state)
    with hold(target.manifests, target.conduct.wait) as lease:
        _require_earlier_copy(target, lease.manifest, state.manifest)
        transfer = _Transfer(source, lease, progress)
        state = transfer.whole(state)
        _change_over(lease, state)
    return Copy(source.name, source.address, target.address, state.manifest.documents, transfer.pages, transfer.sent)


def _begin(target: Location, state: State) -> None:
    if not target.store.manifest():
        target.require_empty()
        target.store.create([CENTRAL])
        with suppress(ConflictError):
            target.manifests.create(state.manifest.settings, state.keys, Copied("", 0))
    found = target.store.manifest()
    if found and read_header(found[0]).collection != state.keys.header.collection:
        raise UsageError(f"{target.address} has another collection called {target.name!r}. Nothing was copied.")


def _age(manifest: Manifest) -> int:
    copied = manifest.copied or Copied("", 0)
    return copied.age + (0 if copied.generation == manifest.generation else manifest.sequence)


def _require_earlier_copy(target: Location, there: Manifest, here: Manifest) -> None:
    if there.generation == here.generation:  # dropping it, as advised below, could be the end of the only one
        raise UsageError(f"{target.address} is the same store under another address, or an image of it.")
    if not there.copied or there.copied.generation not in ("", there.generation):
        problem = "is not an untouched copy"
    elif there.copied.age > _age(here):
        problem = "is a later copy than this one"
    else:
        return
    raise UsageError(
        f"The collection {target} {problem}, so nothing was copied. "
        f"To replace it all the same, first run: cluspr drop --store {target.address}"
    )


class _Transfer:
    def __init__(self, source: Location, lease: Lease, progress: Progress | None) -> None:
        self.pages = self.sent = 0
        self._source = source
        self._lease = lease
        self._progress = progress
        self._done: set[File] = set()

    def whole(self, state: State) -> State:
        """The commit whose files are all there now: this one, or a later if a writer has deleted some meanwhile."""
        for _ in range(_ATTEMPTS):
            try:
                self._files_of(state)
                return state
            except IntegrityError:
                earlier, state = state, self._source.manifests.read()
                if state.manifest.generation == earlier.manifest.generation:
                    raise
            finally:
                self._lease.uploader.drain()
        raise BusyError("The collection kept changing while it was copied. Run this again; it resumes.")

    def _files_of(self, state: State) -> None:
        manifest, store = state.manifest, self._lease.store
        files = sorted(manifest.live_files(), key=lambda file: file.id)
        store.create(sorted({*map(topic_index, range(len(manifest.clustering.topics))), *(f.index for f in files)}))
        self.pages = sum(file.stored_pages for file in files)
        wanted = [Run(file, range(file.stored_pages)) for file in files if file not in self._done]
        left = sum(len(run.numbers) for run in wanted)
        for run, pages in download(store, state.keys, wanted):
            if lacking := [number for number, page in zip(run.numbers, pages, strict=True) if page is None]:
                self._send(state, run.file, lacking)
            if run.numbers.stop == run.file.stored_pages:
                self._done.add(run.file)
            left -= len(run.numbers)
            if self._progress:
                self._progress((self.pages - left) * PAGE, self.pages * PAGE)

    def _send(self, state: State, file: File, numbers: list[int]) -> None:
        cipher = state.keys.file(file.id)
        addresses = [(file.index, cipher.page_id(number)) for number in numbers]
        found = zip(numbers, addresses, self._source.store.get(addresses), strict=True)
        records = [(*address, page) for number, address, page in found if page and cipher.opens(number, page)]
        if len(records) < len(numbers):
            raise damaged(file)
        self._lease.uploader.add(records)
        self.sent += len(records)


def _change_over(lease: Lease, state: State) -> None:
    source, generation = state.manifest, random_id()
    must_scrub = (lease.manifest.purges, lease.state.keys.header.key) != (source.purges, state.keys.header.key)

    def as_source(old: Manifest) -> Manifest:
        copied, keys = Copied(generation, _age(source)), source.former_keys
        new = replace(old.holding(source.contents), retired=(), resealing=None, untidy=True)
        return replace(new, generation=generation, copied=copied, former_keys=keys)

    lease.store.settle()
    lease.swap(as_source, state.keys)
    lease.sweep()
    if source.settings.open_statistics:
        statistics.publish(Snapshot(FileReader(lease.store, state.keys), lease.manifest), None)
    if must_scrub:
        lease.store.scrub()
