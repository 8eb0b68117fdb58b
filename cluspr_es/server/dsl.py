"""Elasticsearch's query language, compiled to the query tree for the fields that one snapshot has."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from cluspr_es.fields.values import Kind, classify
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.syntax import check_text, parse
from cluspr_es.query.tree import MAX_DEPTH, MAX_TERMS, Bool, Exact, Fuzzy, Prefix, Query, Range, Text, Value, Words
from cluspr_es.query.tree import any_of as either
from cluspr_es.server.protocol import Refusal, Strict, convert, listed, only_entry, unsupported
from cluspr_es.server.source import OWN_ID, is_named
from cluspr_es.text.analysis import words

MAX_VALUES = 10_000
MAX_FIELDS = 256
EVERYTHING, NOTHING = Bool(), Bool(minimum=1)
WORDED = ("title", "text")

Scalar = str | bool | int | float
Operator = Literal["or", "and", "OR", "AND"]
Clauses = dict[str, Any] | list[dict[str, Any]]

_QUOTED = re.compile(r'\\.|"(?:\\.|[^"\\])*"')
_LUCENE_ONLY = re.compile(r"\^[\d.]+|&&|\|\||\?(?=\w)|_exists_:|\*:|(?<![^\s(])!|(?<![^\s(:])/[^/\s]+/(?![^\s)])")


class _Phrase(Strict):
    query: Scalar


class _Match(_Phrase):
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


def _minimum(rule: int | str, clauses: int) -> int:
    if not (found := re.fullmatch(r"(-?)(\d{1,9})(%?)", str(rule).strip())):
        raise unsupported(f"[minimum_should_match] of [{rule}]")
    number = clauses * int(found[2]) // 100 if found[3] else int(found[2])
    return max(0, clauses - number) if found[1] else number


def _on_field(kind: str, body: Any, shape: Any) -> tuple[str, Any]:
    """A clause's field and options. In the short form, a bare value stands for the first option."""
    name, value = only_entry(body, f"[{kind}]")
    return name, convert(value if isinstance(value, dict) else {shape.__struct_fields__[0]: value}, shape, f"[{kind}]")


def stored_name(snapshot: Snapshot, name: str) -> str | None:
    """The collection's name for a field, or None when no document has it."""
    if name in ("id", "id.keyword") and OWN_ID in snapshot.fields:
        return OWN_ID
    if name in ("id", "_id"):
        return "id"
    if name in WORDED or name in snapshot.fields:
        return name
    whole = name.removesuffix(".keyword")
    return whole if whole in WORDED or whole in snapshot.fields else None


