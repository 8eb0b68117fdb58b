"""A search as the page states it. Filters come as values, never as syntax, so no value needs quoting."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from msgspec import Meta

from cluspr_es.fields.computed import TOPIC
from cluspr_es.query.names import FieldNames
from cluspr_es.query.tree import EVERYTHING, Bool, Exact, Query, Range, Value, Words, any_of
from cluspr_es.search.searcher import Searcher, SearchOptions
from cluspr_es.server.protocol import MAX_WINDOW, Count, Refusal, Strict


class Filter(Strict):
    """Of several that say what one field `is`, any will do. A range runs from `value`; an empty end is open."""

    field: str
    test: Literal["is", "not", "has", "range"]
    value: str
    to: str = ""


class Search(Strict, omit_defaults=True):
    query: str = ""
    plain: bool = False
    mode: str = "semantic"
    filters: Annotated[list[Filter], Meta(max_length=500)] = []  # noqa: RUF012
    sort: str = ""
    like: str | None = None
    fold: bool = False
    offset: Count = 0
    size: Annotated[int, Meta(ge=0, le=200)] = 20
    facets: Annotated[list[str], Meta(max_length=16)] = []  # noqa: RUF012
    only_hits: bool = False

    def __post_init__(self) -> None:
        if self.offset + self.size > MAX_WINDOW:
            raise Refusal(f"Only the first {MAX_WINDOW:,} hits can be paged through. Narrow the search, or export it.")

    def chosen(self, field: str) -> list[str]:
        return [each.value for each in self.filters if (each.field, each.test) == (field, "is")]

    @property
    def is_blank(self) -> bool:
        return not self.query.strip() and self.like is None

    @property
    def topic(self) -> str | None:
        """The one whose documents are being listed, with no query to rank them."""
        return topics[0] if len(topics := self.chosen(TOPIC)) == 1 and self.is_blank and not self.sort else None


def query_of(searcher: Searcher, asked: Search) -> str | Query:
    if asked.topic and asked.topic in map(str, range(len(searcher.abstracts()))):
        return Bool(should=(searcher.words_of(int(asked.topic)),))  # it ranks, and leaves none out
    return EVERYTHING if not asked.query.strip() else Words(asked.query) if asked.plain else asked.query


def options_of(searcher: Searcher, asked: Search, unchosen: str = "") -> SearchOptions:
    """Without the values that are chosen of the field `unchosen`, as its own facet is counted."""
    filters = [each for each in asked.filters if (each.field, each.test) != (unchosen, "is")]
    clauses = tuple(_clauses(FieldNames(lambda: searcher.fields), filters))
    return SearchOptions(
        asked.size,
        asked.offset,
        "lexical" if asked.is_blank else asked.mode,
        routing="exact",
        filters=(Bool(filter=clauses),) if clauses else (),
        sort=(asked.sort,) if asked.sort else (),
        like=asked.like,
        collapse=asked.fold,
    )


def _clauses(names: FieldNames, filters: Sequence[Filter]) -> Iterator[Query]:
    def in_any_spelling(field: str, test: str, values: list[str], to: str = "") -> Query:
        return any_of(*(_clause(each.name, test, values, to) for each in names.require(field)))

    chosen: dict[str, list[str]] = {}
    for each in filters:
        if each.test == "is":
            chosen.setdefault(each.field, []).append(each.value)
        else:
            clause = in_any_spelling(each.field, each.test, [each.value], each.to)
            yield Bool(must_not=(clause,)) if each.test == "not" else clause
    yield from (in_any_spelling(field, "is", values) for field, values in chosen.items())


def _clause(field: str, test: str, values: list[str], to: str) -> Query:
    if test == "range":
        return Range(field, values[0] or None, to or None)
    if test == "has" or field == TOPIC:
        return any_of(*(Value(field, value) for value in values))
    as_floats = [f"{value}.0" for value in values if value.lstrip("-").isdecimal()]  # a facet shows 2.0 as 2
    return Exact(field, (*values, *as_floats))
