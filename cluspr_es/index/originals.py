"""Finding and reading the originals: the very bytes that documents were made of."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import zstandard

from cluspr_es.commit.manifest import Pack
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import decompress, from_planes, locate
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.streams import Streams
from cluspr_es.segment.origins import Origin

TABLE = np.dtype([("sha256", "V32"), ("size", "<i8"), ("stored", "<i8")])  # of a pack, in the order of its data
ENTRY = np.dtype([*TABLE.descr, ("offset", "<i8"), ("pack", "<i4")])

_PIECE = 1 << 20


def as_keys(digests: Iterable[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(digests)), "V32")


def entries_of(files: FileReader, pack: Pack, number: int = 0) -> np.ndarray:
    table = from_planes(decompress(files.whole(pack.table)), TABLE)
    entries = np.zeros(len(table), ENTRY)
    entries[list(TABLE.names or ())] = table
    entries["offset"], entries["pack"] = table["stored"].cumsum() - table["stored"], number
    return entries


class Catalogue:
    """Every stored original, pack after pack. Some may be no live document's."""

    def __init__(self, files: FileReader, packs: Sequence[Pack]) -> None:
        tables = (entries_of(files, pack, number) for number, pack in enumerate(packs))
        self.entries = np.concatenate([np.empty(0, ENTRY), *tables])
        self._order = self.entries["sha256"].argsort()
        self._keys = self.entries["sha256"].take(self._order)
        self.nbytes = self.entries.nbytes + self._order.nbytes + self._keys.nbytes

    def find(self, digests: Sequence[str]) -> np.ndarray:
        """The place of each among the entries, or -1."""
        places = np.full(len(digests), -1, np.int64)
        found, at = locate(self._keys, as_keys(digests))
        places[found] = self._order.take(at)
        return places


def catalogue(snapshot: Snapshot) -> Catalogue:
    return snapshot.derived("catalogue", lambda: Catalogue(snapshot.files, snapshot.manifest.packs))


def origins_of(snapshot: Snapshot, numbers: np.ndarray) -> list[Origin]:
    found: dict[int, Origin] = {}
    for segment, at, local in snapshot.by_segment(numbers):
        names, origin_of = segment.stored.origins()
        found.update(zip(at.tolist(), map(names.__getitem__, origin_of[local].tolist()), strict=True))
    return [found[at] for at in range(len(numbers))]


def live_origins(snapshot: Snapshot) -> Iterator[Origin]:
    """Those of live documents that name an original."""
    for segment in snapshot.segments:
        names, origin_of = segment.stored.origins()
        yield from (names[at] for at in np.unique(origin_of[segment.alive]).tolist() if names[at].original)


def as_stored(files: FileReader, packs: Sequence[Pack], entries: np.ndarray) -> Iterator[Iterator[bytes]]:
    """Each entry's compressed bytes. They must be in the catalogue's order, and be read in turn."""
    for run in np.split(entries, np.flatnonzero(np.diff(entries["pack"])) + 1) if len(entries) else ():
        streams = Streams(files, packs[run["pack"][0]].data, run["offset"], run["stored"])
        yield from map(streams.read, run["offset"].tolist(), run["stored"].tolist(), strict=True)


def unpacked(stored: Iterator[bytes], digest: str) -> Iterator[bytes]:
    """Every piece is authentic as it comes. The whole is checked at the end."""
    whole = hashlib.sha256()
    for piece in iter(partial(zstandard.ZstdDecompressor().stream_reader(_Readable(stored)).read, _PIECE), b""):
        whole.update(piece)
        yield piece
    if whole.hexdigest() != digest:
        raise IntegrityError("An original is not what was stored. Restore a backup, or index its file again.")


class _Readable(io.BytesIO):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces

    def read(self, _: Any = None) -> bytes:
        return next(self._pieces, b"")
