"""The audit trail: what the service's users did, sealed, on this machine only.

A collection has a file for each day, with a line for each entry. A run of the service numbers its entries of a day, so
one that is taken from among them is missed.
"""

import base64
import os
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from cluspr_es.crypto.keys import Header, Keys
from cluspr_es.edge.home import Home
from cluspr_es.errors import IntegrityError, StoreError


class Entry(msgspec.Struct):
    time: str
    user: str
    action: str
    request: Any
    ids: list[str]
    number: int


class Trail:
    def __init__(self, home: Home, name: str, keys: Callable[[], Keys]) -> None:
        self._folder = home.audit / name
        self._keys = keys
        self._lock = threading.Lock()
        self._day, self._run, self._count = "", b"", 0

    def note(self, user: str, action: str, request: Any, ids: list[str]) -> None:
        with self._lock:
            now, keys = datetime.now(UTC).isoformat(timespec="milliseconds"), self._keys()
            if now[:10] != self._day:
                self._day, self._run, self._count = now[:10], os.urandom(16), 0
            sealed = keys.seal_entry(
                msgspec.json.encode(Entry(now, user, action, request, ids, self._count)), self._run
            )
            line = f"\n{keys.header.collection} {keys.header.key} {self._run.hex()} ".encode() + base64.b64encode(
                sealed
            )
            try:
                self._append(line)  # it starts with its line break, so that one cut short by a crash spoils no other
            except OSError as error:
                raise StoreError(f"The audit trail in {self._folder} cannot be written: {error.strerror}.") from None
            self._count += 1

    def _append(self, line: bytes) -> None:
        """The file is opened each time, so that one which is moved or removed is begun again."""
        path, how = f"{self._folder}/{self._day}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            number = os.open(path, how, 0o600)
        except FileNotFoundError:
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            number = os.open(path, how, 0o600)
        try:
            while line:
                line = line[os.write(number, line) :]
        finally:
            os.close(number)


def read_trail(home: Home, name: str, unlock: Callable[[Header], Keys], since: str = "") -> Iterator[Entry]:
    """Oldest first. If some are altered or missing, the others come first and then `IntegrityError`."""
    faults = 0
    for path in sorted(path for path in (home.audit / name).glob("*.log") if path.stem >= since[:10]):
        counts: dict[str, int] = {}
        with path.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                try:
                    collection, key, run, sealed = line.decode().split()
                    opened = unlock(Header(collection, key)).open_entry(base64.b64decode(sealed), bytes.fromhex(run))
                except ValueError, IntegrityError:
                    faults += 1
                    continue
                entry = msgspec.json.decode(opened, type=Entry)
                faults, counts[run] = faults + (entry.number != counts.get(run, 0)), entry.number + 1
                if entry.time >= since:
                    yield entry
    if faults:
        raise IntegrityError("Entries of the audit trail were altered, removed, or cut short by a crash.")
