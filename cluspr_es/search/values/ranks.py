"""A column's entries in order, across its segments. Entries that are equal have the same rank."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cluspr_es.fields.flat import Leaf, as_text
from cluspr_es.fields.values import Kind, read_number
from cluspr_es.pages.arrays import narrowed
from cluspr_es.search.match.clauses import Inputs
from cluspr_es.search.match.columns import Column
from cluspr_es.search.match.ranges import are_numbers
from cluspr_es.segment.columns import LONGEST


def label(value: Leaf) -> str:
    """JSON's 2.0 is its 2."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() and abs(value) < 1e16 else as_text(value)


def dense_ranks(keys: Sequence[Any]) -> np.ndarray:
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ranks = np.empty(len(keys), np.int32)
    ranks[order] = np.cumsum([0, *[keys[a] != keys[b] for a, b in pairwise(order)]])[: len(keys)]
    return ranks


def as_texts(inputs: Inputs, rows: Column, entries: np.ndarray) -> np.ndarray:
    """The ranks of these rising entries by code point. A long value is read only if another starts as it does."""
    texts = list(map(label, rows.abridged(inputs.snapshot, entries)))
    if len(long := rows.cut.take(entries).nonzero()[0].tolist()):
        starts = Counter(texts[at][:LONGEST] for at in long)
        shared = [at for at in long if starts[texts[at][:LONGEST]] > 1]
        for at, value in zip(shared, rows.whole(inputs, entries.take(np.array(shared, np.intp))), strict=True):
            texts[at] = label(value)
    inputs.context.check()
    return dense_ranks(texts)


def _by_value(inputs: Inputs, rows: Column, entries: np.ndarray) -> np.ndarray:
    """Of numbers or of dates. Where floats tie and one of them has lost digits, the digits decide."""
    ranks = np.unique(rows.values.take(entries), return_inverse=True)[1]
    if rows.rough:
        has_rough = np.bincount(ranks, rows.kinds.take(entries) == Kind.ROUGH_NUMBER.value) > 0
        unsure = (has_rough & (np.bincount(ranks) > 1)).take(ranks).nonzero()[0]
        digits = np.zeros(len(ranks), np.int64)
        digits[unsure] = dense_ranks(
            [read_number(as_text(value)) for value in rows.whole(inputs, entries.take(unsure))]
        )
        ranks = np.unique(ranks * len(ranks) + digits, return_inverse=True)[1]
    return ranks


def by_entry(inputs: Inputs, rows: Column, as_written: bool, descending: bool = False) -> np.ndarray:
    """Numbers, then dates, then text, in either direction; or all as text. Then the last rank, for no value."""

    def make() -> np.ndarray:
        typed = [] if as_written else [are_numbers(rows), rows.kinds == Kind.DATE.value]
        ranks, taken = np.zeros(len(rows.kinds) + 1, np.int64), 0
        for at, chosen in enumerate([*typed, rows.used > np.logical_or.reduce(typed)]):
            if len(entries := chosen.nonzero()[0]):
                own = (_by_value if at < len(typed) else as_texts)(inputs, rows, entries)
                ranks[entries] = taken + (own.max() - own if descending else own)
                taken += int(own.max()) + 1
        ranks[-1] = taken
        return narrowed(ranks)

    return inputs.snapshot.derived((rows.names, "ranks", as_written, descending), make)
