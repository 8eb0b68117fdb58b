"""What a clause is matched against, what it gives, and how clauses combine."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.lists.sets import Numbers, everything, intersection, union, without


class Inputs(NamedTuple):
    snapshot: Snapshot
    context: ReadContext
    fetched: Mapping[str, Postings]


class Match(NamedTuple):
    docs: Numbers
    spots: tuple[np.ndarray, ...] = ()  # for each phrase or the like, the rising positions where it starts


Binder = Callable[[Inputs], Match]


def combine(
    snapshot: Snapshot, must: Sequence[Match], should: Sequence[Match], minimum: int, must_not: Sequence[Match]
) -> Match:
    sets = [match.docs for match in must]
    if minimum:
        sets.append(union(snapshot, [match.docs for match in should], minimum))
    docs = intersection(snapshot, sets) if sets else everything(snapshot)
    for match in must_not:
        docs = without(snapshot, docs, match.docs)
    return Match(docs, tuple([spots for match in (*must, *should) for spots in match.spots]))
