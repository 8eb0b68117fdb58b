"""Finding documents again in a later commit, which may have renumbered, replaced or deleted them."""

import numpy as np

from cluspr_es.errors import NotFoundError
from cluspr_es.index.snapshot import Snapshot


class Bookmarks:
    """They hold no text and no file. One in a segment that is still there is found without a look-up."""

    def __init__(self, snapshot: Snapshot, docs: np.ndarray) -> None:
        self._header = snapshot.files.keys.header
        self._segments, self._bases = [each.info.text.id for each in snapshot.segments], snapshot.bases
        self._docs, self._identities = docs.astype(np.int32), np.zeros(len(docs), np.uint64)
        for segment, at, local in snapshot.by_segment(docs) if len(docs) else ():
            rows, by_number = segment.stored.id_table().rows(), np.zeros(segment.info.parts, np.uint64)
            by_number[rows["number"]] = rows["key"]
            self._identities[at] = by_number.take(local)

    def __len__(self) -> int:
        return len(self._docs)

    def numbers(self, snapshot: Snapshot, which: slice) -> np.ndarray:
        """Of those documents as they are now; -1 for one that is gone."""
        if snapshot.files.keys.header != self._header:
            raise NotFoundError("The collection's key has changed since this search began. Begin it again.")
        docs, identities = self._docs[which], self._identities[which]
        now = {segment.info.text.id: base for base, segment in snapshot}
        bases = np.array([now.get(id, -1) for id in self._segments], np.int64)
        earlier = np.searchsorted(self._bases, docs, "right") - 1
        found = np.where(bases[earlier] < 0, -1, docs - np.take(self._bases, earlier) + bases[earlier]).astype(np.int32)
        found[(found >= 0) & ~np.append(snapshot.alive, False).take(found)] = -1
        lost = np.flatnonzero(found < 0)
        for base, segment in snapshot if len(lost) else ():
            at, rows = segment.stored.id_table().find(identities.take(lost))
            live = segment.alive[rows["number"]]
            found[lost[at[live]]] = rows["number"][live] + base
        return found
