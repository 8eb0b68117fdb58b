"""Files that searches use so much that the edge keeps them whole.

A file is fetched, in the background, once its misses have cost about as much as fetching all of it would. So a
single search reads only what it needs, and a busy process pays at most twice the least that it could have.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.errors import ClusprError
from cluspr_es.index.manifest import File

Fetch = Callable[[Sequence[tuple[File, int]]], list[bytes | None]]

_TRIP = 96  # pages that cost about as much as one more request
_AT_ONCE = 256


class Resident:
    def __init__(self, fetch: Fetch, budget: int) -> None:
        self.files: dict[bytes, memoryview] = {}
        self._fetch = fetch
        self._budget = budget
        self._misses: Counter[bytes] = Counter()
        self._admitted: dict[bytes, int] = {}  # sizes, of those waiting too
        self._waiting: deque[File] = deque()
        self._loader: threading.Thread | None = None
        self._lock = threading.Lock()

    def missed(self, files: Iterable[File]) -> None:
        """Nothing is pushed out for a newcomer: files that take turns would only be fetched again and again."""
        with self._lock:
            for file in files:
                self._misses[file.id] += 1
                due = (self._misses[file.id] - 1) * _TRIP >= file.pages and file.id not in self._admitted
                if due and sum(self._admitted.values()) + file.size <= self._budget:
                    self._admitted[file.id] = file.size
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

    def keep_only(self, live: Iterable[File]) -> None:
        ids = {file.id for file in live}
        with self._lock:
            self._admitted = {id: size for id, size in self._admitted.items() if id in ids}
            self._misses = Counter({id: count for id, count in self._misses.items() if id in ids})
            self.files = {id: data for id, data in self.files.items() if id in ids}

    def clear(self) -> None:
        self.keep_only(())
        if loader := self._loader:
            loader.join()
