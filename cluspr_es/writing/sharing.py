"""Originals that hold several documents. A purge of one must destroy them, which costs the others their original."""

from collections.abc import Iterable, Iterator, Set
from functools import cached_property

import numpy as np

from cluspr_es.index.originals import catalogue, live_origins, origins_of
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.segment.origins import Origin


class Sharing:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def holding(self, origins: Iterable[Origin]) -> Iterator[str]:
        """The shared originals that have these documents: a row's table, and a whole file that is kept besides."""
        for origin in origins:
            if origin.shared:
                yield origin.original
            if origin.member:
                yield from self._wholes.get((origin.source, origin.file), ())

    @cached_property
    def _wholes(self) -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], list[str]] = {}
        for origin in live_origins(self._snapshot):
            if origin.shared and not origin.member:
                found.setdefault((origin.source, origin.file), []).append(origin.original)
        return found


def named(snapshot: Snapshot, digests: Set[str], origins: Iterable[Origin]) -> list[str]:
    """The names under which these documents know those of the originals that are stored."""
    stored = {digest for digest in digests if catalogue(snapshot).find([digest])[0] >= 0}
    return sorted({origin.name for origin in origins if origin.original in stored})


def at_stake(snapshot: Snapshot, doomed: np.ndarray) -> list[str]:
    """The originals that other documents would lose, were these purged."""
    if not (originals := snapshot.manifest.originals):
        return []
    tainted = {*originals.tainted, *Sharing(snapshot).holding(set(origins_of(snapshot, doomed)))}
    return named(snapshot, tainted, origins_of(snapshot, np.setdiff1d(snapshot.live(), doomed))) if tainted else []
