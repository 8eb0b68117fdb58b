"""Which documents have gone from a source, and whether they have only moved."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from cluspr_es.documents import Document
from cluspr_es.index.sources import Source
from cluspr_es.writing.id_tracker import SEEN
from cluspr_es.writing.listing import Listing, former_names
from cluspr_es.writing.update import Update

GUARD_SHARE, GUARD_COUNT = 0.1, 10


class Departures:
    def __init__(self, update: Update) -> None:
        self._update = update
        self._arrived = array("q")  # hashes of the texts in new files

    def note_arrivals(self, documents: list[Document]) -> None:
        self._arrived.extend([hash(document.text) for document in documents])

    def unseen(self, groups: Iterable[np.ndarray]) -> np.ndarray:
        return self._marked(groups, 0)

    def too_many(self, gone: np.ndarray, size: int, source: str) -> str:
        """Why these may not be removed from a source of this size, if they may not."""
        allowed = max(GUARD_COUNT, GUARD_SHARE * size)
        if len(gone) <= allowed or (lost := self._unmoved(gone)) <= allowed:
            return ""
        return (
            f"{lost:,} of the {size:,} documents of the source {source!r} have gone from it. "
            "None was removed. If that is intended, add --force."
        )

    def under_former_names(
        self, listing: Listing, held: dict[str, np.ndarray], sources: dict[str, Source]
    ) -> dict[str, np.ndarray]:
        """What this folder held before it was renamed. Inodes are reused, so most of that must be in it still."""
        former = {}
        for name in former_names(listing, sources):
            numbers = self.unseen([numbers for numbers, _ in self._update.ids.holdings(name).values()])
            if self._unmoved(numbers, self._texts(self._marked(held.values(), SEEN))) * 2 < len(numbers):
                former[name] = numbers
        return former

    def _marked(self, groups: Iterable[np.ndarray], mark: int) -> np.ndarray:
        numbers = np.concatenate([np.empty(0, np.int64), *groups])
        return np.sort(numbers[self._update.ids.marks[numbers] == mark])

    def _texts(self, numbers: np.ndarray) -> Iterator[int]:
        snapshot = self._update.snapshot
        return (hash(document.text) for some in snapshot.batches(numbers) for document in snapshot.read(some))

    def _unmoved(self, gone: np.ndarray, others: Iterable[int] = ()) -> int:
        """How many of these documents have a text that is neither in a new file nor among the `others`."""
        return (Counter(self._texts(gone)) - Counter(chain(self._arrived, others))).total()
