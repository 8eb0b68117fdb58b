"""Writing sealed files. Pages are sent in the background while the caller makes more."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.structs import replace

from cluspr_es.crypto.keys import PAYLOAD, Keys
from cluspr_es.pages.file import File
from cluspr_es.pages.local import LocalCopy
from cluspr_es.pages.padding import padded_pages
from cluspr_es.store.base import CENTRAL, PageStore, Record

_BATCH = 1400  # pages in a request
_IN_FLIGHT = 4


class Uploader:
    def __init__(self, store: PageStore, keys: Keys, replica: LocalCopy | None = None) -> None:
        self.store = store
        self.keys = keys
        self.replica = replica
        self.sent = 0
        self._queued: list[Record] = []
        self._pool = ThreadPoolExecutor(2, "cluspr-upload")
        self._running: deque[Future[None]] = deque()

    def file(self, data: bytes, index: str = CENTRAL, mirrored: bool = False) -> File:
        writer = FileWriter(self, index)
        writer.write(data)
        return writer.finish(again=data if mirrored else None)

    def add(self, records: list[Record]) -> None:
        self._queued += records
        while len(self._queued) >= _BATCH:
            self._send()

    def _send(self) -> None:
        while len(self._running) >= _IN_FLIGHT:
            self._running.popleft().result()
        records, self._queued = self._queued[:_BATCH], self._queued[_BATCH:]
        self.sent += len(records)
        self._running.append(self._pool.submit(self.store.put, records))

    def drain(self) -> None:
        """Return once every finished file is durable."""
        if self._queued:
            self._send()
        while self._running:
            self._running.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class FileWriter:
    def __init__(self, uploader: Uploader, index: str = CENTRAL, replicated: bool = True) -> None:
        self.size = 0
        self._replica = uploader.replica if replicated else None
        self._uploader = uploader
        self._index = index
        self._id = os.urandom(16)
        self._cipher = uploader.keys.file(self._id)
        self._rest = b""
        self._pages = 0

    def write(self, data: bytes) -> None:
        self.size += len(data)
        data = self._rest + data
        whole = len(data) - len(data) % PAYLOAD
        self._send(data, whole)
        self._rest = data[whole:]

    def _send(self, data: bytes, end: int) -> None:
        """The pages up to `end`. Past the data they hold zeros."""
        cipher, uploader = self._cipher, self._uploader
        for start in range(0, end, _BATCH * PAYLOAD):
            places = enumerate(range(start, min(start + _BATCH * PAYLOAD, end), PAYLOAD), self._pages)
            records = [(self._index, cipher.page_id(n), cipher.seal(n, data[at : at + PAYLOAD])) for n, at in places]
            self._pages += len(records)
            if self._replica:
                self._replica.keep(self._id, [page for _, _, page in records])
            uploader.add(records)

    def finish(self, again: bytes | None = None) -> File:
        """A mirrored file is given its data `again`."""
        bare = File(self._id, self.size, self._index, mirrored=again is not None)
        tail = self._rest + bytes(-self.size % PAYLOAD) + (again or b"")
        total = padded_pages(2 * self.size + PAYLOAD if bare.mirrored else self.size)
        self._send(tail, (total - self._pages) * PAYLOAD)
        return replace(bare, slack=total - bare.stored_pages)
