"""Reading ranges of sealed files: one request for many pages, through bounded caches."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cluspr_es.crypto.keys import PAYLOAD, Keys
from cluspr_es.errors import IntegrityError
from cluspr_es.index.cache import Cache
from cluspr_es.index.manifest import File
from cluspr_es.index.resident import Resident
from cluspr_es.store.base import Address, PageStore, Version

Span = tuple[File, int, int]  # file, offset, size

CACHE_MB = 320


class Meter(threading.local):
    """What the current thread has read, and whether its next request should also ask for the manifest's version."""

    pages = 0
    searching = False
    asking = False
    version: Version | None = None


class Files:
    def __init__(self, store: PageStore, keys: Keys, cache_mb: int = CACHE_MB) -> None:
        self.store = store
        self.keys = keys
        self.cipher = lru_cache(4096)(keys.file)
        self.meter = Meter()
        share = (cache_mb << 20) // 40
        self.resident = Resident(self.fetch, 23 * share)
        self.lists: Cache[Any] = Cache(11 * share)
        self.tables: Cache[Any] = Cache(4 * share)
        self._pages: Cache[bytes] = Cache(2 * share)

    def clear(self) -> None:
        for cache in (self.resident, self.lists, self.tables, self._pages):
            cache.clear()

    def addresses(self, files: Iterable[File]) -> Iterator[Address]:
        for file in files:
            cipher = self.keys.file(file.id)
            yield from ((file.index, cipher.page_id(number)) for number in range(file.stored_pages))

    def whole(self, file: File) -> bytes:
        return self.read([(file, 0, file.size)])[0]

    def read(self, spans: Sequence[Span], *, recurring: bool = False) -> list[bytes]:
        """`recurring` is for files that searches go back to, and that are not cached in another form."""
        resident, pages = self.resident.files, dict[tuple[bytes, int], bytes | None]()
        held = [resident.get(file.id) for file, _, _ in spans]
        wanted: list[tuple[File, int]] = []
        for (file, offset, size), data in zip(spans, held, strict=True):
            for number in range(offset // PAYLOAD, (offset + size - 1) // PAYLOAD + 1) if data is None else ():
                if (key := (file.id, number)) not in pages:
                    pages[key] = page = self._pages.get(key)
                    if page is None:
                        wanted.append((file, number))
        if wanted:
            for (file, number), page in zip(wanted, self.fetch(wanted), strict=True):
                pages[file.id, number] = self._pages.put((file.id, number), page or self._mirror(file, number), PAYLOAD)
            if recurring and self.meter.searching:
                self.resident.missed({file for file, _ in wanted})
        return [
            _cut(pages, file, offset, size) if data is None else data[offset : offset + size].tobytes()
            for (file, offset, size), data in zip(spans, held, strict=True)
        ]

    def _mirror(self, file: File, number: int) -> bytes:
        page = self.fetch([(file, file.pages + number)])[0] if file.mirrored else None
        if page is None:
            raise IntegrityError(
                f"A page of the index {file.index} is missing or was altered. `cluspr verify` tells what it affects."
            )
        return page

    def fetch(self, wanted: Sequence[tuple[File, int]]) -> list[bytes | None]:
        """Straight from the store. None stands for a page that is missing or fails to open."""
        meter = self.meter
        ciphers = [self.cipher(file.id) for file, _ in wanted]
        addresses = [(file.index, cipher.page_id(n)) for (file, n), cipher in zip(wanted, ciphers, strict=True)]
        sealed, version = self.store.get(addresses, meter.asking)
        meter.pages += len(wanted)
        if meter.asking:
            meter.asking, meter.version = False, version
        pages: list[bytes | None] = [None] * len(wanted)
        for at, page in enumerate(sealed):
            with suppress(IntegrityError):
                pages[at] = ciphers[at].open(wanted[at][1], page or b"")
        return pages


def _cut(pages: dict[tuple[bytes, int], Any], file: File, offset: int, size: int) -> bytes:
    first, start = divmod(offset, PAYLOAD)
    numbers = range(first, (offset + size - 1) // PAYLOAD + 1)
    return b"".join([pages[file.id, number] for number in numbers])[start : start + size]
