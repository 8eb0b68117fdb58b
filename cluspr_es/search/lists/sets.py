"""Sets of live documents: rising numbers, a mask where they are many, or a term's postings."""

from collections.abc import Sequence

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct
from cluspr_es.search.lists.postings import NONE, Postings

_MANY = 64  # a set with more than one document of so many is quicker to handle as a mask


class Mask:
    """For each of a snapshot's slots, whether the set has it. The array may be shared, so nothing changes it."""

    __slots__ = ("_count", "has")

    def __init__(self, has: np.ndarray) -> None:
        self.has = has
        self._count = int(np.count_nonzero(has))

    def __len__(self) -> int:
        return self._count


type Numbers = np.ndarray | Postings | Mask


def everything(snapshot: Snapshot) -> Mask:
    return Mask(snapshot.alive)


def listed(numbers: Numbers) -> np.ndarray:
    if isinstance(numbers, Mask):
        return numbers.has.nonzero()[0].astype(np.int32)
    return numbers.docs if isinstance(numbers, Postings) else numbers


def is_many(snapshot: Snapshot, count: int) -> bool:
    return count * _MANY > snapshot.slots


def masked(snapshot: Snapshot, numbers: Numbers) -> np.ndarray:
    return numbers.has if isinstance(numbers, Mask) else _any_of(snapshot, [numbers])


def _any_of(snapshot: Snapshot, sets: Sequence[Numbers]) -> np.ndarray:
    has = np.zeros(snapshot.slots, bool)
    for each in sets:
        if isinstance(each, Mask):
            has |= each.has
        elif isinstance(each, Postings):
            each.mark(has)
        else:
            has[each] = True
    return has


def union(snapshot: Snapshot, sets: Sequence[Numbers], minimum: int = 1) -> Numbers:
    """The numbers in at least `minimum` of these sets."""
    sets = [numbers for numbers in sets if len(numbers)]
    if len(sets) <= minimum:
        return intersection(snapshot, sets) if len(sets) == minimum else NONE
    if not is_many(snapshot, sum(map(len, sets))):
        merged = np.sort(np.concatenate([*map(listed, sets)]))
        later = merged[minimum - 1 :]
        return distinct(later[later == merged[: len(later)]])
    if minimum == 1:
        return Mask(_any_of(snapshot, sets))
    counts = np.zeros(snapshot.slots, np.min_scalar_type(len(sets)))
    for numbers in sets:
        counts += masked(snapshot, numbers)
    return Mask(counts >= minimum)


def contains(known: Numbers, wanted: np.ndarray) -> np.ndarray:
    """For each of `wanted`, which rise, whether the set has it."""
    if not len(known) or not len(wanted):
        return np.zeros(len(wanted), bool)
    if isinstance(known, Mask):
        return known.has.take(wanted)
    if isinstance(known, Postings):
        return known.counts_of(wanted.astype(np.int32, copy=False)) > 0
    if len(wanted) * 16 > len(known) > 4096:
        has = np.zeros(int(known[-1]) + 2, bool)
        has[known] = True
        return has.take(wanted, mode="clip")
    return known.take(known.searchsorted(wanted.astype(known.dtype, copy=False)), mode="clip") == wanted


def without(snapshot: Snapshot, numbers: Numbers, unwanted: Numbers) -> Numbers:
    if not len(unwanted):
        return numbers
    if is_many(snapshot, len(numbers)):
        return Mask(masked(snapshot, numbers) > masked(snapshot, unwanted))
    numbers = listed(numbers)
    return numbers.compress(~contains(unwanted, numbers))


def intersection(snapshot: Snapshot, sets: Sequence[Numbers]) -> Numbers:
    common, *others = sorted(sets, key=len)
    for other in others:
        if isinstance(common, Mask) or is_many(snapshot, len(common)):
            common = Mask(masked(snapshot, common) & masked(snapshot, other))
        else:
            common = (numbers := listed(common)).compress(contains(other, numbers))
    return common
