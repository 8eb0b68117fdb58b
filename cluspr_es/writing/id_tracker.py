"""What a run has met: which stored document each id names, and which documents it has kept or doomed."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import locate
from cluspr_es.pages.bundle import Table
from cluspr_es.segment.origins import NO_ORIGIN, Origin

SEEN, GONE = 1, 2
_MANY = 4096  # ids, past which looking each up in its block costs too much


class Previous(NamedTuple):
    numbers: np.ndarray  # -1 for an id that is new
    same: np.ndarray


def digest_values(rows: np.ndarray) -> np.ndarray:
    halves = np.ascontiguousarray(rows["digest"]).view("<u2").reshape(-1, 3).astype(np.uint64)
    return halves[:, 0] | (halves[:, 1] << np.uint64(16)) | (halves[:, 2] << np.uint64(32))


class _Sieve:
    """A bit for each key, among 16 or more times as many. Keys are hashes, so their top bits can name it."""

    def __init__(self, room: int) -> None:
        self.room = 1 << room.bit_length()
        self._bytes = np.zeros(2 * self.room, np.uint8)

    def _places(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        byte = (keys >> np.uint64(64 - self.room.bit_length())).view(np.int64)
        return byte, np.uint8(1) << (keys.astype(np.uint8) % 8)

    def add(self, keys: np.ndarray) -> None:
        np.bitwise_or.at(self._bytes, *self._places(keys))

    def passing(self, keys: np.ndarray) -> np.ndarray:
        places, bits = self._places(keys)
        return (self._bytes.take(places) & bits).nonzero()[0]


class IdTracker:
    """Numbers stay valid through a run, since its commits only append segments and mark deletions."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.marks = np.zeros(snapshot.size, np.uint8)
        self._tables: list[Table] = []
        self._origins: dict[bytes, tuple[list[Origin], np.ndarray]] = {}
        self._keys: list[np.ndarray] = []
        self._sieve = _Sieve(0)
        self._asked = 0
        self.follow(snapshot)

    def follow(self, snapshot: Snapshot) -> None:
        """Take up the snapshot that a commit made of everything pending."""
        self._snapshot = snapshot
        self._tables += [segment.stored.id_table() for segment in snapshot.segments[len(self._tables) :]]
        self.forget_pending()

    def forget_pending(self) -> None:
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []  # sorted keys and their rows, in a few shrinking runs
        self._pending_starts: list[int] = []  # the number from which each of the next applies
        self._pending_origins: list[Origin] = []

    def note(self, rows: np.ndarray, numbers: np.ndarray, origins: Sequence[Origin]) -> None:
        """Record documents that were added but are not committed yet."""
        at = 0
        for origin, run in groupby(origins):
            self._pending_starts.append(int(numbers[at]))
            self._pending_origins.append(origin)
            at += len(list(run))
        rows = rows.copy()
        rows["number"] = numbers
        while self._pending and len(self._pending[-1][0]) <= 2 * len(rows):
            earlier = self._pending.pop()[1]
            rows = np.concatenate([earlier.compress(self.marks[earlier["number"]] != GONE), rows])
        rows = rows.take(np.argsort(rows["key"], kind="stable"))
        self._pending.append((np.ascontiguousarray(rows["key"]), rows))
        if numbers[-1] >= len(self.marks):
            self.marks = np.concatenate([self.marks, np.zeros(numbers[-1] + 1 - len(self.marks) // 2, np.uint8)])
        self.marks[numbers] = SEEN

    def find(self, rows: np.ndarray) -> Previous:
        previous = Previous(np.full(len(rows), -1, np.int64), np.zeros(len(rows), bool))

        def take(found: np.ndarray, old: np.ndarray, base: int, alive: np.ndarray | bool) -> None:
            numbers = old["number"] + base
            live = alive & (old["check"] == rows["check"][found]) & (self.marks[numbers] != GONE)
            previous.numbers[found[live]] = numbers[live]
            previous.same[found[live]] = (old["digest"] == rows["digest"][found])[live]

        self._asked += len(rows)
        order = np.argsort(rows["key"])
        keys = rows["key"][order]
        for (base, segment), table, likely in zip(self._snapshot, self._tables, self._likely(keys), strict=True):
            if len(likely):
                found, old = table.find(keys[likely])
                take(order[likely[found]], old, base, segment.alive[old["number"]])
        for known, pending in self._pending:
            found, places = locate(known, keys)
            take(order[found], pending[places], 0, True)
        return previous

    def _likely(self, keys: np.ndarray) -> list[np.ndarray]:
        """Which keys to look up in each table. A long run holds its keys alone, and its rows if many are wanted."""
        if self._asked <= _MANY:
            return [np.arange(len(keys))] * len(self._tables)
        new = [np.ascontiguousarray(table.rows()["key"]) for table in self._tables[len(self._keys) :]]
        self._keys += new
        if self._snapshot.size > self._sieve.room:
            self._sieve, new = _Sieve(self._snapshot.size), self._keys
        for known in new:
            self._sieve.add(known)
        passing = self._sieve.passing(keys)  # so that new ids are not sought in every segment
        likely = [passing[locate(known, keys[passing])[0]] for known in self._keys]
        for table, found in zip(self._tables, likely, strict=True):
            if len(found) * 16 > _MANY:
                table.pin()
        return likely

    def release(self) -> None:
        """Free the tables, once the run has no more ids to ask about."""
        self._tables, self._keys, self._sieve = [], [], _Sieve(0)

    def origins(self, numbers: np.ndarray) -> list[Origin]:
        """Where these documents, committed or pending, came from."""
        found = [NO_ORIGIN] * len(numbers)
        for position in np.flatnonzero(numbers >= self._snapshot.size).tolist():
            found[position] = self._pending_origins[bisect_right(self._pending_starts, numbers[position]) - 1]
        stored = np.flatnonzero(numbers < self._snapshot.size)
        for segment, at, local in self._snapshot.by_segment(numbers[stored]) if len(stored) else ():
            if segment.info.text.id not in self._origins:
                self._origins[segment.info.text.id] = segment.stored.origins()
            names, origin_of = self._origins[segment.info.text.id]
            for position, origin in zip(stored[at].tolist(), origin_of[local].tolist(), strict=True):
                found[position] = names[origin]
        return found

    def holdings(self, source: str) -> dict[str, tuple[np.ndarray, int]]:
        """For each file of a source, its live documents and the sum of their digests."""
        held: dict[str, list[tuple[np.ndarray, int]]] = {}
        for (base, segment), table in zip(self._snapshot, self._tables, strict=True):
            names, origin_of = segment.stored.origins()
            ours = np.array([origin.source == source for origin in names])
            if not ours.any():
                continue
            rows = table.pin()
            rows = rows[segment.alive[rows["number"]] & ours[origin_of[rows["number"]]]]
            rows = rows[np.argsort(origin_of[rows["number"]], kind="stable")]
            origins, starts = np.unique(origin_of[rows["number"]], return_index=True)
            sums = np.add.reduceat(digest_values(rows), starts).tolist()
            numbers, bounds = rows["number"] + base, [*starts.tolist(), len(rows)]
            for at, origin in enumerate(origins.tolist()):
                held.setdefault(names[origin].file, []).append((numbers[bounds[at] : bounds[at + 1]], sums[at]))
        return {file: runs[0] if len(runs) == 1 else _joined(runs) for file, runs in held.items()}


def _joined(runs: list[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
    return np.concatenate([numbers for numbers, _ in runs]), sum(total for _, total in runs) % 2**64
