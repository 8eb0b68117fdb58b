"""Named, compressed blobs in one file, and sorted tables kept in blocks so that a look-up reads little."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from cluspr_es.pages.arrays import compress, decompress, distinct, from_planes, locate, to_planes
from cluspr_es.pages.file import Bundle
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.pages.writer import Uploader

_TABLE_BLOCK = 1024
_WORD_BLOCK = 4096


class Directory(msgspec.Struct):
    blobs: dict[str, tuple[int, int]] = {}  # offset and size
    fences: dict[str, list[Any]] = {}  # for a table, the first key of each block


class BundleWriter:
    def __init__(self) -> None:
        self._directory = Directory()
        self._data = bytearray()

    def blob(self, name: str, data: bytes) -> None:
        packed = compress(data)
        self._directory.blobs[name] = len(self._data), len(packed)
        self._data += packed

    def array(self, name: str, rows: np.ndarray) -> None:
        self.blob(name, to_planes(rows))

    def table(self, name: str, rows: np.ndarray) -> None:
        rows = rows.take(np.argsort(rows["key"], kind="stable"))
        self._directory.fences[name] = rows["key"][::_TABLE_BLOCK].tolist()
        for block, at in enumerate(range(0, len(rows), _TABLE_BLOCK)):
            self.array(f"{name}/{block}", rows[at : at + _TABLE_BLOCK])

    def strings(self, name: str, values: Sequence[Any]) -> None:
        self._directory.fences[name] = list(values[::_WORD_BLOCK])
        for block, at in enumerate(range(0, len(values), _WORD_BLOCK)):
            self.blob(f"{name}/{block}", msgspec.json.encode(values[at : at + _WORD_BLOCK]))

    def finish(self, uploader: Uploader, mirrored: bool = False) -> Bundle:
        data = bytes(self._data) + compress(msgspec.json.encode(self._directory))
        return Bundle(uploader.file(data, mirrored=mirrored), len(self._data))


class BundleReader:
    def __init__(self, files: FileReader, bundle: Bundle) -> None:
        self._files = files
        self._file = bundle.file
        self.directory_span: Span = bundle.file, bundle.directory, bundle.file.size - bundle.directory
        self._directory: Directory | None = None

    @property
    def directory(self) -> Directory:
        if self._directory is None:
            [data] = self._files.read([self.directory_span])
            self._directory = msgspec.json.decode(decompress(data), type=Directory)
        return self._directory

    def spans(self, names: Sequence[str]) -> list[Span]:
        return [(self._file, *self.directory.blobs[name]) for name in names]

    def blobs(self, names: Sequence[str]) -> list[bytes]:
        return [decompress(data) for data in self._files.read(self.spans(names))]

    def array(self, name: str, dtype: DTypeLike) -> np.ndarray:
        return from_planes(self.blobs([name])[0], dtype)

    def has_cached(self, name: str) -> bool:
        return self._files.tables.get((self._file.id, name)) is not None

    def forget(self, names: Sequence[str]) -> None:
        for name in names:
            self._files.tables.discard((self._file.id, name))

    def cached[T](self, names: Sequence[str], parse: Callable[[bytes], T], swell: int = 1) -> list[T]:
        """Parsed blobs, the missing ones fetched together. `swell` is their size in memory per byte."""
        cache = self._files.tables
        found: dict[str, Any] = {name: cache.get((self._file.id, name)) for name in names}
        missing = [name for name, value in found.items() if value is None]
        for name, data in zip(missing, self.blobs(missing) if missing else (), strict=True):
            found[name] = cache.put((self._file.id, name), parse(data), len(data) * swell)
        return [found[name] for name in names]

    def strings(self, name: str, blocks: Sequence[int] | None = None) -> list[list[Any]]:
        blocks = range(len(self.directory.fences[name])) if blocks is None else blocks
        return self.cached([f"{name}/{block}" for block in blocks], msgspec.json.decode, swell=7)

    def strings_at(self, name: str, places: np.ndarray) -> list[Any]:
        blocks, rows = (each.tolist() for each in np.divmod(places, _WORD_BLOCK))
        wanted = list(set(blocks))
        loaded = dict(zip(wanted, self.strings(name, wanted), strict=True))
        return [loaded[block][row] for block, row in zip(blocks, rows, strict=True)]


class Table:
    """Rows sorted by a 64-bit `key`. Blocks are read as needed until it is cheaper to hold them all."""

    def __init__(self, files: FileReader, bundle: BundleReader, name: str, dtype: np.dtype) -> None:
        self._cache = files.tables
        self.bundle = bundle
        self._name = name
        self._dtype = dtype
        self._key = bundle.directory_span[0].id, name
        self._asked = 0
        self._pinned: tuple[np.ndarray, np.ndarray] | None = None

    def _parse(self, data: bytes) -> np.ndarray:
        return from_planes(data, self._dtype)

    def rows(self) -> np.ndarray:
        names = [f"{self._name}/{block}" for block in range(len(self.bundle.directory.fences[self._name]))]
        return np.concatenate([np.empty(0, self._dtype), *map(self._parse, self.bundle.blobs(names))])

    def pin(self) -> np.ndarray:
        """Hold every row, less its key, for as long as this object lives, whatever the cache's budget."""
        self._pinned = self._pinned or self._cache.get(self._key) or _keyed(self.rows())
        return self._pinned[1]

    def _blocks(self, keys: np.ndarray) -> list[str]:
        fences = self.bundle.directory.fences[self._name]
        blocks = distinct(np.sort(np.searchsorted(np.array(fences, np.uint64), keys, "right").clip(1) - 1))
        return [f"{self._name}/{block}" for block in blocks.tolist() if fences]

    def missing(self, keys: np.ndarray) -> list[Span]:
        """What `find` would have to read."""
        if self._pinned or self._cache.get(self._key):
            return []
        return self.bundle.spans([name for name in self._blocks(keys) if not self.bundle.has_cached(name)])

    def _load(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        names, blocks = self._blocks(keys), len(self.bundle.directory.fences[self._name])
        self._asked += len(names)
        if self._asked * 4 >= blocks and blocks * _TABLE_BLOCK * self._dtype.itemsize * 2 <= self._cache.budget:
            self._asked = -8 * blocks  # if it is pushed out, do not rush to load it again
            whole = _keyed(self.rows())
            self.bundle.forget([f"{self._name}/{block}" for block in range(blocks)])
            return self._cache.put(self._key, whole, whole[0].nbytes + whole[1].nbytes)
        return _keyed(np.concatenate([np.empty(0, self._dtype), *self.bundle.cached(names, self._parse)]))

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `keys` of those that the table has, and their rows' other columns."""
        known, rows = self._pinned or self._cache.get(self._key) or self._load(keys)
        found, at = locate(known, keys)
        return found, rows.take(at)


def _keyed(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    others = rows.view(np.uint8).reshape(len(rows), rows.itemsize)[:, 8:]
    return np.ascontiguousarray(rows["key"]), others.copy().reshape(-1).view(rows.dtype.descr[1:])
