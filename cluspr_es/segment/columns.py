"""A segment's fields, a column at a time, so that a value which recurs is examined and stored once.

A column lists its different values, with what each means. A row pairs a document with the **ordinal** of a value.

    values    ana    ben          rows    document   0   1   1   3
    ordinal    0      1                   ordinal    1   0   1   1
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.fields.flat import Leaf, as_text, leaves
from cluspr_es.fields.values import Kind, Typed, classify, is_worded
from cluspr_es.pages.arrays import ranges, sizes_of
from cluspr_es.pages.bundle import BundleWriter
from cluspr_es.text.analysis import compounds

ROWS = np.dtype([("gap", "<i4"), ("ordinal", "<i4")])
TYPES = np.dtype([("kind", "u1"), ("value", "<f8"), ("offset", "<i2"), ("cut", "?")])
LONGEST = 256  # characters of text that a column keeps; the documents have the rest

_FILE_NAMES = ("path", "attachments")
_ROW_WEIGHT, _VALUE_WEIGHT = 2, 24


class Headings(NamedTuple):
    """The stretches of a batch's titles and values."""

    numbers: np.ndarray  # of their documents
    fields: np.ndarray  # places in `ColumnsWriter.names`
    texts: np.ndarray


def abridged(value: Leaf) -> Leaf:
    """A long text is its start and a hash, which tells it from others that start so."""
    if not isinstance(value, str) or len(value) <= LONGEST:
        return value
    return value[:LONGEST] + hashlib.sha256(value.encode()).hexdigest()[:32]


class _Column:
    def __init__(self, name: str) -> None:
        self._name = name
        self._ordinals: dict[object, int] = {}
        self._values: list[Leaf] = []
        self._types: list[tuple[int, float, int, bool]] = []
        self._rows: list[tuple[np.ndarray, np.ndarray]] = []

    def __len__(self) -> int:
        return len(self._values)

    def add(self, numbers: np.ndarray, values: list[Leaf]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the stretches to index: their documents' numbers, and their texts."""
        is_text = set(map(type, values)) == {str}
        keys: Sequence[object] = values if is_text else [(type(value), value) for value in values]  # 1 == True
        different = dict(zip(keys, values, strict=True))
        which = np.fromiter(map(dict(zip(different, count())).__getitem__, keys), np.intp, len(keys))
        self._rows.append((numbers, np.array(list(map(self._ordinal, different.values())), np.int32).take(which)))
        stretches = list(map(self._stretches, different.values()))
        sizes, texts = sizes_of(stretches), np.array([text for each in stretches for text in each], object)
        starts, sizes = (sizes.cumsum() - sizes).take(which), sizes.take(which)
        return numbers.repeat(sizes), texts.take(ranges(starts, sizes))

    def _ordinal(self, value: Leaf) -> int:
        kept = abridged(value)
        key = kept if type(kept) is str else (type(kept), kept)
        if (ordinal := self._ordinals.setdefault(key, len(self))) == len(self):
            typed = Typed(Kind.TEXT) if self._name == "title" else classify(as_text(value))
            self._values.append(kept)
            self._types.append((*typed, kept is not value))
        return ordinal

    def _stretches(self, value: Leaf) -> Sequence[str]:
        text = as_text(value)
        if self._name in _FILE_NAMES:
            return text, *compounds(text)
        return (text,) if self._name == "title" or is_worded(text) else ()

    def write(self, tables: BundleWriter) -> None:
        order = sorted(range(len(self)), key=list(map(as_text, self._values)).__getitem__)
        renumbered = np.empty(len(self), np.int64)
        renumbered[order] = np.arange(len(self))
        numbers, ordinals = map(np.concatenate, zip(*self._rows, strict=True))
        pairs = np.sort((numbers.astype(np.int64) << 32) | renumbered.take(ordinals))
        rows = np.empty(len(pairs), ROWS)
        rows["gap"], rows["ordinal"] = np.diff(pairs >> 32, prepend=0), pairs & 0xFFFFFFFF
        tables.array(f"field/{self._name}", rows)
        tables.array(f"types/{self._name}", np.array(self._types, TYPES).take(order))
        tables.strings(f"values/{self._name}", [self._values[at] for at in order])


class ColumnsWriter:
    """The title is a column too."""

    def __init__(self) -> None:
        self.weight = 0
        self._columns: dict[str, tuple[int, _Column]] = {}

    @property
    def names(self) -> list[str]:
        """The first stands for a document's text, and a field of that name may follow."""
        return ["text", *self._columns]

    def add(self, titles: Sequence[str], fields: Sequence[dict[str, Any]], numbers: np.ndarray) -> list[Headings]:
        found = []
        for name, (places, values) in _values(titles, fields).items():
            if name not in self._columns:
                self._columns[name] = len(self._columns) + 1, _Column(name)
            field, column = self._columns[name]
            known = len(column)
            holders, texts = column.add(numbers.take(places).astype(np.int32), values)
            found.append(Headings(holders, np.full(len(texts), field, np.int32), texts))
            self.weight += len(values) * _ROW_WEIGHT + (len(column) - known) * _VALUE_WEIGHT
        return found

    def write(self, tables: BundleWriter) -> None:
        for _, column in self._columns.values():
            column.write(tables)


def _values(titles: Sequence[str], fields: Sequence[dict[str, Any]]) -> dict[str, tuple[list[int], list[Leaf]]]:
    """By dotted name, the position of each value's document, and the value."""
    found: dict[str, tuple[list[int], list[Leaf]]] = defaultdict(lambda: ([], []))
    if any(titles):
        found["title"] = [at for at, title in enumerate(titles) if title], list(filter(None, titles))
    for name, places, values in _runs(fields) if any(fields) else ():
        if set(map(type, values)) <= {str, int, float} and "" not in values:
            found[name][0].extend(places)
            found[name][1].extend(values)
            continue
        for at, value in zip(places, values, strict=True):
            for dotted, leaf in leaves({name: value}):
                found[dotted][0].append(at)
                found[dotted][1].append(leaf)
    return found


def _runs(fields: Sequence[dict[str, Any]]) -> Iterator[tuple[str, list[int], tuple[Any, ...]]]:
    """The columns of each group of documents that have the same names."""
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, names in enumerate(map(tuple, fields)):
        groups[names].append(at)
    for names, places in groups.items():
        for name, values in zip(names, zip(*[fields[at].values() for at in places], strict=True), strict=True):
            yield name, places, values
