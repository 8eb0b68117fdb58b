"""One SQLite file: its connections, its transactions, and what each failure means for the user."""

import errno
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakSet

from cluspr_es.errors import IntegrityError, StoreError
from cluspr_es.store.base import ReadOnlyError

OLDEST_SQLITE = (3, 35)  # for RETURNING
_APPLICATION = 0x436C5072
_WAIT = 60  # seconds, for another process's transaction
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
_SETTINGS = """
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;  -- on macOS, a plain fsync leaves the data in the drive's cache
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA wal_autocheckpoint = 16;  -- pages; a longer log could need more room to empty than a full disk can be given
"""


class DiskFullError(StoreError):
    pass


class _ForkGate:
    """No connection may be open during a fork.

    SQLite notes in memory which locks the process holds. A child inherits the notes but not the locks, so even its new
    connections would write unprotected, and the parent could then delete the log that holds their commits.
    """

    def __init__(self) -> None:
        self.databases: WeakSet[Database] = WeakSet()
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._in_use = 0
        self._forks = 0

    def __enter__(self) -> None:
        with self._changed:
            while self._forks:
                self._changed.wait()
            self._in_use += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._in_use -= 1
            if self._forks:
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._in_use)
            for database in list(self.databases):
                database.close_idle()

    def reopen(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


_gate = _ForkGate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.shut, after_in_parent=_gate.reopen, after_in_child=_gate.reset)


class Database:
    def __init__(self, location: str) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(
                f"The embedded store needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this Python has "
                f"{'.'.join(map(str, sqlite3.sqlite_version_info))}. Use a newer Python, or a server with --store."
            )
        self.path = Path(location)
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()
        with _gate:
            _gate.databases.add(self)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with _gate:
            try:
                db = self._take()
                try:
                    yield db
                finally:
                    self._idle.append(db)
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                raise self.explain(error) from error

    @contextmanager
    def _alone(self) -> Iterator[sqlite3.Connection]:
        """Up to SQLite 3.51.2, a checkpoint beside another connection's write or checkpoint can corrupt the log."""
        from filelock import FileLock

        with self.reading() as db, self._writing, FileLock(f"{self.path}-lock").acquire(_WAIT, 0.002):
            yield db

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._alone() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def require_room(self, db: sqlite3.Connection) -> None:
        """Before a commit: the log could never be emptied again if the file could not grow to take it."""
        [size] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        self._require_free(size - self.path.stat().st_size)

    def _require_free(self, size: int) -> None:
        if size > shutil.disk_usage(self.path).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def checkpoint(self, shrink: bool = False) -> None:
        with self._alone() as db:
            db.execute(f"PRAGMA wal_checkpoint({'TRUNCATE' if shrink else 'PASSIVE'})").fetchall()

    def vacuum(self) -> None:
        """`secure_delete` misses the copies that a row leaves behind when it moves between SQLite's own pages."""
        with self._alone() as db:
            self._require_free(2 * self.path.stat().st_size)
            db.execute("PRAGMA temp_store = FILE")  # the working copy is as large as the store, and as sealed
            try:
                db.execute("VACUUM")
            finally:
                db.execute("PRAGMA temp_store = MEMORY")

    def create(self) -> None:
        try:
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.touch(0o600)
        except OSError as error:
            raise self.explain(error) from error

    def _take(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            uri = f"{self.path.as_uri()}?mode=rw"
        db = sqlite3.connect(uri, timeout=_WAIT, uri=True, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        db.execute("PRAGMA temp_store = MEMORY")
        ours, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if ours != _APPLICATION:
            if tables:
                raise StoreError(f"{self.path} is another program's database. Choose another --store.")
            from filelock import FileLock  # SQLite does not wait its turn to change the journal mode

            with FileLock(f"{self.path}-lock"):
                db.executescript(_SCHEMA)
        db.executescript(_SETTINGS)

    def explain(self, error: Exception) -> Exception:
        code = getattr(error, "sqlite_errorname", "")
        number = getattr(error, "errno", None)
        if code.startswith("SQLITE_CORRUPT") or isinstance(error, UnicodeDecodeError):  # of a message that quotes it
            return IntegrityError(f"The store {self.path} is damaged ({error}). Restore it from a backup.")
        if code.startswith("SQLITE_CONSTRAINT"):
            return StoreError(f"An index of the collection is gone from {self.path}. Was it dropped?")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return DiskFullError(f"Cannot write {self.path}: {error}. Free disk space, then run this again.")
        forbidden = code.startswith("SQLITE_READONLY") or number in (errno.EACCES, errno.EROFS)
        kind = ReadOnlyError if forbidden else StoreError
        return kind(f"Cannot use the store {self.path}: {error}. Check the path and its permissions.")

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def close(self) -> None:
        with _gate:
            self.close_idle()
