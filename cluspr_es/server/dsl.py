"""Elasticsearch's query language, compiled to the query tree for the fields that one commit has."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from cluspr_es.fields.values import Kind, classify
from cluspr_es.query.lucene import LuceneSyntax
from cluspr_es.query.names import Field
from cluspr_es.query.tree import (
    ALL,
    EVERYTHING,
    MAX_DEPTH,
    MAX_TERMS,
    NOTHING,
    Bool,
    Exact,
    Minimum,
    Purpose,
    Query,
    Range,
    Text,
    Value,
    Wildcard,
    Words,
    any_of,
    check_text,
)
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.protocol import Refusal, Strict, convert, listed, only_entry, unsupported
from cluspr_es.server.source import SourceNames, is_named
from cluspr_es.text.analysis import words

MAX_VALUES = 10_000
MAX_FIELDS = 256
WORDED = ("title", "text")

Scalar = str | bool | int | float
Operator = Literal["or", "and", "OR", "AND"]
Clauses = dict[str, Any] | list[dict[str, Any]]

_QUOTED = re.compile(r'\\.|"(?:\\.|[^"\\])*"')
_LUCENE_ONLY = re.compile(r"\^[\d.]+|(?<!\S)(?i:near|w)/\d+|\*:|(?<![^\s(])!|(?<![^\s(:])/[^/\s]+/(?![^\s)])")


class _Phrase(Strict):
    query: Scalar
    slop: Annotated[int, Meta(ge=0)] = 0


class _Match(Strict):
    query: Scalar
    operator: Operator = "or"
    minimum_should_match: int | str = 1
    fuzziness: Literal[0, 1, 2, "0", "1", "2", "AUTO", "auto"] = 0


class _MultiMatch(_Match):
    fields: str | list[str] = []  # noqa: RUF012
    type: Literal["best_fields", "most_fields", "phrase"] = "best_fields"


class _QueryString(Strict):
    query: str
    default_field: str = "*"
    fields: list[str] = []  # noqa: RUF012
    default_operator: Operator = "or"


class _Bool(Strict):
    must: Clauses = []  # noqa: RUF012
    should: Clauses = []  # noqa: RUF012
    must_not: Clauses = []  # noqa: RUF012
    filter: Clauses = []  # noqa: RUF012
    minimum_should_match: int | str = 0


class _Term(Strict):
    value: Scalar


class _Range(Strict):
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None


def _text(value: Scalar) -> str:
    check_text(text := value if isinstance(value, str) else str(value).lower())
    return text


def _spellings(value: Scalar) -> list[str]:
    """A whole number may have been stored as 5 or as 5.0."""
    whole = not isinstance(value, str | bool) and abs(value) < 1e15 and value == int(value)
    return [str(int(value)), str(float(value))] if whole else [_text(value)]


def _minimum(rule: int | str) -> Minimum:
    if not (found := re.fullmatch(r"(-?\d{1,9})(%?)", str(rule).strip())):
        raise unsupported(f"[minimum_should_match] of [{rule}]")
    return Minimum(int(found[1]), bool(found[2]))


def _on_field(kind: str, body: Any, shape: Any) -> tuple[str, Any]:
    """A clause's field and options. In the short form, a bare value stands for the first option."""
    name, value = only_entry(body, f"[{kind}]")
    return name, convert(value if isinstance(value, dict) else {shape.__struct_fields__[0]: value}, shape, f"[{kind}]")


def _in_field(sought: Words, field: Field | None, spellings: Sequence[str] = ()) -> Query:
    """A keyword is matched whole, and a number or a date by its value."""
    if field is None:
        return sought
    if field.whole or field.name == "id":
        return Exact(field.name, tuple(spellings or [sought.text]))
    if field.name not in WORDED and classify(sought.text).kind in (Kind.NUMBER, Kind.ROUGH_NUMBER, Kind.DATE):
        return Value(field.name, sought.text)
    return replace(sought, field=field.name)


