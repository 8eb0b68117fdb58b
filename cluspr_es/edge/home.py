"""The home's folders, and which store a collection's name means on this machine."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from cluspr_es.errors import UsageError
from cluspr_es.store import is_server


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
    generation: str = ""


def read_known(path: Path) -> Known | None:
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
        self.audit = data / "audit"
        self.cache = given / "cache" if given else platformdirs.user_cache_path("cluspr")

    @property
    def folders(self) -> list[Path]:
        return [self.keys, self.store, self.settings, self.audit, self.cache]

    def collections(self) -> list[str]:
        return sorted({path.name.partition(".")[0] for path in self.settings.glob("*.json")})

    def portable(self, store: str) -> str:
        """A store inside the home goes by its name alone, so that the home can be moved or copied."""
        return Path(store).name if Path(store).parent == self.store else store

    def _located(self, store: str) -> str:
        return store if is_server(store) else str(self.store / store)

    def stores(self, name: str) -> list[str]:
        """Every store in which this machine has met a collection of this name."""
        known = filter(None, map(read_known, self.settings.glob(f"{name}.*.json")))
        return sorted(self._located(entry.store) for entry in known)

    def choose(self, name: str, store: str) -> None:
        write_private(self.settings / f"{name}.use", os.fsencode(self.portable(store)), durable=True)

    def chosen(self, name: str) -> str | None:
        """The store that a name means here: the only one, or the one that the user chose."""
        stores = self.stores(name)
        if len(stores) == 1:
            return stores[0]
        with suppress(FileNotFoundError):
            if (choice := self._located(os.fsdecode((self.settings / f"{name}.use").read_bytes()))) in stores:
                return choice
        return None

    def default_store(self, name: str) -> str:
        """For a new name it is an embedded store. Between several there is no guessing."""
        if chosen := self.chosen(name):
            return chosen
        if stores := self.stores(name):
            raise UsageError(
                f"This machine knows a collection {name!r} in {len(stores)} stores: {' and '.join(stores)}. "
                "Name one with --store, or choose for good with `cluspr use STORE`."
            )
        return self._located(f"{name}.db")
