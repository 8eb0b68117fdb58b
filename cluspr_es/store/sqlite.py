"""The embedded store: any number of collections in one SQLite file.

SQLite needs free space even to delete, or to open a file. So a **reserve** file lies beside the store. No page is
added unless the reserve is whole, and it is given up when a full disk stops anything else. Whoever gave it up
puts it back on closing, before something else can take its room.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from cluspr_es.errors import StoreError
from cluspr_es.store.base import CENTRAL, Address, ConflictError, Record, Version
from cluspr_es.store.database import Database, DiskFullError

log = logging.getLogger("cluspr_es")


_RESERVE = 2 << 20
_ROWS = 500  # a statement at a time, well under SQLite's limit on parameters
_PLACE = "(SELECT number FROM indices WHERE collection = ? AND name = ?)"


class SqliteStore:
    def __init__(self, location: str, collection: str) -> None:
        self.location = location
        self._name = collection
        self._db = Database(location)
        self._reserve = Path(f"{location}-reserve")
        self._freeing = False
        self._took_reserve = False

    def _with_room[T](self, action: Callable[[], T]) -> T:
        try:
            return action()
        except DiskFullError:
            self._make_room()
        return action()

    def _make_room(self) -> None:
        self._took_reserve = True
        self._reserve.unlink(missing_ok=True)
        self._db.checkpoint(shrink=True)

    def _in_pieces[T](self, write: Callable[[Sequence[T]], None], rows: Sequence[T]) -> None:
        """All at once or, on a full disk, as many at a time as the log has room for."""
        done, step = 0, len(rows)
        while done < len(rows):
            attempt = partial(write, rows[done : done + step])
            try:
                attempt()
            except DiskFullError:
                self._make_room()
                if step > 1:
                    step = max(step // 4, 1)
                    continue
                attempt()
            done, step = done + step, step * 2

    def _keep_reserve(self) -> None:
        try:
            if not self._reserve.exists() or self._reserve.stat().st_size < _RESERVE:
                self._reserve.write_bytes(os.urandom(_RESERVE))  # zeros would take no room on a disk that compresses
        except OSError as error:
            raise self._db.explain(error) from error

    @contextmanager
    def freeing(self) -> Iterator[None]:
        self._freeing = True
        try:
            yield
        finally:
            self._freeing = False

    def _select(self, query: str, *values: Any) -> list[Any]:
        def run() -> list[Any]:
            with self._db.reading() as db:
                return db.execute(query, values).fetchall()

        return self._with_room(run) if os.path.exists(self.location) else []

    def _change(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        with self._db.transaction() as db:
            db.executemany(query, rows)

    def create(self, indices: Sequence[str]) -> None:
        self._db.create()
        rows = [(self._name, index) for index in indices]
        self._with_room(lambda: self._change("INSERT OR IGNORE INTO indices VALUES (NULL, ?, ?)", rows))

    def drop(self, indices: Sequence[str], confirm: Callable[[], None] = lambda: None) -> None:
        numbers = [row for index in indices for row in self._select(f"SELECT {_PLACE}", self._name, index) if row[0]]
        confirm()
        for [number] in numbers:
            pages = self._select("SELECT rowid FROM pages WHERE place = ? ORDER BY rowid DESC", number)
            self._in_pieces(partial(self._change, f"DELETE FROM pages WHERE place = {number} AND rowid = ?"), pages)
        self._in_pieces(partial(self._change, "DELETE FROM indices WHERE number = ?"), numbers)

    def indices(self) -> list[str]:
        return [row[0] for row in self._select("SELECT name FROM indices WHERE collection = ? ORDER BY 1", self._name)]

    def ids(self, index: str) -> Iterator[str]:
        return iter([row[0] for row in self._select(f"SELECT id FROM pages WHERE place = {_PLACE}", self._name, index)])

    def collections(self) -> list[str]:
        return [row[0] for row in self._select("SELECT collection FROM manifests ORDER BY 1")]

    def put(self, records: Sequence[Record]) -> None:
        if self._freeing:
            self._in_pieces(self._insert, records)
        else:
            self._keep_reserve()
            self._insert(records)

    def _insert(self, records: Sequence[Record]) -> None:
        with self._db.transaction() as db:
            places = dict(db.execute("SELECT name, number FROM indices WHERE collection = ?", (self._name,)))
            for at in range(0, len(records), _ROWS):
                rows = records[at : at + _ROWS]
                values = [value for index, id, data in rows for value in (places.get(index), id, data)]
                db.execute(f"INSERT OR REPLACE INTO pages VALUES {','.join(['(?,?,?)'] * len(rows))}", values)
            self._db.require_room(db)

    def get(self, addresses: Sequence[Address]) -> list[bytes | None]:
        wanted: dict[str, list[str]] = {}
        for index, id in addresses:
            wanted.setdefault(index, []).append(id)
        found: dict[Address, bytes] = {}
        with self._db.reading() as db:
            for index, ids in wanted.items():
                for at in range(0, len(ids), _ROWS):
                    some = ids[at : at + _ROWS]
                    query = f"SELECT id, CAST(value AS BLOB) FROM pages WHERE place = {_PLACE} AND id IN "
                    for id, value in db.execute(f"{query}({','.join('?' * len(some))})", (self._name, index, *some)):
                        found[index, id] = value
        return [found.get(address) for address in addresses]

    def version_during[T](self, work: Callable[[], T]) -> tuple[T, Version | None]:
        rows = self._select("SELECT '', place, version FROM manifests WHERE collection = ?", self._name)
        return work(), rows[0] if rows else None

    def delete(self, addresses: Sequence[Address]) -> None:
        rows = [(self._name, *address) for address in addresses]
        self._in_pieces(partial(self._change, f"DELETE FROM pages WHERE place = {_PLACE} AND id = ?"), rows)

    def settle(self) -> None:
        self._with_room(self._db.checkpoint)

    def scrub(self) -> None:
        try:
            self._db.vacuum()
        except DiskFullError:
            log.warning("There is no room to rewrite %s, so sealed scraps of deleted pages may remain.", self.location)
        self._with_room(self._db.checkpoint)

    def manifest(self) -> tuple[bytes, Version] | None:
        rows = self._select(
            "SELECT CAST(value AS BLOB), place, version FROM manifests WHERE collection = ?", self._name
        )
        return next(((value, ("", place, version)) for value, place, version in rows), None)

    def swap(self, manifest: bytes, expected: Version | None) -> Version:
        """Versions are random, since a counter would repeat itself in a file that was restored or made anew."""
        if expected is None:
            self.create([CENTRAL])
            query = f"INSERT OR IGNORE INTO manifests VALUES (?, {_PLACE}, random(), ?)"
            values: tuple[object, ...] = (self._name, self._name, CENTRAL, manifest)
        else:
            query = "UPDATE manifests SET value = ?, version = random() WHERE place = ? AND version = ?"
            values = (manifest, *expected[1:])

        def run() -> list[Any]:
            with self._db.transaction() as db:
                return db.execute(f"{query} RETURNING place, version", values).fetchall()

        if not (rows := self._with_room(run)):
            raise ConflictError
        return "", rows[0][0], rows[0][1]

    def close(self) -> None:
        self._db.close()
        if self._took_reserve:
            with suppress(StoreError):  # as much of it as fits
                self._keep_reserve()
