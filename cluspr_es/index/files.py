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
from cluspr_es.store.base import Address, PageStore, Version

Span = tuple[File, int, int]  # file, offset, size

_TRIP = 64  # pages that cost about as much as one more request
_SMALL = 8  # a file is read whole only if it takes under this fraction of the cache


class Meter(threading.local):
    """What the current thread has read, and whether its next request should also ask for the manifest's version."""

    pages = 0
    asking = False
    version: Version | None = None


class Files:
    def __init__(self, store: PageStore, keys: Keys, cache_mb: int = 256) -> None:
        self.store = store
        self.keys = keys
        self.cipher = lru_cache(4096)(keys.file)
        self.meter = Meter()
        megabytes = cache_mb << 20
        self.pages: Cache[bytes] = Cache(megabytes * 5 // 16)
        self.passing: Cache[bytes] = Cache(megabytes // 16)  # text, which would otherwise push everything else out
        self.tables: Cache[Any] = Cache(megabytes * 4 // 16)
        self.lists: Cache[Any] = Cache(megabytes * 6 // 16)
        self._misses: Cache[int] = Cache(4 << 20)

    def clear(self) -> None:
        for cache in (self.pages, self.passing, self.tables, self.lists, self._misses):
            cache.clear()

    def addresses(self, files: Iterable[File]) -> Iterator[Address]:
        for file in files:
            cipher = self.keys.file(file.id)
            yield from ((file.index, cipher.page_id(number)) for number in range(file.stored_pages))

    def whole(self, file: File) -> bytes:
        return self.read([(file, 0, file.size)], passing=True)[0]

    def read(self, spans: Sequence[Span], *, passing: bool = False) -> list[bytes]:
        """`passing` is for what is read once, or is kept elsewhere in another form."""
        cache = self.passing if passing else self.pages
        pages: dict[tuple[bytes, int], bytes | None] = {}
        wanted: list[tuple[File, int]] = []
        for file, offset, size in spans:
            for number in range(offset // PAYLOAD, (offset + size - 1) // PAYLOAD + 1):
                if (key := (file.id, number)) not in pages:
                    pages[key] = page = cache.get(key)
                    if page is None:
                        wanted.append((file, number))
        if wanted:
            asked = wanted + ([] if passing else self._ahead(wanted, pages))
            for at, ((file, number), page) in enumerate(zip(asked, self.fetch(asked), strict=True)):
                if page is None and at < len(wanted):
                    page = self._mirror(file, number)
                if page is not None:
                    pages[file.id, number] = cache.put((file.id, number), page, PAYLOAD)
        return [_cut(pages, *span) for span in spans]

    def _ahead(self, wanted: list[tuple[File, int]], have: dict[tuple[bytes, int], Any]) -> list[tuple[File, int]]:
        """The rest of a file whose misses have cost as much as reading all of it: a busy topic stays on the edge."""
        extra: list[tuple[File, int]] = []
        for file in {file for file, _ in wanted}:
            misses = self._misses.put(file.id, (self._misses.get(file.id) or 0) + 1, 0)
            if (misses - 1) * _TRIP >= file.pages and file.size * _SMALL <= self.pages.budget and misses < 1000:
                self._misses.put(file.id, 1000, 0)  # once only: if it falls out again, the cache is too small for it
                keys = ((file.id, number) for number in range(file.pages))
                extra += [(file, key[1]) for key in keys if key not in have and self.pages.get(key) is None]
        return extra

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
