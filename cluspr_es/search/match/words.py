"""Matching words: any of some, in a field or anywhere, side by side, or near each other."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.pages.arrays import distinct
from cluspr_es.search.lists.occurrences import Forms, bitmaps, in_snapshot, positions, spelt_so
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.lists.sets import Numbers, listed, union, without
from cluspr_es.search.match import proximity
from cluspr_es.search.match.clauses import Inputs, Match
from cluspr_es.search.match.spans import Located, Spans, between, locate, merged, text_bounds

Finder = Callable[[Inputs], Spans]

_MAX_CASES = 64


def _positions(inputs: Inputs, forms: Forms) -> np.ndarray:
    return positions(inputs.snapshot, forms, inputs.context)


def any_word(inputs: Inputs, sought: dict[str, Forms], field: str | None) -> Match:
    """`sought` has the name of each word's list."""
    found = [in_field(inputs, inputs.fetched[name], forms, field) for name, forms in sought.items()]
    return Match(union(inputs.snapshot, found))


def in_field(inputs: Inputs, postings: Postings, forms: Forms, field: str | None) -> Numbers:
    """Only a document that has the word in its title or a value needs a look at where."""
    snapshot = inputs.snapshot
    if field is None:
        return postings
    if snapshot.settings.policy.keywords_only and not forms.as_written:  # then the list lacks most documents
        return anywhere(inputs, lambda _: Spans.of(_positions(inputs, forms)), field).docs
    found = [without(snapshot, postings, postings.headed)] if field == "text" else []
    if len(postings.headed):
        starts, text_starts, ends = text_bounds(snapshot, listed(postings.headed))
        inside = between(_positions(inputs, forms), starts, ends if field == "text" else text_starts)
        found.append(distinct(locate(snapshot, Spans.of(inside), field).docs))
    return union(snapshot, found)


def one_word(inputs: Inputs, forms: Forms, field: str | None, spots: bool) -> Match:
    """A word as written, or a pattern's words."""
    postings = spelt_so(inputs.snapshot, forms, inputs.context)
    return Match(in_field(inputs, postings, forms, field), (_positions(inputs, forms),) if spots else ())


def _matched(found: Located) -> Match:
    return Match(distinct(found.docs), (found.starts,))


def anywhere(inputs: Inputs, find: Finder, field: str | None) -> Match:
    return _matched(locate(inputs.snapshot, find(inputs), field))


def phrase(inputs: Inputs, places: Sequence[Forms | None]) -> Spans:
    snapshot, found = inputs.snapshot, []
    loaded = {forms: bitmaps(snapshot, forms, inputs.context) for forms in set(filter(None, places))}
    for at in range(len(snapshot.segments)):
        inputs.context.check()
        found.append(proximity.side_by_side([loaded[forms][at] if forms else None for forms in places]))
    return Spans.of(in_snapshot(snapshot, found), len(places))


def sloppy_phrase(inputs: Inputs, cases: list[tuple[Forms, ...]], slop: int, field: str | None) -> Spans:
    found = []
    for case in cases:
        loaded = {forms: _positions(inputs, forms) for forms in set(case)}
        found.append(proximity.sloppy(inputs.snapshot, [loaded[forms] for forms in case], slop, field, inputs.context))
    return merged(found)


def disjoint_cases(places: Sequence[Forms]) -> list[tuple[Forms, ...]]:
    """The same phrase as alternatives, in each of which two places want the same words or have none in common.

    "cap* caps"     cap caps   or   caps caps
    """
    wanted_by: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for at, forms in enumerate(places):
        for word in forms.texts:
            wanted_by[word] += (at,)
    alike: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for word, wanting in wanted_by.items():
        alike[wanting].append(word)
    choices = [
        [Forms(tuple(words), as_written=True) for wanting, words in alike.items() if at in wanting] or [forms]
        for at, forms in enumerate(places)
    ]
    if math.prod(map(len, choices)) > _MAX_CASES:
        raise QueryError("Too many wildcards of a phrase with slop fit the same words. Give more letters.")
    return list(product(*choices))


def near(inputs: Inputs, sides: list[list[Finder]], distances: Sequence[int], field: str | None) -> Match:
    """Each side keeps the spans that are near those kept of the side before. At the end, either of the two will do."""
    snapshot, found = inputs.snapshot, _sides(inputs, sides, field)
    kept = next(found)
    for distance in distances[:-1]:
        kept = Spans(*proximity.near(snapshot, next(found), kept, distance, field)[:2])
    fewer, more = sorted([kept, next(found)], key=lambda spans: len(spans.starts))
    return _matched(proximity.near(snapshot, fewer, more, distances[-1], field))


def _sides(inputs: Inputs, sides: list[list[Finder]], field: str | None) -> Iterator[Spans]:
    for alternatives in sides:
        inputs.context.check()
        spans = merged([find(inputs) for find in alternatives])
        yield spans if spans.ends is spans.starts else Spans(*locate(inputs.snapshot, spans, field)[:2])
