"""A field's column over all live documents, and narrowing a search to the documents that have a field."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cluspr_es.fields.flat import Leaf
from cluspr_es.fields.values import Kind
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct
from cluspr_es.query.names import BUILT_IN
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Numbers, intersection
from cluspr_es.search.match.checks import Check
from cluspr_es.segment.columns import COLUMN

TYPED = frozenset([Kind.NUMBER, Kind.DATE])


class Column(NamedTuple):
    """An entry for each value that a live document has in a field, in order of document."""

    numbers: np.ndarray
    kinds: np.ndarray
    values: np.ndarray
    stated: np.ndarray  # the same, but with each date by its own clock
    holders: np.ndarray  # each of `numbers` once
    present: frozenset[Kind]  # a rough number counts as a number
    rough: bool

    def documents(self, chosen: np.ndarray) -> np.ndarray:
        docs = self.numbers.compress(chosen)
        return docs if len(self.holders) == len(self.numbers) else distinct(docs)


def column(snapshot: Snapshot, name: str) -> Column:
    key = snapshot.manifest.generation, "field", name, "column"
    if found := snapshot.files.lists.get(key):
        return found
    pieces, numbered = [np.empty(0, COLUMN)], [NONE]
    for base, segment in snapshot:
        rows = segment.stored.column(name)
        pieces.append(rows[segment.alive[rows["number"]]] if segment.info.deleted else rows)
        numbered.append(pieces[-1]["number"] + base)
    numbers = np.concatenate(numbered)
    kinds, values, offsets = (np.concatenate([rows[part] for rows in pieces]) for part in ("kind", "value", "offset"))
    stated = values + offsets * 60.0 if offsets.any() else values
    present = {kind for kind in Kind if kind.value in kinds}
    rough = Kind.ROUGH_NUMBER in present
    if rough:
        present = (present - {Kind.ROUGH_NUMBER}) | {Kind.NUMBER}
    found = Column(numbers, kinds, values, stated, distinct(numbers), frozenset(present), rough)
    return snapshot.files.lists.put(key, found, (17 if stated is values else 25) * len(numbers))


def holders(snapshot: Snapshot, name: str) -> np.ndarray:
    """The live documents that may have a value in the field."""
    return snapshot.live() if name in BUILT_IN else column(snapshot, name).holders


def narrow(snapshot: Snapshot, name: str | None, lists: Sequence[Numbers]) -> np.ndarray:
    """The documents that can match in a field, or in any, given the lists of the words that a match has."""
    sets = [] if snapshot.settings.policy.keywords_only or name == "id" else lists
    if name is not None and name not in BUILT_IN:
        sets = [*sets, holders(snapshot, name)]
    telling = [numbers for numbers in sets if len(numbers) < snapshot.documents]
    return intersection(telling) if telling else snapshot.live()


def has_value(name: str, test: Callable[[Leaf], object]) -> Check:
    """A check that one of a field's whole values passes a test."""
    return lambda doc: any(map(test, doc.leaves(name)))
