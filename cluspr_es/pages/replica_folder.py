"""The replica on disk. It holds only what the store holds, and any of it may be deleted at any time.

| Name | Content |
|---|---|
| `ID` | a file's sealed pages, end to end; the name is its random id |
| `ID.part` | the start of one, from which a sync resumes |
| `ID.holes` | one of which the store lacked pages. Those are zeros, and no search makes the edge ask for them |
| `uploads/ID` | a file that a writer has made, and may yet commit |
| `commit-GENERATION` | the sealed manifest, once all its files are here |
| `epoch-…` | empty; its name changes with each purge and rotation |
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path

from cluspr_es.crypto.keys import PAGE, Keys
from cluspr_es.edge.home import write_private
from cluspr_es.pages.download import Run, download
from cluspr_es.pages.file import File
from cluspr_es.store.base import PageStore

COMMIT, EPOCH = "commit-", "epoch-"

_UPLOADS = "uploads"
_OPEN_FILES = 100


class Handle:
    """An open file. It closes with its last user, so a file that is deleted in mid-search can still be read."""

    def __init__(self, number: int, has_holes: bool) -> None:
        self._number = number
        self.has_holes = has_holes

    def read(self, numbers: range) -> bytes:
        return os.pread(self._number, len(numbers) * PAGE, numbers.start * PAGE)

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self._number)


class ReplicaFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._uploads = path / _UPLOADS
        self._handles: dict[bytes, Handle] = {}

    def open(self, file: File) -> Handle | None:
        if handle := self._handles.get(file.id):
            return handle
        name = file.id.hex()
        for place in (name, f"{_UPLOADS}/{name}", f"{name}.holes"):
            with suppress(OSError):
                handle = Handle(os.open(f"{self.path}/{place}", os.O_RDONLY), place.endswith(".holes"))
                if len(self._handles) >= _OPEN_FILES:
                    self.close()
                return self._handles.setdefault(file.id, handle)
        return None

    def close(self) -> None:
        self._handles = {}

    def sizes(self) -> dict[str, int]:
        """By name, what is here. Uploads go by their path."""
        found = {}
        for folder, prefix in ((self.path, ""), (self._uploads, f"{_UPLOADS}/")):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        if entry.is_file():
                            found[prefix + entry.name] = entry.stat().st_size
        return found

    def manifest(self) -> tuple[str, bytes] | None:
        """The name and the bytes of the last commit that is here whole."""
        with suppress(OSError, ValueError):
            newest = max(self.path.glob(f"{COMMIT}*"), key=os.path.getmtime)
            return newest.name, newest.read_bytes()
        return None

    def note(self, name: str, data: bytes = b"") -> None:
        write_private(self.path / name, data)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock lies beside the folder, so that it outlives the folder's deletion."""
        from filelock import FileLock

        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(f"{self.path}-lock", mode=0o600).acquire(poll_interval=0.01):
            self.path.mkdir(0o700, exist_ok=True)
            yield

    @contextmanager
    def uploading(self, wait: float = -1) -> Iterator[None]:
        """Uploads are safe from other processes meanwhile, and are gone afterwards."""
        from filelock import FileLock

        with FileLock(f"{self.path}-uploads-lock", mode=0o600).acquire(wait, 0.01):
            try:
                yield
            finally:
                shutil.rmtree(self._uploads, ignore_errors=True)

    def keep(self, file: bytes, pages: Sequence[bytes]) -> None:
        self._uploads.mkdir(0o700, parents=True, exist_ok=True)
        _append(self._uploads / file.hex(), pages)

    def lacking(self, files: Sequence[File]) -> list[Run]:
        """The pages that are still to be fetched, once finished uploads and downloads have taken their places."""
        sizes, wanted = self.sizes(), []
        for file in files:
            name, size = file.id.hex(), file.stored_pages * PAGE
            if sizes.get(name) == size:
                continue
            if ready := next(
                (each for each in (f"{_UPLOADS}/{name}", f"{name}.part") if sizes.get(each) == size), None
            ):
                with suppress(FileNotFoundError):
                    os.replace(self.path / ready, self.path / name)
                    continue
            begun = sizes.get(f"{name}.part", 0)
            wanted.append(Run(file, range(begun // PAGE if begun < size else 0, file.stored_pages)))
        return wanted

    def fetch(self, store: PageStore, keys: Keys, wanted: Sequence[Run]) -> Iterator[tuple[int, bool]]:
        """For each piece that has arrived, its bytes and whether it had holes."""
        holed: set[File] = set()
        for (file, numbers), pages in download(store, keys, wanted):
            name = self.path / file.id.hex()
            part = name.with_suffix(".unsound" if file in holed else ".part")
            with suppress(FileNotFoundError):
                os.truncate(part, numbers.start * PAGE)
            if None in pages and file not in holed:  # no sync may resume from it and take its holes for local damage
                holed.add(file)
                part.touch(0o600)
                part = part.replace(name.with_suffix(".unsound"))
            _append(part, [page or bytes(PAGE) for page in pages])
            if numbers.stop == file.stored_pages:
                final, other = (
                    (name.with_suffix(".holes"), name) if file in holed else (name, name.with_suffix(".holes"))
                )
                part.replace(final)
                other.unlink(missing_ok=True)
            yield len(pages) * PAGE, None in pages
        self.close()

    def discard(self, file: File) -> None:
        self._handles.pop(file.id, None)
        for folder in (self.path, self._uploads):
            (folder / file.id.hex()).unlink(missing_ok=True)

    def prune(self, kept: Set[str]) -> None:
        """Delete whatever is not of these files or notes, an old commit's manifest first."""
        self.close()
        for name in sorted(self.sizes(), key=lambda name: not name.startswith(COMMIT)):
            if "/" not in name and name.partition(".")[0] not in kept:
                (self.path / name).unlink(missing_ok=True)
        if self._uploads.exists():
            with suppress(TimeoutError), self.uploading(wait=0):
                pass  # they were left by a writer that died

    def clear(self) -> None:
        self.close()
        shutil.rmtree(self.path, ignore_errors=True)


def _append(path: Path, pages: Sequence[bytes]) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write(b"".join(pages))
