"""Files that searches use so much that the edge keeps them whole.

A file is fetched, in the background, once its misses have cost about as much as fetching all of it would. So a
single search reads only what it needs, and a busy process pays at most twice the least that it could have.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.errors import ClusprError
from cluspr_es.pages.file import File

Fetch = Callable[[Sequence[tuple[File, int]]], list[bytes | None]]

_TRIP = 96  # pages that cost about as much as one more request
_AT_ONCE = 256


class Resident:
    def __init__(self, fetch: Fetch) -> None:
        self.files: dict[bytes, memoryview] = {}
        self._fetch = fetch
        self.size = 0
        self._misses: dict[bytes, int] = {}  # of every file that may be held
        self._admitted: dict[bytes, int] = {}  # sizes, of those waiting too
        self._waiting: deque[File] = deque()
        self._loader: threading.Thread | None = None
        self._lock = threading.Lock()

    def missed(self, files: Iterable[File]) -> None:
        with self._lock:
            for file in [file for file in files if file.id in self._misses]:
                self._misses[file.id] += 1
                if (self._misses[file.id] - 1) * _TRIP >= file.pages and file.id not in self._admitted:
                    self._admitted[file.id] = file.size
                    self.size += file.size
                    self._waiting.append(file)
            if self._waiting and not self._loader:
                self._loader = threading.Thread(target=self._work, name="cluspr-resident", daemon=True)
                self._loader.start()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._loader = None
                    return
                file = self._waiting.popleft()
            with suppress(ClusprError):  # the search that needs the page reports it
                self._load(file)

    def _load(self, file: File) -> None:
        data = bytearray()
        for start in range(0, file.pages, _AT_ONCE):
            if file.id not in self._admitted:
                return
            for page in self._fetch([(file, number) for number in range(start, min(start + _AT_ONCE, file.pages))]):
                if page is None or len(page) != PAYLOAD:
                    return
                data += page
        with self._lock:
            if file.id in self._admitted:
                self.files[file.id] = memoryview(data)

    def choose(self, kinds: Iterable[Sequence[File]], room: int) -> None:
        """A kind of file may be held only if all of that kind fit: with some, a search would still make its request."""
        ids: list[bytes] = []
        for files in kinds:
            if (size := sum([file.size for file in files])) <= room:
                room -= size
                ids += [file.id for file in files]
        self._keep(ids, self._misses)

    def _keep(self, ids: Iterable[bytes], misses: dict[bytes, int]) -> None:
        with self._lock:
            self._misses = {id: misses.get(id, 0) for id in ids}
            self._admitted = {id: size for id, size in self._admitted.items() if self._misses.get(id)}
            self.files = {id: data for id, data in self.files.items() if id in self._admitted}
            self.size = sum(self._admitted.values())

    def clear(self) -> None:
        self._keep(list(self._misses), {})
        if loader := self._loader:
            loader.join()
