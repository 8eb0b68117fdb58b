"""Handing originals out, while others may be changing the collection."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from cluspr_es.documents import Original
from cluspr_es.errors import IntegrityError, NotFoundError
from cluspr_es.index.originals import as_stored, catalogue, origins_of, unpacked
from cluspr_es.index.refresh import Refresher
from cluspr_es.index.snapshot import Snapshot

Select = Callable[[Snapshot], np.ndarray]
Holders = dict[tuple[str, str], list[str]]  # by an original's digest and name, the ids of its documents


def retrieve(refresher: Refresher, select: Select, lacking: list[str]) -> Iterator[Original]:
    """The originals of some documents, in the order of the store. The ids of those that have none go to `lacking`."""
    snapshot, holders = refresher.read(lambda snapshot: (snapshot, _holders(snapshot, select(snapshot))))
    known, linked = catalogue(snapshot), [key for key in holders if key[0]]
    places = dict(zip(linked, known.find([digest for digest, _ in linked]).tolist(), strict=True))
    lacking += [id for key, ids in holders.items() if places.get(key, -1) < 0 for id in ids]
    held = sorted((key for key in linked if places[key] >= 0), key=places.__getitem__)
    entries = known.entries.take([places[key] for key in held])
    streams = as_stored(snapshot.files, snapshot.manifest.packs, entries)
    for (digest, name), size, stored in zip(held, entries["size"].tolist(), streams, strict=True):
        pieces = unpacked(_following(refresher, snapshot, digest, stored), digest)
        yield Original(name, size, digest, holders[digest, name], pieces)


def _holders(snapshot: Snapshot, numbers: np.ndarray) -> Holders:
    if not snapshot.manifest.originals:
        raise NotFoundError(
            f"The collection {snapshot.manifest.name!r} keeps no originals. Index its files again with --originals."
        )
    holders: Holders = defaultdict(list)
    for id, origin in zip(snapshot.ids(numbers), origins_of(snapshot, numbers), strict=True):
        holders[origin.original, origin.name].append(id)
    return holders


def _following(refresher: Refresher, snapshot: Snapshot, digest: str, stored: Iterator[bytes]) -> Iterator[bytes]:
    """If a writer moves it to another pack meanwhile, it goes on there. Moving leaves its compressed bytes alone."""
    done = 0
    while True:
        try:
            for piece in stored:
                done += len(piece)
                yield piece
            return
        except IntegrityError:
            earlier, snapshot = snapshot, refresher.read(lambda current: current)
            if snapshot.manifest.packs == earlier.manifest.packs:
                raise
        if (place := catalogue(snapshot).find([digest])[0]) < 0:
            raise NotFoundError("An original was deleted while it was being read.")
        rest = catalogue(snapshot).entries.take([place])
        rest["offset"] += done
        rest["stored"] -= done
        stored = next(as_stored(snapshot.files, snapshot.manifest.packs, rest))
