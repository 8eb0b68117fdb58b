"""The first matches in the order of some fields."""

from collections.abc import Sequence

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.fields.values import Kind
from cluspr_es.query.names import Named
from cluspr_es.search.lists.sets import Numbers, is_many, listed, masked
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.columns import column
from cluspr_es.search.match.ranges import unclear_dates, unclear_numbers
from cluspr_es.search.rank.bm25 import first_by_id
from cluspr_es.search.values.ranks import by_entry, dense_ranks

DIRECTIONS = ("asc", "desc")

_SAMPLE = 8192  # slots


def keys(inputs: Inputs, sort: Named) -> np.ndarray:
    """By slot, a number that is lower the earlier the document comes. Of its values, the earliest counts."""
    snapshot, descending = inputs.snapshot, sort.option == "desc"
    if sort.names == ("id",):
        return snapshot.derived(sort, lambda: _by_id(inputs, descending))
    rows = column(snapshot, *sort.names)
    if sort.names == ("text",) and not rows.present:
        raise QueryError("Hits cannot be sorted by their whole text.")
    if not sort.whole and rows.present & {Kind.UNCLEAR_DATE, Kind.UNCLEAR_NUMBER}:
        raise (unclear_dates if Kind.UNCLEAR_DATE in rows.present else unclear_numbers)(sort.names[0])

    def make() -> np.ndarray:
        ranks = by_entry(inputs, rows, sort.whole, descending)
        found = np.full(snapshot.slots, ranks[-1])
        np.minimum.at(found, rows.numbers, ranks.take(rows.entries))
        return found

    return snapshot.derived(sort, make)


def _by_id(inputs: Inputs, descending: bool) -> np.ndarray:
    snapshot = inputs.snapshot
    found = np.zeros(snapshot.slots, np.int32)
    if snapshot.segments:
        numbers = np.concatenate([segment.stored.heads + base for base, segment in snapshot])
        found[numbers] = dense_ranks([id for segment in snapshot.segments for id in segment.stored.names()])
    return -found if descending else found


def first(inputs: Inputs, matches: Numbers, orders: Sequence[np.ndarray], count: int) -> np.ndarray:
    """The first so many by these `keys` and then by id, and a few more where segments tie. They rise.

    Each order in turn settles those that come before the last place, and leaves those that tie for it to the next.
    """
    settled, docs = [], _likely(inputs, matches, orders[0], count)
    for order in orders:
        if len(docs) <= count:
            break
        own = order.take(docs)
        bar = np.partition(own, count - 1)[count - 1]
        settled.append(docs.compress(own < bar))
        docs, count = docs.compress(own == bar), count - len(settled[-1])
    if len(docs) > count:
        docs = docs.take(first_by_id(inputs.snapshot, docs, count))
    return np.sort(np.concatenate([*settled, docs]))


def _likely(inputs: Inputs, matches: Numbers, order: np.ndarray, count: int) -> np.ndarray:
    """Matches that include the first so many. What comes after that many of a sample cannot be among them."""
    snapshot = inputs.snapshot
    if not is_many(snapshot, len(matches)):
        return listed(matches)
    has = masked(snapshot, matches)
    step = max(min(snapshot.slots // _SAMPLE, len(matches) // (20 * count)), 1)
    sample = order[::step].compress(has[::step])
    if len(sample) < count:
        return listed(matches)
    return (has & (order <= np.partition(sample, count - 1)[count - 1])).nonzero()[0].astype(np.int32)
