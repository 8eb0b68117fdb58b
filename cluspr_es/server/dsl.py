"""Elasticsearch's query language, compiled to the query tree for the fields that one commit has."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cluspr_es.fields.flat import flatten
from cluspr_es.query.lucene import LuceneSyntax
from cluspr_es.query.names import Field
from cluspr_es.query.tree import (
    EVERYTHING,
    MAX_DEPTH,
    MAX_TERMS,
    NOTHING,
    AnyWord,
    Bool,
    Exact,
    Purpose,
    Query,
    Range,
    any_of,
    too_deep,
)
from cluspr_es.search.searcher import Limits
from cluspr_es.server import clauses, leaves
from cluspr_es.server.clauses import minimum_of, on_field, text_of
from cluspr_es.server.protocol import Boosted, Json, Refusal, Scalar, convert, listed, only_entry, unsupported
from cluspr_es.server.schema import WORDED, Schema, Typed
from cluspr_es.server.simple_syntax import SimpleSyntax
from cluspr_es.server.source import is_named, to_source

MAX_VALUES = 10_000
MAX_FIELDS = 256
MAX_BOOSTS = 64

Names = dict[str | None, float]  # each with its boost; None stands for all fields

_QUOTED = re.compile(r'\\.|"(?:\\.|[^"\\])*"')
_LUCENE_ONLY = re.compile(r"\^[\d.]+|(?<!\S)(?i:near|w)/\d+|\*:|(?<![^\s(])!|(?<![^\s(:])/[^/\s]+/(?![^\s)])")
_LIKE = 1 << 20  # characters of a text to resemble


class Boost(NamedTuple):
    """The matches of `query` gain `factor` times their score for it, or if `constant` just that."""

    query: Query
    factor: float
    constant: bool = False


class Near(NamedTuple):
    """The documents that a `knn` found gain these scores."""

    docs: np.ndarray
    scores: np.ndarray


class Compiler:
    """`gains` are what the compiled queries add to the BM25 of their words. `size` is a `knn`'s default `k`."""

    def __init__(self, schema: Schema, purpose: Purpose, size: int = 10) -> None:
        self.gains: list[Boost | Near] = []
        self._schema = schema
        self._purpose = purpose
        self._k = size
        self._depth = self._size = 0
        self._scoring = True

    def compile(self, clause: Any) -> Query:
        kind, body = only_entry(clause, "a query")
        if kind not in _KINDS:
            raise Refusal(f"The query [{kind}] is not supported. Use one of: {', '.join(_KINDS)}.")
        self._count(1)
        query, options = _KINDS[kind](self, body)
        return self._boosted(query, options.boost)

    def filter(self, given: Json | list[Json]) -> Query:
        with self._inside(scoring=False):
            return Bool(filter=tuple(map(self.compile, listed(given))))

    @contextmanager
    def _inside(self, scoring: bool = True) -> Iterator[None]:
        if self._depth == MAX_DEPTH:
            raise too_deep()
        before, self._scoring, self._depth = self._scoring, self._scoring and scoring, self._depth + 1
        yield
        self._scoring, self._depth = before, self._depth - 1

    def _count(self, clauses: int) -> None:
        self._size += clauses
        if self._size > 2 * MAX_TERMS:
            raise Refusal(f"The query has more than {MAX_TERMS:,} words and clauses, counted once for each field.")

    def _gain(self, gain: Boost | Near) -> None:
        if len(self.gains) == MAX_BOOSTS:
            raise Refusal(f"A query may have at most {MAX_BOOSTS} boosts and [knn] clauses.")
        self.gains += [gain] * self._scoring

    def _boosted(self, query: Query, boost: float) -> Query:
        if boost != 1:
            self._gain(Boost(query, boost - 1))
        return query

    def _expand(self, typed: Sequence[str]) -> Names:
        if len(typed) > MAX_FIELDS:
            raise Refusal(f"A query may name at most {MAX_FIELDS} fields.")
        names: Names = {}
        for pattern, _, boost in (each.partition("^") for each in typed or ["*"]):
            found: Sequence[str | None] = [pattern]
            if "*" in pattern:
                found = sorted(name for name in self._schema.paths() if is_named(name, [pattern]))
            if pattern == "*" and self._schema.is_all_words:
                found = [None]
            names |= dict.fromkeys(found, convert({"boost": boost or 1}, Boosted, "[fields]").boost)
        is_all = len(names) > 1 and names == dict.fromkeys(self._schema.paths(), 1) and self._schema.is_all_words
        return {None: 1} if is_all else names

    def _across(self, names: Names, build: Callable[[Field | None], Query]) -> Query:
        """A clause for each field that exists, of which any may match."""
        self._count(len(names))
        fields = [(field, boost) for name, boost in names.items() for field in self._fields(name, len(names) > 1)]
        return any_of(*(self._boosted(build(field), boost) for field, boost in fields))

    def _fields(self, name: str | None, among_others: bool) -> Sequence[Field | None]:
        """Among others, a field of dates is passed over: words would be refused there."""
        if name is None:
            return [None]
        is_dates = among_others and (typed := self._schema.typed(name)) and typed.type == "date"
        return [] if is_dates else self._schema.find(name)

    def _typed(self, name: str, build: Callable[[Typed], Query]) -> Query:
        return build(typed) if (typed := self._schema.typed(name)) else NOTHING

    def match(self, body: Any, prefix: bool = False) -> tuple[Query, Boosted]:
        name, options = on_field("match", body, clauses.Match)
        if name not in WORDED and (typed := self._schema.typed(name)) and typed.type == "date":
            return leaves.one_of(typed, [options.query]), options
        return self._across({name: 1}, partial(leaves.matching, options, prefix=prefix)), options

    def match_bool_prefix(self, body: Any) -> tuple[Query, Boosted]:
        return self.match(body, prefix=True)

    def match_phrase(self, body: Any, prefix: bool = False) -> tuple[Query, Boosted]:
        name, options = on_field("match_phrase", body, clauses.Phrase)
        build = partial(leaves.phrase, text_of(options.query), slop=options.slop, prefix=prefix)
        return self._across({name: 1}, build), options

    def match_phrase_prefix(self, body: Any) -> tuple[Query, Boosted]:
        return self.match_phrase(body, prefix=True)

    def multi_match(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.MultiMatch, "[multi_match]")
        names, prefix = self._expand(listed(options.fields)), options.type.endswith("prefix")
        if not options.type.startswith("phrase"):
            return self._across(names, partial(leaves.matching, options, prefix=prefix)), options
        if extra := body.keys() & {"fuzziness", "minimum_should_match"}:
            raise unsupported(f"[{min(extra)}] with the type [{options.type}]")
        build = partial(leaves.phrase, text_of(options.query), slop=options.slop, prefix=prefix)
        return self._across(names, build), options

    def simple_query_string(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.SimpleQueryString, "[simple_query_string]")
        across = partial(self._across, self._expand(options.fields))
        return SimpleSyntax(across, options.default_operator.lower() == "and").parse(text_of(options.query)), options

    def query_string(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.QueryString, "[query_string]")
        text = text_of(options.query).strip()
        if text in ("", "*", "*:*"):
            return EVERYTHING if text else NOTHING, options
        if foreign := _LUCENE_ONLY.search(_QUOTED.sub("q", text)):
            raise unsupported(f"[{foreign[0]}] in [query_string]")
        names = self._expand(options.fields or [options.default_field])
        syntax = LuceneSyntax(self._schema, self._purpose, every_word=options.default_operator.lower() == "and")
        return self._in_default_fields(syntax.parse(text), names), options

    def _in_default_fields(self, query: Query, names: Names) -> Query:
        if isinstance(query, Bool):
            roles = query.must, query.should, query.must_not, query.filter
            must, should, must_not, narrowing = (
                tuple([self._in_default_fields(each, names) for each in clauses]) for clauses in roles
            )
            return Bool(must, should, must_not, narrowing, query.minimum)
        if query.field is not None:
            return query
        return self._across(names, partial(leaves.moved, query))

    def bool_(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.Bool, "[bool]")
        with self._inside():
            must, should = (tuple(map(self.compile, listed(each))) for each in (options.must, options.should))
        with self._inside(scoring=False):
            must_not, filter = (tuple(map(self.compile, listed(each))) for each in (options.must_not, options.filter))
        least = int(bool(should) and not (must or filter))
        minimum = max(minimum_of(options.minimum_should_match).of(len(should)), least)
        return Bool(must, should, must_not, filter, minimum), options

    def dis_max(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.DisMax, "[dis_max]")
        with self._inside():
            return any_of(*map(self.compile, options.queries)), options

    def constant_score(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.ConstantScore, "[constant_score]")
        self._gain(Boost(query := self.filter(options.filter), options.boost, constant=True))
        return query, Boosted()

    def _values(self, name: str, values: Sequence[Scalar], prefix: bool = False) -> Query:
        if len(values) > MAX_VALUES:
            raise Refusal(f"A query may list at most {MAX_VALUES:,} values.")
        return self._typed(name, partial(leaves.one_of, values=values, prefix=prefix))

    def term(self, body: Any) -> tuple[Query, Boosted]:
        name, options = on_field("term", body, clauses.Term)
        return self._values(name, [options.value]), options

    def terms(self, body: Any) -> tuple[Query, Boosted]:
        given = dict(convert(body, dict, "[terms]"))
        options = convert(
            {"boost": given.pop("boost")} if len(given) > 1 and "boost" in given else {}, Boosted, "[terms]"
        )
        name, values = only_entry(given, "[terms]")
        return self._values(name, convert(values, list[Scalar], "[terms]")), options

    def ids(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.Ids, "[ids]")
        return self._values("_id", options.values), options

    def prefix(self, body: Any) -> tuple[Query, Boosted]:
        name, options = on_field("prefix", body, clauses.Term)
        return self._values(name, [text_of(options.value)], prefix=True), options

    def wildcard(self, body: Any) -> tuple[Query, Boosted]:
        name, options = on_field("wildcard", body, clauses.Term)
        return self._typed(name, partial(leaves.wildcard, pattern=text_of(options.value))), options

    def fuzzy(self, body: Any) -> tuple[Query, Boosted]:
        name, options = on_field("fuzzy", body, clauses.Fuzzy)
        return self._typed(
            name, partial(leaves.fuzzy, word=text_of(options.value), fuzziness=options.fuzziness)
        ), options

    def range(self, body: Any) -> tuple[Query, Boosted]:
        name, bounds = only_entry(body, "[range]")
        ends = convert(bounds, clauses.Range, "[range]")
        return self._typed(name, partial(leaves.between, ends=ends)), ends

    def exists(self, body: Any) -> tuple[Query, Boosted]:
        options = convert(body, clauses.Exists, "[exists]")
        inner = [name for name in self._schema.paths() if is_named(name, [options.field, f"{options.field}.*"])]
        self._count(len(inner))
        stored = {field.name for name in (options.field, *inner) for field in self._schema.find(name)}
        return any_of(*map(Range, sorted(stored))), options

    def more_like_this(self, body: Any) -> tuple[Query, Boosted]:
        options, searcher = convert(body, clauses.MoreLikeThis, "[more_like_this]"), self._schema.searcher
        names, given = self._expand(options.fields), listed(options.like)
        addresses = [convert(each, clauses.Address, "[like]") for each in given if isinstance(each, dict)]
        if len(given) > MAX_FIELDS or any(each.index not in (None, searcher.name) for each in addresses):
            raise unsupported(f"[like] with a document of another index, or with more than {MAX_FIELDS} items,")
        ids = [str(each.id) for each in addresses]
        values = [pair for each in filter(None, searcher.documents(ids)) for pair in flatten(to_source(each))]
        texts = [each for each in given if isinstance(each, str)] + [v for n, v in values if names.keys() & {None, n}]
        limits = Limits(options.max_query_terms, options.min_term_freq, options.min_doc_freq)
        found = searcher.telling_words("\n".join(texts)[:_LIKE], limits)
        each = tuple(self._across(names, partial(leaves.moved, AnyWord((word,)))) for word in found)
        minimum = max(minimum_of(options.minimum_should_match).of(len(each)), 1)
        themselves = () if options.include or not ids else (Exact("id", tuple(ids)),)
        return Bool(should=each, must_not=themselves, minimum=minimum), options

    def knn(self, body: Any) -> tuple[Query, Boosted]:
        options, schema = convert(body, clauses.Knn, "[knn]"), self._schema
        if not (typed := schema.typed(options.field)) or typed.type != "dense_vector":
            raise Refusal(f"[knn] queries are only supported on [dense_vector] fields, and [{options.field}] is none.")
        k, among = options.k or max(self._k, 1), self.filter(options.filter) if options.filter else None
        if (options.num_candidates or k) < k:
            raise Refusal("[num_candidates] cannot be less than [k]")
        if not (field := schema.vectors.get(options.field)):  # its first vector is still to come
            return NOTHING, Boosted()
        found = schema.searcher.neighbours(field.name, options.query_vector, k, among, options.num_candidates or 0)
        kept = (
            len(found.docs)
            if options.similarity is None
            else int((found.scores >= field.score_of(options.similarity)).sum())
        )
        self._gain(Near(found.docs[:kept], found.scores[:kept] * options.boost))
        return Exact("id", tuple(head.id for head in found.heads[:kept])), Boosted()

    def match_all(self, body: Any) -> tuple[Query, Boosted]:
        return EVERYTHING, convert(body, Boosted, "[match_all]")

    def match_none(self, body: Any) -> tuple[Query, Boosted]:
        return NOTHING, convert(body, Boosted, "[match_none]")


_KINDS: dict[str, Callable[[Compiler, Any], tuple[Query, Boosted]]] = {
    name.rstrip("_"): getattr(Compiler, name)
    for name in """match multi_match match_phrase match_phrase_prefix match_bool_prefix query_string simple_query_string
        bool_ dis_max constant_score term terms ids range prefix wildcard fuzzy exists more_like_this knn match_all
        match_none""".split()
}
