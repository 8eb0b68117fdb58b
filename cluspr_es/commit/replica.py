"""The edge's sealed copy of a collection's files, which keeps searches from the store.

**What an edge asks of the store depends on the manifests that it has seen, never on a query, an id or a hit.** So it
fetches every file that a manifest names before it looks at any of those. A page that the store withholds stays a hole:
asking for it again when a search needed it would tell the store what the search had read.
"""

import hashlib
import logging
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from cluspr_es.commit.state import State
from cluspr_es.crypto.keys import PAGE, PAYLOAD, FileCipher, Keys
from cluspr_es.edge.watermark import Watermark
from cluspr_es.errors import IntegrityError, StoreError
from cluspr_es.pages.download import Run
from cluspr_es.pages.file import File, damaged
from cluspr_es.pages.replica_folder import COMMIT, EPOCH, Handle, ReplicaFolder
from cluspr_es.store.base import PageStore

log = logging.getLogger("cluspr_es")

_WORTH_TELLING = 16 << 20  # bytes
_TRIES = 5
_EVERY = 1.0  # seconds between lines of progress


class SupersededError(IntegrityError):
    """Another thread or process of this home has moved the replica on to a later commit."""

    def __init__(self) -> None:
        super().__init__("The collection kept changing while it was read. Run this again.")


