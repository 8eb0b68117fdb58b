"""Writing packs of originals, and writing them again to free space or to change their key."""

import random
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from cluspr_es.commit.manifest import Pack
from cluspr_es.index.originals import TABLE, as_keys, as_stored, catalogue, live_origins
from cluspr_es.pages.arrays import compress, locate, to_planes
from cluspr_es.pages.reader import FileReader
from cluspr_es.pages.writer import FileWriter, Uploader
from cluspr_es.writing.session import Session
from cluspr_es.writing.sharing import named

FULL = 256 << 20  # bytes, past which a pack takes no more: purging one original rewrites its whole pack
_SMALL, _TINY = 32 << 20, 1 << 20  # up to which packs are merged unasked: by halves, and always


class PackWriter:
    def __init__(self, uploader: Uploader) -> None:
        self._uploader = uploader
        self._packs: list[Pack] = []
        self._data = FileWriter(uploader, replicated=False)
        self._rows: list[tuple[bytes, int, int]] = []
        self._start = 0

    def write(self, stored: Iterable[bytes]) -> None:
        for piece in stored:
            self._data.write(piece)

    def end(self, sha256: bytes, size: int) -> None:
        """What was written since the last is this original."""
        self._rows.append((sha256, size, self._data.size - self._start))
        self._start = self._data.size
        if self._start >= FULL:
            self._close()

    def _close(self) -> None:
        table = self._uploader.file(compress(to_planes(np.array(self._rows, TABLE))), mirrored=True)
        self._packs.append(Pack(self._data.finish(), table, len(self._rows)))
        self._data, self._rows, self._start = FileWriter(self._uploader, replicated=False), [], 0

    def finish(self) -> tuple[Pack, ...]:
        """The packs since it was last asked."""
        if self._rows:
            self._close()
        packs, self._packs = tuple(self._packs), []
        return packs


def rewritten(uploader: Uploader, files: FileReader, packs: Sequence[Pack], entries: np.ndarray) -> tuple[Pack, ...]:
    """New packs of these entries of the old."""
    writer = PackWriter(uploader)
    for entry, stored in zip(entries, as_stored(files, packs, entries), strict=True):
        writer.write(stored)
        writer.end(entry["sha256"].tobytes(), entry["size"])
    return writer.finish()


def repack_due(session: Session, *, purge: bool = False, compact: bool = False) -> list[str]:
    """Merge small packs, and free those that are mostly waste; or with either option, all that have any.

    Returns the names of the tainted originals that a purge destroyed, though documents of theirs remain.
    """
    snapshot = session.snapshot
    if not (originals := snapshot.manifest.originals):
        return []
    doomed, live = set(originals.tainted if purge else ()), list(live_origins(snapshot))
    wanted = {origin.original for origin in live if origin.original not in doomed}
    entries = catalogue(snapshot).entries
    destroyed = named(snapshot, doomed, live)
    kept = entries.take(locate(np.sort(as_keys(wanted)), entries["sha256"])[0])
    sizes = np.bincount(kept["pack"], kept["stored"], len(originals.packs)).tolist()
    for group in _groups(sizes, FULL if compact else _SMALL, compact):
        stored = originals.packs[group.start].data.size
        if len(group) > 1 or sizes[group.start] < (stored if purge or compact else stored / 2):
            own = kept[(kept["pack"] >= group.start) & (kept["pack"] < group.stop)]
            made, now = (
                rewritten(session.uploader, snapshot.files, originals.packs, own),
                session.snapshot.manifest.packs,
            )
            packs = *now[: group.start], *made, *now[group.stop :]
            session.commit(replace(session.contents, originals=replace(originals, packs=packs)))
            if purge or compact:
                session.lease.collect(now=True)  # the next group may need the room
    if (tainted := tuple(each for each in originals.tainted if each in wanted)) != originals.tainted:
        left = replace(originals, packs=session.snapshot.manifest.packs, tainted=tainted)
        session.commit(replace(session.contents, originals=left))
    return destroyed


def _groups(sizes: Sequence[float], limit: int, eager: bool) -> Iterator[range]:
    """Runs of neighbours that belong together, last first. At a fixed limit, a merge would tell an exact size."""
    end = len(sizes)
    while end:
        start, total, jitter = end - 1, sizes[end - 1], random.SystemRandom().triangular(0.8, 1.2)
        while start and total + sizes[start - 1] <= limit * jitter:
            if not eager and sizes[start - 1] > max(_TINY, 2 * total) * jitter:
                break
            start, total = start - 1, total + sizes[start - 1]
        yield range(start, end)
        end = start
