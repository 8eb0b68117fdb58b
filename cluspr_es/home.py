"""What the edge keeps on its own disk about a collection: where it is, and the newest manifest seen."""

import hashlib
import logging
import os
import re
import tempfile
import time
from pathlib import Path

import msgspec
import platformdirs

from cluspr_es.errors import UsageError
from cluspr_es.store import is_server

log = logging.getLogger("cluspr_es")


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
        (os.replace if replace else os.link)(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if durable and os.name == "posix":
        for folder in (path.parent, path.parent.parent):
            handle = os.open(folder, os.O_RDONLY)
            os.fsync(handle)
            os.close(handle)


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise UsageError(
            f"Bad collection name {name!r}: use up to 64 lower-case letters, digits, - and _, and start with no - or _."
        )
    return name


class Known(msgspec.Struct):
    store: str
    ca_cert: str | None
    since: float
    collection: str
    sequence: int
    swap: str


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
        known = self.recall()
        self.ca_cert = ca_cert or (known.ca_cert if known else None)

    def recall(self) -> Known | None:
        return _read(self._path)

    def remember(self, collection: str, sequence: int, swap: str, *, force: bool = False) -> None:
        known = self.recall()
        if known and known.sequence >= sequence and not force:
            return
        entry = Known(self._store, self.ca_cert, known.since if known else time.time(), collection, sequence, swap)
        try:
            write_private(self._path, msgspec.json.encode(entry), durable=not known)
        except OSError as error:
            log.warning("Cannot write %s (%s), so a rollback to before now would go unnoticed.", self._path, error)

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
        self.cache.unlink(missing_ok=True)