class Replica:
    """Threads, and the processes of one home, share it. `offline`, it never changes and never asks the store."""

    def __init__(self, store: PageStore, watermark: Watermark, state: State, offline: bool) -> None:
        self.folder = ReplicaFolder(watermark.replica)
        self.fetching = False
        self.fetched = 0  # bytes, by this object
        self._store = store
        self._watermark = watermark
        self._offline = offline
        self._state = state
        self._synced = self._epoch = ""
        self._lock = threading.RLock()
        self._uncommitted: set[bytes] = set()  # the ids of a writer's files that no manifest has named yet
        self.meet(state)

    def meet(self, state: State) -> None:
        """Take note of a manifest. After a purge or a rotation, what it no longer names goes at once."""
        known = self._state
        if (
            state.manifest.sequence < known.manifest.sequence
            and state.keys.header.collection == known.keys.header.collection
        ):
            return
        self._state, epoch = state, _epoch(state)
        if epoch != self._epoch and not self._offline and (present := self.folder.sizes()) and epoch not in present:
            with self._refusing(), suppress(FileNotFoundError), self.folder.locked():
                if not self._is_superseded(state):
                    self.folder.prune(_names(state))
                    self.folder.note(epoch)
        self._epoch = epoch

    def is_behind_home(self, generation: str) -> bool:
        """Whether a process of this home has seen another commit, which is how files come to leave the replica."""
        known = self._watermark.recall()
        return self._offline or (known is not None and known.generation != generation)

    def _is_superseded(self, state: State) -> bool:
        known, manifest = self._watermark.recall(), state.manifest
        return known is not None and known.sequence > manifest.sequence and known.generation != manifest.generation

    def doubt(self) -> None:
        """Have the next sync look at the files again."""
        self._synced = ""

    def sync(self) -> bool:
        """Hold the files of the latest manifest that was met, and no others. False if the store lacked some pages."""
        if self._offline or self._synced == self._state.manifest.generation:
            return True
        with self._lock:
            state = self._state
            if self._synced == state.manifest.generation:
                return True
            whole = self._is_current(state) or self._catch_up(state)
            self.folder.close()
            self._synced = state.manifest.generation
            return whole

    def is_ready(self) -> bool:
        """Whether it has the latest manifest's files already."""
        state = self._state
        if self._is_current(state):
            self._synced = state.manifest.generation
        return self._synced == state.manifest.generation

    def _is_current(self, state: State) -> bool:
        present = self.folder.sizes()
        files = {file.id.hex(): file.stored_pages * PAGE for file in _files(state)}
        return present.keys() == _names(state) and files.items() <= present.items()

    def _catch_up(self, state: State) -> bool:
        self.fetching = True
        try:
            with self._refusing():
                for _ in range(_TRIES):
                    with suppress(FileNotFoundError):  # the folder was deleted meanwhile
                        return self._replace(state)
                return self._replace(state)
        finally:
            self.fetching = False

    def _replace(self, state: State) -> bool:
        names = _names(state)
        with self.folder.locked():
            if self._is_superseded(state):
                raise SupersededError
            wanted = self.folder.lacking(_files(state))
            if _size(wanted) > shutil.disk_usage(self.folder.path).free:
                self.folder.prune(names)  # the commit before is given up early, to make room
            self.folder.note(_epoch(state))
            whole = self._fetch(state.keys, wanted)
            self.folder.note(COMMIT + state.manifest.generation, state.keys.seal_manifest(state.manifest.encode()))
            self.folder.prune(names)
        self._uncommitted -= {file.id for file in _files(state)}
        return whole

    def _fetch(self, keys: Keys, wanted: Sequence[Run]) -> bool:
        total, done, whole, told_at = _size(wanted), 0, True, time.monotonic()
        if total > (free := shutil.disk_usage(self.folder.path).free):
            raise self._refusal(total, f"only {_megabytes(free)} are free")
        if total >= _WORTH_TELLING:
            log.info("Fetching %s into the replica, so that the store does not see searches.", _megabytes(total))
        for size, has_holes in self.folder.fetch(self._store, keys, wanted):
            done, whole, self.fetched = done + size, whole and not has_holes, self.fetched + size
            if time.monotonic() > told_at + _EVERY:
                told_at = time.monotonic()
                log.info("  %s of %s in the replica", _megabytes(done), _megabytes(total))
        return whole

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            size = sum(file.stored_pages for file in _files(self._state)) * PAGE
            raise self._refusal(size, f"it cannot be written ({error.strerror or error})") from None

    def _refusal(self, size: int, problem: str) -> StoreError:
        return StoreError(
            f"The replica needs {_megabytes(size)} in {self.folder.path.parent}, and {problem}. Free disk space or "
            "mend the permissions; or use --reads pages, which needs no disk but lets the store see what is searched."
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """For the holder of the lease, who keeps what it uploads."""
        self.sync()
        with ExitStack() as stack:
            with self._refusing():
                stack.enter_context(self.folder.uploading())
            begun = self._state.manifest.resealing
            self._uncommitted = {file.id for info in (begun.segments if begun else ()) for _, file in info.files()}
            self._uncommitted |= {pack.table.id for pack in (begun.packs if begun else ())}
            stack.callback(self._uncommitted.clear)
            yield

    def keep(self, file: bytes, pages: Sequence[bytes]) -> None:
        self._uncommitted.add(file)
        with self._refusing(), suppress(FileNotFoundError):  # what is deleted meanwhile is fetched later
            self.folder.keep(file, pages)

    def read(self, keys: Keys, cipher: FileCipher, file: File, numbers: range) -> bytes:
        for _ in range(_TRIES):
            handle = self.folder.open(file)
            if handle and (data := _opened(handle, cipher, file, numbers)) is not None:
                return data
            self._mend(keys, file)
        raise StoreError(f"The replica in {self.folder.path} does not keep what is written to it. Check that disk.")

    def _mend(self, keys: Keys, file: File) -> None:
        """Fetch all that is lacking, and this file again whole."""
        if self._offline:
            raise IntegrityError("The replica is damaged or has moved on. Run `cluspr sync`, without --offline.")
        with self._lock:
            is_live = file in self._state.manifest.live_files()
            if not is_live and file.id not in self._uncommitted:  # a writer's own, which no search reads
                raise SupersededError
            with self._refusing():
                self.folder.discard(file)
            self.doubt()
            self.sync()
            if not is_live:
                with self._refusing(), suppress(FileNotFoundError), self.folder.locked():
                    self._fetch(keys, [Run(file, range(file.stored_pages))])

    def sealed_page(self, cipher: FileCipher, file: File, number: int) -> bytes | None:
        """For mending the store: the page as it was fetched, if it is here and sound."""
        try:
            page = handle.read(range(number, number + 1)) if (handle := self.folder.open(file)) else b""
        except OSError:
            return None
        return page if cipher.opens(number, page) else None


def _opened(handle: Handle, cipher: FileCipher, file: File, numbers: range) -> bytes | None:
    """None if the local copy is damaged. A hole raises, unless the file's mirror fills it."""
    try:
        if len(data := cipher.open_run(numbers.start, handle.read(numbers))) == len(numbers) * PAYLOAD:
            return data
    except IntegrityError, OSError:
        pass
    if not handle.has_holes:
        return None
    pages = []
    for number in numbers:
        for place in (number, file.pages + number)[: 1 + file.mirrored]:
            if cipher.opens(place, page := handle.read(range(place, place + 1))):
                pages.append(cipher.open(place, page))
                break
        else:
            raise damaged(file)
    return b"".join(pages)


def _files(state: State) -> list[File]:
    return [file for _, file in state.manifest.files() if file.stored_pages]


def _epoch(state: State) -> str:
    return EPOCH + hashlib.sha256(f"{state.keys.header} {state.manifest.purges}".encode()).hexdigest()[:16]


def _names(state: State) -> set[str]:
    return {COMMIT + state.manifest.generation, _epoch(state), *(file.id.hex() for file in _files(state))}


def _size(wanted: Sequence[Run]) -> int:
    return sum(len(run.numbers) for run in wanted) * PAGE


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.{int(size < 1e7)}f} MB"
