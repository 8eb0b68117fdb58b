"""Sets of document numbers: rising arrays, or postings, of which only the blocks in question are read."""

from collections.abc import Sequence

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct
from cluspr_es.search.lists.postings import NONE, Postings, blocks_of, gather

Numbers = np.ndarray | Postings


def listed(numbers: Numbers) -> np.ndarray:
    return numbers.docs if isinstance(numbers, Postings) else numbers


def union(snapshot: Snapshot, sets: Sequence[Numbers], minimum: int = 1) -> np.ndarray:
    """The numbers in at least `minimum` of these sets."""
    sets = [numbers for numbers in sets if len(numbers)]
    if len(sets) <= minimum == 1:
        return listed(sets[0]) if sets else NONE
    if sum(map(len, sets)) * 200 < snapshot.size:
        merged = np.sort(np.concatenate([NONE, *map(listed, sets)]))
        later = merged[minimum - 1 :]
        return distinct(later[later == merged[: len(later)]])
    counts = np.zeros(snapshot.size, bool if minimum == 1 else np.int32)
    for numbers in map(listed, sets):
        counts[numbers] = True if minimum == 1 else counts[numbers] + 1
    return np.flatnonzero(counts if minimum == 1 else counts >= minimum).astype(np.int32)


def _in_any(lists: Sequence[Postings], wanted: np.ndarray) -> np.ndarray:
    blocks, slots = blocks_of(wanted, lists[0].bits)
    has = np.zeros(len(blocks) << lists[0].bits, bool)
    has[gather(lists, blocks).slots] = True
    return has.take(slots)


def union_among(snapshot: Snapshot, sets: Sequence[Numbers], scope: np.ndarray | None) -> np.ndarray:
    """The union, which need be right only for the few documents of a `scope`."""
    lists = [each for each in sets if isinstance(each, Postings)]
    if scope is None or not lists or len(lists) < len(sets):
        return union(snapshot, sets)
    return scope.compress(_in_any(lists, scope))


def contains(known: Numbers, wanted: np.ndarray) -> np.ndarray:
    """For each of `wanted`, which rise, whether the set has it."""
    if not len(known) or not len(wanted):
        return np.zeros(len(wanted), bool)
    if isinstance(known, Postings) and len(wanted) * 16 < len(known):
        return _in_any([known], wanted)
    known = listed(known)
    if len(wanted) * 16 > len(known) > 4096:
        has = np.zeros(int(known[-1]) + 2, bool)
        has[known] = True
        return has.take(wanted, mode="clip")
    return known.take(known.searchsorted(wanted.astype(known.dtype, copy=False)), mode="clip") == wanted


def without(numbers: np.ndarray, unwanted: Numbers) -> np.ndarray:
    return numbers.compress(~contains(unwanted, numbers))


def intersection(sets: Sequence[Numbers]) -> np.ndarray:
    smallest, *others = sorted(sets, key=len)
    common = listed(smallest)
    for other in others:
        common = common.compress(contains(other, common))
    return common
