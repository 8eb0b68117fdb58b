"""Keeping the originals of one run: each once, and none that holds a purged document."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import IO

import zstandard
from msgspec.structs import replace

from cluspr_es.commit.manifest import Originals
from cluspr_es.index.originals import Catalogue, catalogue
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.writer import Uploader
from cluspr_es.segment.origins import Origin
from cluspr_es.writing.packs import PackWriter
from cluspr_es.writing.sharing import Sharing

_PIECE = 4 << 20

Bytes = bytes | str  # themselves, or the path of their file


def _opened(data: Bytes) -> IO[bytes]:
    return open(data, "rb") if isinstance(data, str) else io.BytesIO(data)


def digest_of(data: Bytes) -> str:
    with _opened(data) as stream:
        whole = hashlib.sha256()
        for piece in iter(partial(stream.read, _PIECE), b""):
            whole.update(piece)
    return whole.hexdigest()


class Keeper:
    def __init__(self, snapshot: Snapshot, uploader: Uploader) -> None:
        self._snapshot = snapshot
        self._writer = PackWriter(uploader)
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._kept: set[str] = set()
        self._tainted: set[str] = set()
        self._sharing = Sharing(snapshot)

    @cached_property
    def _stored(self) -> Catalogue:
        return catalogue(self._snapshot)

    def keep(self, data: Bytes, digest: str) -> bool:
        """False if a file no longer has that digest, or cannot be read to its end."""
        if digest not in self._kept and self._stored.find([digest])[0] < 0:
            whole, sizes = hashlib.sha256(), list[int]()
            self._writer.write(self._compressed(data, whole.update, sizes.append))
            self._writer.end(whole.digest(), sum(sizes))
            if whole.hexdigest() != digest:
                return False
        self._kept.add(digest)
        return True

    def _compressed(self, data: Bytes, hash: Callable[[bytes], None], count: Callable[[int], None]) -> Iterator[bytes]:
        frame = self._compressor.compressobj(len(data) if isinstance(data, bytes) else -1)
        with suppress(OSError), _opened(data) as stream:
            for piece in iter(partial(stream.read, _PIECE), b""):
                hash(piece)
                count(len(piece))
                yield frame.compress(piece)
        yield frame.flush()

    def note_departures(self, origins: Iterable[Origin]) -> None:
        self._tainted.update(self._sharing.holding(origins))

    def added_to(self, originals: Originals) -> Originals:
        """For the next commit. What this run has read is clean, since all its documents are there again."""
        tainted = tuple(sorted({*originals.tainted, *self._tainted} - self._kept))
        return replace(originals, packs=originals.packs + self._writer.finish(), tainted=tainted)
