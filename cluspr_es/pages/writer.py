"""Writing sealed files. Pages are sent in the background while the caller makes more."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from cluspr_es.crypto.keys import PAYLOAD, Keys
from cluspr_es.pages.file import File
from cluspr_es.store.base import CENTRAL, PageStore, Record

_BATCH = 1400  # pages in a request
_IN_FLIGHT = 4


class Uploader:
    def __init__(self, store: PageStore, keys: Keys) -> None:
        self.store = store
        self.keys = keys
        self.sent = 0
        self._queued: list[Record] = []
        self._pool = ThreadPoolExecutor(2, "cluspr-upload")
        self._running: deque[Future[None]] = deque()

    def file(self, data: bytes, index: str = CENTRAL, mirrored: bool = False) -> File:
        writer = FileWriter(self, index)
        writer.write(data)
        if mirrored:
            writer.write(bytes(-len(data) % PAYLOAD) + data)
        return File(writer.finish().id, len(data), index, mirrored)

    def add(self, record: Record) -> None:
        self._queued.append(record)
        if len(self._queued) >= _BATCH:
            self._send()

    def _send(self) -> None:
        while len(self._running) >= _IN_FLIGHT:
            self._running.popleft().result()
        records, self._queued = self._queued, []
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
    def __init__(self, uploader: Uploader, index: str = CENTRAL) -> None:
        self.size = 0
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
        for at in range(0, whole, PAYLOAD):
            self._page(data[at : at + PAYLOAD])
        self._rest = data[whole:]

    def _page(self, data: bytes) -> None:
        self._uploader.add((self._index, self._cipher.page_id(self._pages), self._cipher.seal(self._pages, data)))
        self._pages += 1

    def finish(self) -> File:
        if self._rest:
            self._page(self._rest)
        return File(self._id, self.size, self._index)
