"""Reading ranges of sealed files: from a replica, or else from the store, in one request and through caches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cluspr_es.crypto.keys import PAYLOAD, Keys
from cluspr_es.errors import IntegrityError
from cluspr_es.pages.cache import Cache
from cluspr_es.pages.context import ReadContext
from cluspr_es.pages.file import File, damaged
from cluspr_es.pages.local import LocalCopy
from cluspr_es.pages.resident import Resident
from cluspr_es.store.base import Address, PageStore

Span = tuple[File, int, int]  # file, offset, size

MAX_CACHE_MB = 1024
_ALONE = 320, 3  # MB of cache at least, and bytes of it for each stored byte of postings
_BESIDE_REPLICA = 160, 2  # the same where pages are at hand, and only what is decoded is cached
_FOR_POSITIONS = 16, 3, 256  # the same besides, for each stored byte of positions; and MB at most
_PAGES = 16 << 20


class FileReader:
    def __init__(
        self, store: PageStore, keys: Keys, cache_mb: int | None = None, replica: LocalCopy | None = None
    ) -> None:
        self.store = store
        self.replica = replica
        self.keys = keys
        self.cipher = lru_cache(4096)(keys.file)
        self.resident = Resident(self.fetch)
        self.lists: Cache[Any] = Cache()
        self.positions: Cache[Any] = Cache()
        self.vectors: Cache[Any] = Cache()
        self.tables: Cache[Any] = Cache()
        self._pages: Cache[bytes] = Cache()
        self._cache_mb = cache_mb
        self.follow(())

    def follow(self, files: Iterable[tuple[str, File]]) -> None:
        """Share out the cache. Unless a size was asked for, it grows with the postings and positions, within limits."""
        roles: dict[str, list[File]] = {"text": [], "postings": [], "positions": [], "vectors": []}
        for role, file in files:
            roles.get(role, []).append(file)
        budget = _budget(roles["postings"], *(_BESIDE_REPLICA if self.replica else _ALONE), MAX_CACHE_MB)
        budget = budget if self._cache_mb is None else self._cache_mb << 20
        self.positions.resize(_budget(roles["positions"], *_FOR_POSITIONS) if self._cache_mb is None else budget // 3)
        self.vectors.resize(
            _budget(roles.pop("vectors"), 1, 2, MAX_CACHE_MB) if self._cache_mb is None else budget // 2
        )
        self.resident.choose(roles.values(), budget * 2 // 3)
        self.tables.resize(budget // 4)
        self._pages.resize(0 if self.replica else min(budget // 20, _PAGES))
        self._room = budget - self._pages.budget
        self.balance()

    def balance(self) -> None:
        """Decoded lists have whatever the others leave. By default, phrases bring room for their stop words' lists."""
        phrases = self.positions.size // 2 if self._cache_mb is None else -self.positions.size - self.vectors.size
        self.lists.resize(self._room - self.resident.size - self.tables.size + phrases)

    def clear(self) -> None:
        for cache in (self.resident, self.lists, self.positions, self.vectors, self.tables, self._pages):
            cache.clear()

    def addresses(self, files: Iterable[File]) -> Iterator[Address]:
        for file in files:
            cipher = self.keys.file(file.id)
            yield from ((file.index, cipher.page_id(number)) for number in range(file.stored_pages))

    def whole(self, file: File) -> bytes:
        return self.read([(file, 0, file.size)])[0]

    def read(self, spans: Sequence[Span], context: ReadContext | None = None) -> list[bytes]:
        """A search gives its `context`."""
        if context:
            context.check()
        return self._from_replica(self.replica, spans, context) if self.replica else self._from_store(spans, context)

    def _from_replica(self, replica: LocalCopy, spans: Sequence[Span], context: ReadContext | None) -> list[bytes]:
        found, pages = [], 0
        for file, offset, size in spans:
            first, start = divmod(offset, PAYLOAD)
            numbers = range(first, (offset + size - 1) // PAYLOAD + 1)
            data = replica.read(self.keys, self.cipher(file.id), file, numbers) if size else b""
            found.append(data[start : start + size])
            pages += len(numbers)
        if context:
            context.pages += pages
        else:
            self.balance()  # it was a table, which is about to be cached
        return found

    def _from_store(self, spans: Sequence[Span], context: ReadContext | None) -> list[bytes]:
        resident = self.resident.files
        found: list[Any] = [
            (data := resident.get(file.id)) and data[at : at + size].tobytes() for file, at, size in spans
        ]
        if None not in found:
            return found
        pages: dict[tuple[bytes, int], bytes | None] = {}
        wanted: list[tuple[File, int]] = []
        for (file, offset, size), held in zip(spans, found, strict=True):
            for number in range(offset // PAYLOAD, (offset + size - 1) // PAYLOAD + 1) if held is None else ():
                if (key := (file.id, number)) not in pages:
                    pages[key] = page = self._pages.get(key)
                    if page is None:
                        wanted.append((file, number))
        if wanted:
            for (file, number), page in zip(wanted, self.fetch(wanted), strict=True):
                pages[file.id, number] = self._pages.put((file.id, number), page or self._mirror(file, number), PAYLOAD)
            if context:
                context.pages += len(wanted)
                self.resident.missed({file for file, _ in wanted})
            self.balance()
        return [_cut(pages, *span) if held is None else held for span, held in zip(spans, found, strict=True)]

    def _mirror(self, file: File, number: int) -> bytes:
        page = self.fetch([(file, file.pages + number)])[0] if file.mirrored else None
        if page is None:
            raise damaged(file)
        return page

    def fetch(self, wanted: Sequence[tuple[File, int]]) -> list[bytes | None]:
        """Straight from the store. None stands for a page that is missing or fails to open."""
        ciphers = [self.cipher(file.id) for file, _ in wanted]
        addresses = [(file.index, cipher.page_id(n)) for (file, n), cipher in zip(wanted, ciphers, strict=True)]
        sealed = self.store.get(addresses)
        pages: list[bytes | None] = [None] * len(wanted)
        for at, page in enumerate(sealed):
            with suppress(IntegrityError):
                pages[at] = ciphers[at].open(wanted[at][1], page or b"")
        return pages


def _budget(files: list[File], least_mb: int, factor: int, most_mb: int) -> int:
    return min(max(factor * sum([file.size for file in files]), least_mb << 20), most_mb << 20)


def _cut(pages: dict[tuple[bytes, int], Any], file: File, offset: int, size: int) -> bytes:
    first, start = divmod(offset, PAYLOAD)
    numbers = range(first, (offset + size - 1) // PAYLOAD + 1)
    return b"".join([pages[file.id, number] for number in numbers])[start : start + size]
