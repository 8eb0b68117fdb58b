"""The embedded store: any number of collections in one SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from cluspr_es.errors import IntegrityError, StoreError
from cluspr_es.store.base import CENTRAL, Address, ConflictError, Record, Version

T = TypeVar("T")

_APPLICATION = 0x436C5072
_ROWS = 500  # a statement at a time, well under SQLite's limit on parameters
_SCHEMA = f"""
PRAGMA page_size = 65536;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION};
CREATE TABLE IF NOT EXISTS indices (number INTEGER PRIMARY KEY AUTOINCREMENT, collection TEXT, name TEXT,
                                    UNIQUE (collection, name));
CREATE TABLE IF NOT EXISTS pages (place INTEGER NOT NULL REFERENCES indices ON DELETE CASCADE, id TEXT NOT NULL,
                                  value BLOB NOT NULL, UNIQUE (place, id));
CREATE TABLE IF NOT EXISTS manifests (collection TEXT PRIMARY KEY, place INTEGER REFERENCES indices ON DELETE CASCADE,
                                      version INTEGER, value BLOB);
COMMIT;
"""
_PLACE = "(SELECT number FROM indices WHERE collection = ? AND name = ?)"


class SqliteStore:
    def __init__(self, location: str, collection: str) -> None:
        self.location = location
        self._name = collection
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()

    def _connect(self, create: bool) -> sqlite3.Connection:
        path = Path(self.location)
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        db = sqlite3.connect(f"{path.as_uri()}?mode=rw", 60, uri=True, isolation_level=None, check_same_thread=False)
        try:
            ours, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
            ).fetchone()
            if ours != _APPLICATION:
                if tables:
                    raise StoreError(f"{path} is another program's database. Choose another --store.")
                from filelock import FileLock  # SQLite does not wait its turn to change the journal mode

                with FileLock(f"{path}-lock"):
                    db.executescript(_SCHEMA)
            db.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
        except BaseException:
            db.close()
            raise
        return db

    @contextmanager
    def _reading(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect(create)
            try:
                yield db
            finally:
                self._idle.append(db)
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            raise self._explain(error) from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self._reading(create=True) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_CORRUPT") or isinstance(error, UnicodeDecodeError):  # of a message that quotes it
            return IntegrityError(f"The store {self.location} is damaged ({error}). Restore it from a backup.")
        if code.startswith("SQLITE_CONSTRAINT"):
            return StoreError(f"An index of {self._name!r} is gone from {self.location}. Was the collection dropped?")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreError(f"Cannot write {self.location}: {error}. Free disk space, then run this again.")
        return StoreError(f"Cannot use the store {self.location}: {error}. Check the path and its permissions.")

    def create(self, indices: Sequence[str]) -> None:
        with self._transaction() as db:
            db.executemany("INSERT OR IGNORE INTO indices VALUES (NULL, ?, ?)", [(self._name, i) for i in indices])

    def drop(self, indices: Sequence[str], confirm: Callable[[], None] = lambda: None) -> None:
        numbers = [self._column(f"SELECT {_PLACE}", self._name, index) for index in indices]
        confirm()
        with self._transaction() as db:
            db.executemany("DELETE FROM indices WHERE number = ?", filter(None, numbers))

    def _column(self, query: str, *values: str) -> list[str]:
        if not os.path.exists(self.location):
            return []
        with self._reading() as db:
            return [row[0] for row in db.execute(query, values)]

    def indices(self) -> list[str]:
        return self._column("SELECT name FROM indices WHERE collection = ? ORDER BY name", self._name)

    def ids(self, index: str) -> Iterator[str]:
        return iter(self._column(f"SELECT id FROM pages WHERE place = {_PLACE}", self._name, index))

    def collections(self) -> list[str]:
        return self._column("SELECT collection FROM manifests ORDER BY collection")

    def put(self, records: Sequence[Record]) -> None:
        with self._transaction() as db:
            places = dict(db.execute("SELECT name, number FROM indices WHERE collection = ?", (self._name,)))
            for at in range(0, len(records), _ROWS):
                rows = records[at : at + _ROWS]
                values = [value for index, id, data in rows for value in (places.get(index), id, data)]
                db.execute(f"INSERT OR REPLACE INTO pages VALUES {','.join(['(?,?,?)'] * len(rows))}", values)

    def get(self, addresses: Sequence[Address], version: bool = False) -> tuple[list[bytes | None], Version | None]:
        wanted: dict[str, list[str]] = {}
        for index, id in addresses:
            wanted.setdefault(index, []).append(id)
        found: dict[Address, bytes] = {}
        with self._reading() as db:
            for index, ids in wanted.items():
                for at in range(0, len(ids), _ROWS):
                    some = ids[at : at + _ROWS]
                    query = f"SELECT id, CAST(value AS BLOB) FROM pages WHERE place = {_PLACE} AND id IN "
                    for id, value in db.execute(f"{query}({','.join('?' * len(some))})", (self._name, index, *some)):
                        found[index, id] = value
        return [found.get(address) for address in addresses], self._version() if version else None

    def _version(self) -> Version | None:
        with self._reading() as db:
            return db.execute("SELECT '', place, version FROM manifests WHERE collection = ?", (self._name,)).fetchone()

    def version_during(self, work: Callable[[], T]) -> tuple[T, Version | None]:
        return work(), self._version()

    def delete(self, addresses: Sequence[Address]) -> None:
        with self._transaction() as db:
            rows = [(self._name, *address) for address in addresses]
            db.executemany(f"DELETE FROM pages WHERE place = {_PLACE} AND id = ?", rows)

    def settle(self) -> None:
        with self._reading() as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def manifest(self) -> tuple[bytes, Version] | None:
        if not os.path.exists(self.location):
            return None
        with self._reading() as db:
            query = "SELECT CAST(value AS BLOB), place, version FROM manifests WHERE collection = ?"
            row = db.execute(query, (self._name,)).fetchone()
        return row and (row[0], ("", row[1], row[2]))

    def swap(self, manifest: bytes, expected: Version | None) -> Version:
        """Versions are random, since a counter would repeat itself in a file that was restored or made anew."""
        if expected is None:
            self.create([CENTRAL])
            query = f"INSERT OR IGNORE INTO manifests VALUES (?, {_PLACE}, random(), ?)"
            values: tuple[object, ...] = (self._name, self._name, CENTRAL, manifest)
        else:
            query = "UPDATE manifests SET value = ?, version = random() WHERE place = ? AND version = ?"
            values = (manifest, *expected[1:])
        with self._transaction() as db:
            rows = db.execute(f"{query} RETURNING place, version", values).fetchall()
        if not rows:
            raise ConflictError
        return "", rows[0][0], rows[0][1]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
