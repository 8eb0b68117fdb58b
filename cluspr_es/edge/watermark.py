"""What this machine keeps of one collection in one store: above all the newest manifest seen, which only rises."""

import hashlib
import logging
import os
import shutil

import msgspec

from cluspr_es.edge.home import Home, Known, read_known, write_private
from cluspr_es.errors import UsageError

log = logging.getLogger("cluspr_es")

_UNSAVED = "Cannot write %s (%s), so a rollback to before now may go unnoticed. Check free space and permissions."
_WAIT = 10.0  # seconds, for a lock that is held for one small write


class Watermark:
    def __init__(self, home: Home, name: str, store: str, ca_cert: str | None) -> None:
        self._store = home.portable(store)
        label = f"{name}.{hashlib.sha256(os.fsencode(self._store)).hexdigest()[:12]}"
        self._path = home.settings / f"{label}.json"
        self.lock = home.settings / f"{label}.lock"
        self.cache = home.cache / f"{label}.files"
        self.replica = home.cache / f"{label}.replica"
        self._reads = home.settings / f"{label}.reads"
        self._seen: Known | None = None
        self._warned = False
        known = self.recall()
        self.ca_cert = ca_cert or (known.ca_cert if known else None)

    def recall(self) -> Known | None:
        """The file's entry, unless this process has itself seen a later manifest of the same collection."""
        saved, seen = read_known(self._path), self._seen
        if saved and seen and saved.collection == seen.collection and saved.sequence < seen.sequence:
            return seen
        return saved or seen

    def remember(self, entry: Known, *, force: bool = False) -> None:
        """Only `force` lowers the mark."""
        entry = msgspec.structs.replace(entry, store=self._store, ca_cert=self.ca_cert)
        known = self.recall()
        if not force and _is_ahead(known, entry):
            return
        self._seen = entry
        try:
            if entry != known:
                self._save(entry, force)
        except OSError as error:
            if not self._warned:
                log.warning(_UNSAVED, self._path, error.strerror or "it is locked")
            self._warned = True

    def _save(self, entry: Known, force: bool) -> None:
        """Compare and write under one lock, or a slower process would overwrite a later mark with its own."""
        from filelock import FileLock

        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(f"{self.lock}-mark", mode=0o600).acquire(_WAIT, 0.002):
            saved = read_known(self._path)
            if force or not _is_ahead(saved, entry):
                write_private(self._path, msgspec.json.encode(entry), durable=not saved)

    def reads(self, chosen: str | None = None) -> str | None:
        """How the user has chosen to read this store, now or earlier."""
        try:
            earlier = self._reads.read_text()
        except OSError:
            earlier = None
        if chosen and chosen != earlier:
            try:
                write_private(self._reads, chosen.encode(), durable=True)
            except OSError as error:
                if earlier == "pages":  # it must not come back unasked
                    raise UsageError(f"Cannot write {self._reads}: {error.strerror}.") from None
        return chosen or earlier

    def forget(self) -> None:
        self._seen = None
        self._path.unlink(missing_ok=True)
        self.cache.unlink(missing_ok=True)
        self._reads.unlink(missing_ok=True)
        shutil.rmtree(self.replica, ignore_errors=True)


def _is_ahead(known: Known | None, entry: Known) -> bool:
    return known is not None and known.sequence > entry.sequence
