"""The fields of a batch of documents, a column at a time, so that a value which recurs is examined once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from cluspr_es.fields.flat import flatten
from cluspr_es.fields.values import Kind, classify, is_worded

COLUMN = np.dtype([("number", "<i4"), ("kind", "u1"), ("value", "<f8"), ("offset", "<i2")])


def by_column(
    fields: Sequence[dict[str, Any]], numbers: np.ndarray, titles: Sequence[str]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each field's rows, in order of document; and for each document, the words of its title and values."""
    columns, worded = {}, [[title] for title in titles]
    for name, (places, values) in _values(fields).items():
        distinct = {value: at for at, value in enumerate(dict.fromkeys(values))}
        which = np.fromiter(map(distinct.__getitem__, values), np.intp, len(values))
        kinds, amounts, offsets = zip(*map(classify, distinct), strict=True)
        rows = np.empty(len(values), COLUMN)
        rows["number"], rows["kind"], rows["value"] = numbers[places], np.take(kinds, which), np.take(amounts, which)
        rows["offset"] = np.take(offsets, which)
        columns[name] = rows.take(rows["number"].argsort(kind="stable"))
        wanted = [kind != Kind.DATE or is_worded(value) for kind, value in zip(kinds, distinct, strict=True)]
        for at, value in compress(zip(places, values, strict=True), np.take(wanted, which).tolist()):
            worded[at].append(value)
    return columns, list(map("\n".join, worded))


def _values(fields: Sequence[dict[str, Any]]) -> dict[str, tuple[list[int], list[str]]]:
    """By dotted name, the position of each value's document, and the value as `flatten` gives it."""
    found: dict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for name, places, values in _runs(fields):
        if set(map(type, values)) == {str} and all(values):
            found[name][0].extend(places)
            found[name][1].extend(values)
            continue
        for at, value in zip(places, values, strict=True):
            for dotted, text in flatten({name: value}):
                found[dotted][0].append(at)
                found[dotted][1].append(text)
    return found


def _runs(fields: Sequence[dict[str, Any]]) -> Iterator[tuple[str, list[int], tuple[Any, ...]]]:
    """The columns of each group of documents that have the same names."""
    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, names in enumerate(map(tuple, fields)):
        groups[names].append(at)
    for names, places in groups.items():
        for name, values in zip(names, zip(*[fields[at].values() for at in places], strict=True), strict=True):
            yield name, places, values
