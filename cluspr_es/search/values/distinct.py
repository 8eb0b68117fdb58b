"""A field's different values in their order, for a caller who sorts or counts in its own way."""

from functools import cached_property

import numpy as np

from cluspr_es.fields.flat import Leaf
from cluspr_es.pages.arrays import distinct
from cluspr_es.query.names import Named
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.columns import column
from cluspr_es.search.values import sorting
from cluspr_es.search.values.ranks import by_entry, label


class Values:
    """A value goes by its **rank**, from 0. With `whole`, all are ordered as text."""

    def __init__(self, inputs: Inputs, name: str, whole: bool) -> None:
        self._inputs = inputs
        self._rows = column(inputs.snapshot, name)
        self._name = name
        self._whole = whole
        self.kinds = self._rows.present

    @cached_property
    def _ranks(self) -> np.ndarray:
        return by_entry(self._inputs, self._rows, self._whole)

    def __len__(self) -> int:
        return int(self._ranks[-1])

    @cached_property
    def _entries(self) -> np.ndarray:
        def make() -> np.ndarray:
            entries = np.zeros(len(self), np.int32)
            entries[self._ranks[:-1].compress(self._rows.used)] = self._rows.used.nonzero()[0]
            return entries

        return self._inputs.snapshot.derived((self._name, "entries by rank", self._whole), make)

    def some(self) -> list[Leaf]:
        """A few of them, as they were given."""
        return self._rows.abridged(self._inputs.snapshot, self._rows.used.nonzero()[0][:16])

    def are_whole_numbers(self) -> bool:
        return bool((self._rows.values == self._rows.values.round()).all(where=self._rows.used))

    def numbers(self, ranks: np.ndarray) -> np.ndarray:
        """A date is its seconds since 1970."""
        return self._rows.values.take(self._entries.take(ranks))

    def texts(self, ranks: np.ndarray) -> list[str]:
        entries = distinct(np.sort(self._entries.take(ranks)))
        found = dict(zip(entries.tolist(), map(label, self._rows.whole(self._inputs, entries)), strict=True))
        return [found[entry] for entry in self._entries.take(ranks).tolist()]

    def of(self, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each value of these rising documents: its document, and its rank."""
        numbers, entries = self._rows.rows_of(docs)
        ranks = self._ranks.take(entries).astype(np.int64)
        return numbers.compress(has := ranks < len(self)), ranks.compress(has)

    def lowest(self, docs: np.ndarray, descending: bool) -> np.ndarray:
        """Each one's first value in that direction, as a place among the values in it. With none, their count."""
        return sorting.keys(self._inputs, Named((self._name,), self._whole, "desc" * descending)).take(docs)
