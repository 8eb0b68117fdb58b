"""Matching a field's values: whole, as an address, as a number or a day, or by their words."""

from collections.abc import Callable, Mapping

import numpy as np

from cluspr_es.fields.values import Kind, classify, is_worded
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.tree import Exact, Range
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.lists.sets import intersection, union
from cluspr_es.search.match import columns
from cluspr_es.search.match.checks import Match, combine
from cluspr_es.text.analysis import words

Fetched = Mapping[str, Postings]
Binder = Callable[[Fetched], Match]


def exact(snapshot: Snapshot, name: str, query: Exact, need: Callable[[list[str]], list[str]]) -> Binder:
    """`need` gives the terms of some words, and sees that they are fetched."""
    values = set(query.values)
    if name == "id" and not query.prefix:
        numbers = snapshot.find(list(values))
        return lambda _: Match.exactly(np.sort(numbers[numbers >= 0]))
    groups = [need(words(value)[: -1 if query.prefix else None] if is_worded(value) else []) for value in values]
    test = (lambda value: value.startswith(query.values)) if query.prefix else values.__contains__

    def bind(fetched: Fetched) -> Match:
        sets = [intersection([fetched[term].within(name) for term in terms]) for terms in groups if terms]
        by_words = len(sets) == len(groups) and not (query.prefix and _has_dates(snapshot, name))
        maybe = columns.narrow(snapshot, name, [union(snapshot, sets)] if by_words else [])
        return columns.by_values(snapshot, name, maybe, test)

    return bind


def _has_dates(snapshot: Snapshot, name: str) -> bool:
    """Timestamps have no words."""
    return name not in columns.BUILT_IN and Kind.DATE in columns.column(snapshot, name).present


def alike(snapshot: Snapshot, name: str, value: str, lists: list[Postings]) -> Match:
    """`field:value`, given the lists of the value's words."""
    maybe = columns.narrow(snapshot, name, [postings.within(name) for postings in lists])
    if columns.ADDRESS.fullmatch(value):
        address = value.casefold()
        return columns.by_values(snapshot, name, maybe, lambda v: address in columns.ADDRESS.findall(v.casefold()))
    rows = columns.column(snapshot, name)
    equal, kinds = columns.typed_range(rows, Range(name, value, value))
    if kinds == [Kind.DATE]:
        columns.refuse_unclear_dates(rows, name)
    typed, needle = (Kind.NUMBER, Kind.DATE) if kinds else (), f" {' '.join(words(value))} "

    def test(text: str) -> bool:
        return needle in f" {' '.join(words(text))} " and classify(text)[0] not in typed and is_worded(text)

    worded = columns.by_values(snapshot, name, maybe, test)
    return combine(snapshot, [], [Match.exactly(equal), worded], 1, []) if len(equal) else worded
