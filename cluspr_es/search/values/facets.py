"""How many of the matches have each value of a field, or a date in each year, month or day."""

from typing import NamedTuple

import numpy as np

from cluspr_es.documents import Bucket
from cluspr_es.errors import QueryError
from cluspr_es.fields.values import Kind
from cluspr_es.pages.arrays import distinct
from cluspr_es.query.names import Named
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.columns import Column, column
from cluspr_es.search.match.ranges import unclear_dates
from cluspr_es.search.options import MAX_BUCKETS
from cluspr_es.search.values.ranks import by_entry, label

INTERVALS = {"year": "Y", "month": "M", "day": "D"}


class Counted(NamedTuple):
    buckets: list[Bucket]
    left_out: int = 0  # values


class _Groups(NamedTuple):
    """A column's entries in groups. Those that belong to none, and the lack of a value, are in one after the last."""

    of_entry: np.ndarray
    keys: np.ndarray  # by group: an entry of it, or its period

    @property
    def nbytes(self) -> int:
        return self.of_entry.nbytes + self.keys.nbytes


def count(inputs: Inputs, docs: np.ndarray, facet: Named, buckets: int) -> Counted:
    rows = column(inputs.snapshot, *facet.names)
    if facet.names[0] in ("id", "text") and not rows.present:
        raise QueryError(f"No two documents are likely to have the same {facet.names[0]}, so it has no facet.")
    return _histogram(inputs, docs, rows, facet) if facet.option else _commonest(inputs, docs, rows, facet, buckets)


def _sizes(docs: np.ndarray, rows: Column, groups: _Groups) -> np.ndarray:
    """By group, the documents that have an entry in it."""
    numbers, entries = rows.rows_of(docs)
    if rows.is_single and len(entries) > len(groups.of_entry):
        by_entry = np.bincount(entries, minlength=len(groups.of_entry))
        return np.bincount(groups.of_entry, by_entry, len(groups.keys) + 1)[:-1].astype(np.int64)
    own = groups.of_entry.take(entries)
    if not rows.is_single:
        own = distinct(np.sort((numbers.astype(np.int64) << 32) | own)).astype(np.int32)
    return np.bincount(own, minlength=len(groups.keys) + 1)[:-1]


def _commonest(inputs: Inputs, docs: np.ndarray, rows: Column, facet: Named, buckets: int) -> Counted:
    """Values are the same if they are written the same. Those that tie come in the order that sorting has."""

    def make() -> _Groups:
        ranks = by_entry(inputs, rows, as_written=True)
        entries = np.zeros(int(ranks[-1]), np.int32)
        entries[ranks[:-1].compress(rows.used)] = rows.used.nonzero()[0]
        return _Groups(ranks, entries)

    groups = inputs.snapshot.derived((rows.names, "values"), make)
    sizes = _sizes(docs, rows, groups)
    filled = likely = sizes.nonzero()[0]
    if len(filled) > buckets:
        likely = filled.compress(sizes.take(filled) >= np.partition(sizes.take(filled), -buckets)[-buckets])
    places = by_entry(inputs, rows, facet.whole).take(groups.keys.take(likely))
    chosen = likely.take(np.lexsort((places, -sizes.take(likely)))[:buckets])
    entries = groups.keys.take(chosen)
    labels = dict(zip(np.sort(entries).tolist(), map(label, rows.whole(inputs, np.sort(entries))), strict=True))
    found = zip(entries.tolist(), sizes.take(chosen).tolist(), strict=True)
    return Counted([Bucket(labels[entry], size) for entry, size in found], len(filled) - len(chosen))


def _histogram(inputs: Inputs, docs: np.ndarray, rows: Column, facet: Named) -> Counted:
    """In order of time, by the date that each document states, as filters go. Periods with no match are left out."""
    name = facet.names[0]
    if Kind.UNCLEAR_DATE in rows.present:
        raise unclear_dates(name)
    if rows.present and Kind.DATE not in rows.present:
        raise QueryError(f"The field {name!r} holds no dates, so it cannot be counted by {facet.option}.")

    def make() -> _Groups:
        dates = (rows.kinds == Kind.DATE.value).nonzero()[0]
        moments = np.floor(rows.stated.take(dates)).astype(np.int64).astype("M8[s]")
        periods, which = np.unique(moments.astype(f"M8[{INTERVALS[facet.option]}]"), return_inverse=True)
        of_entry = np.full(len(rows.kinds) + 1, len(periods), np.int32)
        of_entry[dates] = which
        return _Groups(of_entry, periods)

    groups = inputs.snapshot.derived((rows.names, facet.option), make)
    sizes = _sizes(docs, rows, groups)
    if len(filled := sizes.nonzero()[0]) > MAX_BUCKETS:
        raise QueryError(
            f"By {facet.option}, {name} has {len(filled):,} buckets; the limit is {MAX_BUCKETS:,}. "
            "Count by a longer period, or narrow the dates."
        )
    periods = np.datetime_as_string(groups.keys.take(filled)).tolist()
    return Counted(list(map(Bucket, periods, sizes.take(filled).tolist(), strict=True)))