class Compiler:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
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
        known, wild = {*WORDED, *self._snapshot.fields}, [pattern for pattern in patterns if "*" in pattern]
        names = {pattern for pattern in patterns if "*" not in pattern} | {n for n in known if is_named(n, wild)}
        return [None] if names == known else [*sorted(names)]

    def _across(self, names: Sequence[str | None], build: Callable[[Any], Query]) -> Query:
        """A clause for each field that exists, of which any may match."""
        self._count(len(names))
        stored = [None if name is None else stored_name(self._snapshot, name) for name in names]
        clauses = [build(field) for name, field in zip(names, stored, strict=True) if field or name is None]
        return clauses[0] if len(clauses) == 1 else either(*clauses)

    def _content(self, text: str) -> list[str]:
        found = words(text)
        return [word for word in found if word not in self._snapshot.analyzer.stop_words] or found

    def _words(self, options: _Match, name: str | None) -> Query:
        text, fuzziness = _text(options.query), str(options.fuzziness)

        def one(word: str, field: str | None) -> Query:
            edits = int(fuzziness) if fuzziness.isdigit() else (len(word) > 2) + (len(word) > 5)
            return either(Text(word, field), Fuzzy(word, field, edits)) if edits else Text(word, field)

        def build(field: str | None) -> Query:
            if field and (field == "id" or (name != field and str(name).endswith(".keyword"))):
                return Exact(field, tuple(_spellings(options.query)))
            if field and field not in WORDED and classify(text)[0] in (Kind.NUMBER, Kind.DATE):
                return Value(field, text)
            found = self._content(text)
            self._count(len(found))
            needed = _minimum("100%" if options.operator.lower() == "and" else options.minimum_should_match, len(found))
            if fuzziness == "0" and (needed <= 1 or len(found) == 1):
                return Words(text, field) if found else NOTHING
            return Bool(should=tuple(one(word, field) for word in found), minimum=max(needed, 1))

        return self._across([name], build)

    def _phrase(self, value: Scalar, names: Sequence[str | None]) -> Query:
        text = _text(value)
        return self._across(names, lambda field: Text(text, field, stemmed=False)) if words(text) else NOTHING

    def match(self, body: Any) -> Query:
        name, options = _on_field("match", body, _Match)
        return self._words(options, name)

    def match_phrase(self, body: Any) -> Query:
        name, options = _on_field("match_phrase", body, _Phrase)
        return self._phrase(options.query, [name])

    def multi_match(self, body: Any) -> Query:
        options = convert(body, _MultiMatch, "[multi_match]")
        names = self._expand(listed(options.fields))
        if options.type != "phrase":
            clauses = [self._words(options, name) for name in names]
            return clauses[0] if len(clauses) == 1 else either(*clauses)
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
        return self._bind(parse(text), names, options.default_operator.lower() == "and")

    def _bind(self, query: Query, names: list[str | None], every: bool) -> Query:
        """Give a parsed query its default fields and, with `every`, require all the words in a row."""
        if isinstance(query, Words) and every:
            query = Bool(should=tuple(map(Text, words(query.text))), minimum=1, loose=True)
        if not isinstance(query, Bool):
            leaf: Any = query
            if isinstance(leaf, Value) and leaf.field.endswith(".keyword"):
                leaf = Exact(leaf.field, (leaf.value,))
            return self._across([leaf.field] if leaf.field else names, lambda field: replace(leaf, field=field))
        if query.loose and (every or names != [None]):
            stop = self._snapshot.analyzer.stop_words
            kept = [c for c in query.should if not (isinstance(c, Text) and stop.issuperset(words(c.text)))]
            should = tuple(kept) if kept or query.must else query.should
            query = replace(query, should=should, minimum=len(should) if every else query.minimum, loose=False)
        roles: dict[str, Any] = {role: getattr(query, role) for role in ("must", "should", "must_not", "filter")}
        roles = {role: tuple(self._bind(each, names, every) for each in clauses) for role, clauses in roles.items()}
        return replace(query, **roles)

    def bool_(self, body: Any) -> Query:
        options = convert(body, _Bool, "[bool]")
        self._count(1)
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Refusal(f"The query is nested more than {MAX_DEPTH} deep.")
        must, should = (tuple(map(self.compile, listed(each))) for each in (options.must, options.should))
        must_not, filter = (tuple(map(self.compile, listed(each))) for each in (options.must_not, options.filter))
        self._depth -= 1
        minimum = max(_minimum(options.minimum_should_match, len(should)), int(bool(should) and not (must or filter)))
        return Bool(must, should, must_not, filter, minimum)

    def _values(self, name: str, values: Sequence[Scalar], prefix: bool = False) -> Query:
        """Whole values, but single words of `title` and `text`."""
        if len(values) > MAX_VALUES:
            raise Refusal(f"A query may list at most {MAX_VALUES:,} values.")
        texts = tuple(text for value in values for text in ([_text(value)] if name == "_id" else _spellings(value)))
        if name not in WORDED:
            return self._across([name], lambda field: Exact(field, texts, prefix) if texts else NOTHING)
        self._count(len(texts))
        return either(*(Prefix(t, name) if prefix else Text(t, name, False) for t in texts if words(t) == [t]))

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
        return self._across([name], lambda field: Range(field, *limits))

    def match_all(self, body: Any) -> Query:
        convert(body, Strict, "[match_all]")
        self._count(1)
        return EVERYTHING


_KINDS: dict[str, Callable[[Compiler, Any], Query]] = {
    name.rstrip("_"): getattr(Compiler, name)
    for name in "match multi_match match_phrase query_string bool_ term terms range prefix match_all".split()
}
