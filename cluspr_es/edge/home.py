"""What the edge keeps on its own disk about a collection: where it is, and the newest manifest seen."""

import hashlib
import logging
import os
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from cluspr_es.errors import UsageError
from cluspr_es.store import is_server

log = logging.getLogger("cluspr_es")

_UNSAVED = "Cannot write %s (%s), so a rollback to before now may go unnoticed. Check free space and permissions."


def write_private(path: Path, data: bytes, *, replace: bool = True, durable: bool = False) -> None:
    """Write a file that only its owner can read, whole or not at all. Without `replace`, it must be new."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(handle)
        (os.replace if replace else _place_new)(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    for folder in (path.parent, path.parent.parent) if durable else ():
        with suppress(PermissionError):  # a folder that may not be listed, or any on Windows
            handle = os.open(folder, os.O_RDONLY)
            os.fsync(handle)
            os.close(handle)


def _place_new(temporary: str, path: Path) -> None:
    try:
        os.link(temporary, path)
    except OSError:  # the name is taken, or there are no links here, as on most USB sticks
        path.touch(0o600, exist_ok=False)
        os.replace(temporary, path)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise UsageError(
            f"Bad collection name {name!r}: use up to 64 lower-case letters, digits, - and _, and start with no - or _."
        )
    return name


class Known(msgspec.Struct, kw_only=True):
    """A manifest that was seen, and where. `pledge` is a hash of its key's legacy."""

    collection: str
    sequence: int
    swap: str
    key: str = ""
    pledge: str = ""
    store: str = ""
    ca_cert: str | None = None
    since: float = 0.0


def _read(path: Path) -> Known | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Known)
    except FileNotFoundError:
        return None
    except (ValueError, OSError) as error:
        raise UsageError(f"Cannot read {path} ({error}). Delete it, and name the store with --store.") from None


class Home:
    def __init__(self, root: str | Path | None) -> None:
        given = Path(root).expanduser().resolve() if root else None
        data = given or platformdirs.user_data_path("cluspr")
        self.keys = data / "keys"
        self.store = data / "store"
        self.settings = data / "collections"
        self.cache = given / "cache" if given else platformdirs.user_cache_path("cluspr")

    @property
    def folders(self) -> list[Path]:
        return [self.keys, self.store, self.settings, self.cache]

    def collections(self) -> list[str]:
        return sorted({path.name.partition(".")[0] for path in self.settings.glob("*.json")})

    def default_store(self, name: str) -> str:
        """The first store in which this machine met the collection, else an embedded one."""
        known = filter(None, map(_read, self.settings.glob(f"{name}.*.json")))
        first = min(known, key=lambda entry: entry.since, default=None)
        store = first.store if first else f"{name}.db"
        return store if is_server(store) else str(self.store / store)


class Memory:
    """One collection in one store, as this machine last saw it."""

    def __init__(self, home: Home, name: str, store: str, ca_cert: str | None) -> None:
        # A store inside the home is remembered by its name alone, so that the home can be moved or copied.
        self._store = Path(store).name if Path(store).parent == home.store else store
        label = f"{name}.{hashlib.sha256(os.fsencode(self._store)).hexdigest()[:12]}"
        self._path = home.settings / f"{label}.json"
        self.lock = home.settings / f"{label}.lock"
        self.cache = home.cache / f"{label}.files"
        self._seen: Known | None = None
        self._warned = False
        known = self.recall()
        self.ca_cert = ca_cert or (known.ca_cert if known else None)

    def recall(self) -> Known | None:
        """The file's entry, unless this process has itself seen a later manifest of the same collection."""
        saved, seen = _read(self._path), self._seen
        if saved and seen and saved.collection == seen.collection and saved.sequence < seen.sequence:
            return seen
        return saved or seen

    def remember(self, entry: Known, *, force: bool = False) -> None:
        known = self.recall()
        if known and not force and known.sequence > entry.sequence:
            return
        since = known.since if known else time.time()
        self._seen = entry = msgspec.structs.replace(entry, store=self._store, ca_cert=self.ca_cert, since=since)
        try:
            if entry != known:
                write_private(self._path, msgspec.json.encode(entry), durable=not known)
        except OSError as error:
            if not self._warned:
                log.warning(_UNSAVED, self._path, error.strerror)
            self._warned = True

    def forget(self) -> None:
        self._seen = None
        self._path.unlink(missing_ok=True)
        self.cache.unlink(missing_ok=True)
