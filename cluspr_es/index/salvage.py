"""Reading many documents past damage: what opens is delivered, and what does not is counted."""

from collections.abc import Iterator

import numpy as np

from cluspr_es.documents import Document
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot


def salvage(snapshot: Snapshot, numbers: np.ndarray | None = None) -> Iterator[list[Document] | int]:
    """Batches of these documents, or of all; a number stands for so many that cannot be read."""
    for base, segment in snapshot:
        try:
            own = np.flatnonzero(segment.alive) + base
            batches = snapshot.batches(own if numbers is None else np.intersect1d(own, numbers))
        except IntegrityError:
            yield segment.info.live
            continue
        for batch in batches:
            yield from _bisect(snapshot, batch)


def _bisect(snapshot: Snapshot, numbers: np.ndarray) -> Iterator[list[Document] | int]:
    try:
        found: list[Document] | None = snapshot.read(numbers)
    except IntegrityError:
        found = None
    if found or len(numbers) == 1:
        yield found or 1
    else:
        yield 0  # lets the caller look for a newer manifest before the slow hunt
        for half in np.array_split(numbers, 2):
            yield from _bisect(snapshot, half)