class Compiler:
    def __init__(self, searcher: Searcher, purpose: Purpose) -> None:
        self._names = SourceNames(lambda: searcher.fields)
        self._purpose = purpose
        self._depth = self._size = 0

    def compile(self, clause: Any) -> Query:
        kind, body = only_entry(clause, "a query")
        if kind not in _KINDS:
            raise Refusal(f"The query [{kind}] is not supported. Use one of: {', '.join(_KINDS)}.")
        return _KINDS[kind](self, body)

    def _count(self, clauses: int) -> None:
        self._size += clauses
        if self._size > MAX_TERMS:
            raise Refusal(f"The query has more than {MAX_TERMS:,} words and clauses, counted once for each field.")

    def _expand(self, patterns: Sequence[str]) -> list[str | None]:
        """The fields that patterns name. None stands for all of them, which needs no document to be opened."""
        if len(patterns) > MAX_FIELDS:
            raise Refusal(f"A query may name at most {MAX_FIELDS} fields.")
        if boosted := [pattern for pattern in patterns if "^" in pattern]:
            raise unsupported(f"The boost in [{boosted[0]}]")
        if not patterns or "*" in patterns:
            return [None]
        known, wild = {*WORDED, *self._names.stored()}, [pattern for pattern in patterns if "*" in pattern]
        names = {pattern for pattern in patterns if "*" not in pattern} | {n for n in known if is_named(n, wild)}
        return [None] if names == known else [*sorted(names)]

    def _across(self, names: Sequence[str | None], build: Callable[[Any], Query]) -> Query:
        """A clause for each field that exists, of which any may match. `build` is given a `Field`, or None for all."""
        self._count(len(names))
        return any_of(
            *(build(field) for name in names for field in ([None] if name is None else self._names.find(name)))
        )

    def _words(self, options: _Match, names: Sequence[str | None]) -> Query:
        minimum = ALL if options.operator.lower() == "and" else _minimum(options.minimum_should_match)
        edits = int(options.fuzziness) if str(options.fuzziness).isdigit() else None
        sought = Words(_text(options.query), None, minimum, edits)
        return self._across(names, lambda field: _in_field(sought, field, _spellings(options.query)))

    def _phrase(self, value: Scalar, names: Sequence[str | None], slop: int = 0) -> Query:
        text = _text(value)

        def build(field: Field | None) -> Query:
            return (
                Exact(field.name, (text,)) if field and field.whole else Text(text, field and field.name, False, slop)
            )

        return self._across(names, build)

    def match(self, body: Any) -> Query:
        name, options = _on_field("match", body, _Match)
        return self._words(options, [name])

    def match_phrase(self, body: Any) -> Query:
        name, options = _on_field("match_phrase", body, _Phrase)
        return self._phrase(options.query, [name], options.slop)

    def multi_match(self, body: Any) -> Query:
        options = convert(body, _MultiMatch, "[multi_match]")
        names = self._expand(listed(options.fields))
        if options.type != "phrase":
            return self._words(options, names)
        if extra := body.keys() - {"query", "fields", "type"}:
            raise unsupported(f"[{min(extra)}] with the type [phrase]")
        return self._phrase(options.query, names)

    def query_string(self, body: Any) -> Query:
        options = convert(body, _QueryString, "[query_string]")
        text = _text(options.query).strip()
        if text in ("", "*", "*:*"):
            return EVERYTHING if text else NOTHING
        if foreign := _LUCENE_ONLY.search(_QUOTED.sub("q", text)):
            raise unsupported(f"[{foreign[0]}] in [query_string]")
        names = self._expand(options.fields or [options.default_field])
        syntax = LuceneSyntax(self._names, self._purpose, every_word=options.default_operator.lower() == "and")
        return self._in_default_fields(syntax.parse(text), names)

    def _in_default_fields(self, query: Query, names: list[str | None]) -> Query:
        if isinstance(query, Bool):
            roles = query.must, query.should, query.must_not, query.filter
            must, should, must_not, narrowing = (
                tuple([self._in_default_fields(each, names) for each in clauses]) for clauses in roles
            )
            return Bool(must, should, must_not, narrowing, query.minimum)
        if query.field is not None:
            return query
        if isinstance(query, Words):
            return self._across(names, lambda field: _in_field(query, field))
        return self._across(names, lambda field: replace(query, field=field and field.name))

    def bool_(self, body: Any) -> Query:
        options = convert(body, _Bool, "[bool]")
        self._count(1)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Refusal(f"The query is nested more than {MAX_DEPTH} deep.")
        must, should = (tuple(map(self.compile, listed(each))) for each in (options.must, options.should))
        must_not, filter = (tuple(map(self.compile, listed(each))) for each in (options.must_not, options.filter))
        self._depth -= 1
        minimum = max(
            _minimum(options.minimum_should_match).of(len(should)), int(bool(should) and not (must or filter))
        )
        return Bool(must, should, must_not, filter, minimum)

    def _values(self, name: str, values: Sequence[Scalar], prefix: bool = False) -> Query:
        """As by the default mapping, a string is prose of which one token will do. So will a whole value."""
        if len(values) > MAX_VALUES:
            raise Refusal(f"A query may list at most {MAX_VALUES:,} values.")
        texts = tuple(text for value in values for text in ([_text(value)] if name == "_id" else _spellings(value)))
        if name not in WORDED:
            return self._across(
                [name], lambda field: Exact(field.name, texts, prefix, not field.whole and field.name != "id")
            )
        self._count(len(texts))
        return any_of(
            *(Wildcard((f"{t}*",), name) if prefix else Text(t, name, False) for t in texts if words(t) == [t])
        )

    def term(self, body: Any) -> Query:
        name, options = _on_field("term", body, _Term)
        return self._values(name, [options.value])

    def terms(self, body: Any) -> Query:
        name, values = only_entry(body, "[terms]")
        return self._values(name, convert(values, list[Scalar], "[terms]"))

    def prefix(self, body: Any) -> Query:
        name, options = _on_field("prefix", body, _Term)
        return self._values(name, [_text(options.value)], prefix=True)

    def range(self, body: Any) -> Query:
        name, bounds = only_entry(body, "[range]")
        ends = convert(bounds, _Range, "[range]")
        low, high = ([_text(e) for e in pair if e is not None] for pair in ((ends.gt, ends.gte), (ends.lt, ends.lte)))
        if len(low) > 1 or len(high) > 1:
            raise unsupported("A [range] with two limits at one end")
        limits = (low[0] if low else None, high[0] if high else None, ends.gt is None, ends.lt is None)
        return self._across([name], lambda field: Range(field.name, *limits, as_text=field.whole))

    def match_all(self, body: Any) -> Query:
        convert(body, Strict, "[match_all]")
        self._count(1)
        return EVERYTHING


_KINDS: dict[str, Callable[[Compiler, Any], Query]] = {
    name.rstrip("_"): getattr(Compiler, name)
    for name in "match multi_match match_phrase query_string bool_ term terms range prefix match_all".split()
}
