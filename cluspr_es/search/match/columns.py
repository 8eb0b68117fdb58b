"""A field's column over a whole snapshot. An **entry** is one of a segment's different values."""

from collections.abc import Callable, Iterator

import numpy as np

from cluspr_es.fields.flat import Leaf, leaves
from cluspr_es.fields.values import Kind
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.arrays import distinct, ranges
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import Mask, Numbers, everything, is_many, listed, union, without
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.spans import text_bounds
from cluspr_es.segment.columns import TYPES, abridged

TYPED = frozenset([Kind.NUMBER, Kind.DATE])

Test = Callable[[Leaf], object]

_UNUSED = 255  # in place of the kind of an entry that no live document has
_FEW_RUNS = 6  # of chosen entries, up to which comparing with their ends beats looking each row up
_ROWS_A_TEST = 32  # testing a value takes as long as looking so many rows up
_AT_ONCE = 20_000


class Column:
    """`numbers` and `entries` have a row for each value of a live document, in order. The others go by entry."""

    def __init__(self, snapshot: Snapshot, names: tuple[str, ...]) -> None:
        """Several `names` are spellings of one field."""
        self.names = names
        self._sources = [(at, name) for at, segment in enumerate(snapshot.segments) for name in names]
        types = self._read(snapshot)
        used = np.zeros(len(types), bool)
        used[self.entries] = True
        self.kinds = np.where(used, types["kind"], np.uint8(_UNUSED))
        self.values, self.cut = np.ascontiguousarray(types["value"]), np.ascontiguousarray(types["cut"])
        self.stated = self.values + types["offset"] * 60.0 if types["offset"].any() else self.values  # by own clocks
        present = {kind for kind in Kind if kind.value in self.kinds}
        self.rough = Kind.ROUGH_NUMBER in present
        self.present = frozenset(Kind.NUMBER if kind is Kind.ROUGH_NUMBER else kind for kind in present)
        self.is_single = bool((self.numbers[1:] != self.numbers[:-1]).all())  # no document has two values
        if self.is_single:
            self._by_slot = np.full(snapshot.slots, len(types), self.entries.dtype)  # one past the last stands for none
            self._by_slot[self.numbers] = self.entries
        else:
            self._by_slot = np.bincount(self.numbers + 1, minlength=snapshot.slots + 1).cumsum(dtype=np.int32)  # rows
        self.nbytes = self.numbers.nbytes + self.entries.nbytes + self._by_slot.nbytes + 18 * len(types)

    def _read(self, snapshot: Snapshot) -> np.ndarray:
        numbers, entries, types, self._firsts = [NONE], [NONE], [np.empty(0, TYPES)], [0]
        for at, name in self._sources:
            segment = snapshot.segments[at]
            rows, own_types = segment.column(name)
            own = rows["gap"].cumsum(dtype=np.int32)
            live = segment.alive.take(own) if segment.info.deleted else slice(None)
            numbers.append(own[live] + snapshot.bases[at])
            entries.append(rows["ordinal"][live] + self._firsts[-1])
            types.append(own_types)
            self._firsts.append(self._firsts[-1] + len(own_types))
        self.numbers = np.concatenate(numbers)
        self.entries = np.concatenate(entries).astype(np.min_scalar_type(self._firsts[-1]))
        if len(self.names) > 1:
            order = self.numbers.argsort(kind="stable")
            self.numbers, self.entries = self.numbers.take(order), self.entries.take(order)
        return np.concatenate(types)

    @property
    def used(self) -> np.ndarray:
        return self.kinds != _UNUSED

    def documents(self, chosen: np.ndarray) -> Numbers:
        """Those that have one of the chosen entries."""
        if self.is_single:
            return Mask(_are_chosen(self._by_slot, chosen))
        has = np.zeros(len(self._by_slot) - 1, bool)
        has[self.numbers.compress(_are_chosen(self.entries, chosen))] = True
        return Mask(has)

    def rows_of(self, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their numbers and entries. Where documents have one value at most, none is the entry after the last."""
        if self.is_single:
            return docs, self._by_slot.take(docs)
        starts = self._by_slot.take(docs)
        rows = ranges(starts, self._by_slot.take(docs + 1) - starts)
        return self.numbers.take(rows), self.entries.take(rows)

    def abridged(self, snapshot: Snapshot, entries: np.ndarray) -> list[Leaf]:
        """The values of these rising entries, as the column has them."""
        found: list[Leaf] = []
        cuts = entries.searchsorted(self._firsts).tolist()
        for (at, name), first, start, end in zip(self._sources, self._firsts, cuts, cuts[1:], strict=False):
            if end > start:
                found += snapshot.segments[at].values(name, entries[start:end] - first)
        return found

    def whole(self, inputs: Inputs, entries: np.ndarray) -> list[Leaf]:
        """The same, with each long one read from a document that has it."""
        found = self.abridged(inputs.snapshot, entries)
        if len(long := self.cut.take(entries).nonzero()[0]):
            holders = inputs.snapshot.derived((self.names, "holders"), self._holders).take(entries.take(long))
            for at, part in zip(long.tolist(), inputs.snapshot.parts(holders, inputs.context), strict=True):
                own = [value for name, value in [("title", part.title), *leaves(part.fields)] if name in self.names]
                found[at] = next(value for value in own if abridged(value) == found[at])
        return found

    def _holders(self) -> np.ndarray:
        holders = np.zeros(len(self.kinds), np.int32)
        holders[self.entries] = self.numbers
        return holders

    def passing(self, inputs: Inputs, entries: np.ndarray, test: Test) -> np.ndarray:
        """By entry: whether it is one of these, which rise, and its value passes a test."""
        chosen = np.zeros(len(self.kinds), bool)
        for start in range(0, len(entries), _AT_ONCE):
            inputs.context.check()
            some = entries[start : start + _AT_ONCE]
            chosen[some] = [bool(test(value)) for value in self.whole(inputs, some)]
        return chosen


def _are_chosen(entries: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    padded = np.concatenate([[False], chosen, [False]])
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    if len(edges) > 2 * _FEW_RUNS:
        return padded[1:].take(entries)
    found = np.zeros(len(entries), bool)
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        found |= entries == start if end == start + 1 else (entries >= start) & (entries < end)
    return found


def column(snapshot: Snapshot, *names: str) -> Column:
    return snapshot.derived((names, "column"), lambda: Column(snapshot, names))


def having(inputs: Inputs, name: str, test: Test, among: Numbers | None = None) -> Numbers:
    """The documents of which a whole value in the field passes a test. Any that does must be `among` these."""
    snapshot = inputs.snapshot
    if name == "id":
        return np.concatenate([NONE, *_by_id(inputs, test)])
    rows = column(snapshot, name)
    found: Numbers
    if among is not None and (len(among) < _ROWS_A_TEST * len(rows.kinds) or not is_many(snapshot, len(among))):
        numbers, entries = rows.rows_of(listed(among))
        likely = np.bincount(entries, minlength=len(rows.kinds))[: len(rows.kinds)].nonzero()[0]
        found = distinct(numbers.compress(np.append(rows.passing(inputs, likely, test), False).take(entries)))
    else:
        found = rows.documents(rows.passing(inputs, rows.used.nonzero()[0], test))
    if name != "text":
        return found
    return union(snapshot, [found, _by_text(inputs, everything(snapshot) if among is None else among, test)])


def with_any_value(inputs: Inputs, name: str) -> Numbers:
    snapshot = inputs.snapshot
    if name == "id":
        return everything(snapshot)
    if any(field.name == name for field in snapshot.settings.vector_fields):
        held = [own[1] + base for base, segment in snapshot if (own := segment.stored.field_vectors.get(name))]
        return (docs := np.concatenate([NONE, *held])).compress(snapshot.alive.take(docs))
    rows = column(snapshot, name)
    if name != "text":
        return rows.documents(rows.used)
    _, starts, ends = text_bounds(snapshot, live := snapshot.live())
    wordless = live.compress(starts == ends)
    worded = without(snapshot, everything(snapshot), wordless)
    return union(snapshot, [rows.documents(rows.used), worded, _by_text(inputs, wordless, bool)])


def _by_id(inputs: Inputs, test: Test) -> Iterator[np.ndarray]:
    for base, segment in inputs.snapshot:
        inputs.context.check()
        numbers = segment.stored.heads.compress([bool(test(id)) for id in segment.stored.names()])
        yield numbers.compress(segment.alive.take(numbers)) + base


def _by_text(inputs: Inputs, docs: Numbers, test: Test) -> np.ndarray:
    """A whole text is in no column, so it is read."""
    found = [NONE]
    for some in inputs.snapshot.batches(listed(docs)):
        texts = [document.text for document in inputs.snapshot.read(some, inputs.context)]
        found.append(some.compress([bool(text and test(text)) for text in texts]))
    return np.concatenate(found)
