"""A query tree made ready for one snapshot: the terms that it needs and scores, and how to match it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cluspr_es.errors import QueryError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.syntax import check_text
from cluspr_es.query.tree import (
    MAX_DEPTH,
    MAX_EXPANSION,
    MAX_TERMS,
    Bool,
    Exact,
    Fuzzy,
    Prefix,
    Query,
    Range,
    Text,
    Value,
    Words,
)
from cluspr_es.search.lists.fetching import fetch
from cluspr_es.search.lists.postings import NONE, Postings
from cluspr_es.search.lists.sets import union, union_among, without
from cluspr_es.search.match import columns, values
from cluspr_es.search.match.checks import Match, Sought, Test, combine, occurs
from cluspr_es.search.match.spelling import fuzzy, usual_distance
from cluspr_es.search.match.values import Binder, Fetched
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.segment import records
from cluspr_es.text.analysis import pairs, words

_UNSPACED_WORD = 4  # characters; a longer run without spaces is taken for a sentence, when ranking


class Plan:
    def __init__(self, snapshot: Snapshot, query: Query, strict: bool = False) -> None:
        """`strict` is for listing every match, where a long Chinese or Japanese word must not become its pieces."""
        self.needed: dict[str, list[str]] = {}  # each list to fetch, with its terms
        self.weights: Counter[str] = Counter()  # the terms that score
        self.words: dict[str, str] = {}  # those terms' words as typed, each with its term
        self.expansions: dict[str, dict[str, str]] = {}  # for each prefix or fuzzy word, its words and their terms
        self._snapshot = snapshot
        self._analyzer = snapshot.analyzer
        self._strict = strict
        self._scope: np.ndarray | None = None
        self._keywords_only = snapshot.settings.preset == "paper"
        self._words_seen = self._clauses_seen = 0
        self._has_content = self._any_content(query, 0)
        query = self._loosened(query) if isinstance(query, Bool) else query
        self._root = query if isinstance(query, Bool) else Bool(should=(query,), minimum=1)
        self._clauses = self._compile_clauses(self._root, True, False)
        root = self._root
        bare = [c for c in root.should if isinstance(c, Words | Text) and c.field is None and self._is_bare(c)]
        # Related words may bring in documents only as further alternatives to plain words.
        self.open_ended = bool(bare) and len(bare) == len(root.should) and root.minimum == 1
        self.plain = self.open_ended and not (root.must or root.must_not or root.filter)
        self.filtered = self.open_ended and bool(root.filter) and not root.must  # matches score, within the `limits`
        in_text = isinstance(query, Words) and query.field == "text" and not self._keywords_only
        self._any_word_matches = self.plain or in_text
        several = len(root.should) + bool(root.must_not) > 1
        self.lenient = in_text or (several and not (root.must or root.filter))  # most documents that score well match

    def _is_bare(self, clause: Words | Text) -> bool:
        return isinstance(clause, Words) or (clause.stemmed and len(words(clause.text)) <= 1)

    def fetch(self, also: Iterable[str] = ()) -> Fetched:
        return fetch(self._snapshot, self.needed | {term: [term] for term in also})

    def weighted(self, fetched: Fetched) -> list[Weighted]:
        return [(fetched[name], weight) for name, weight in (dict.fromkeys(self.expansions, 1) | self.weights).items()]

    def match(self, fetched: Fetched, related: list[Postings], scope: np.ndarray | None = None) -> Match:
        """With a `scope` of a few rising numbers, the matches among those, found without listing the others."""
        self._scope = scope
        wider = [Match.exactly(union_among(self._snapshot, related, scope))] if self.open_ended and related else []
        required, optional, excluded = self._clauses
        required = required if scope is None else [*required, lambda _: Match.exactly(scope)]
        return self._combine(self._root, (required, optional, excluded), fetched, wider)

    def at_least(self, fetched: Fetched) -> int:
        """A number that the matches reach, known without listing any."""
        lists = [fetched[term] for term in self.weights] if self._any_word_matches else []
        return max((len(postings) - len(postings.headed) for postings in lists), default=0)

    def limits(self, fetched: Fetched) -> Match:
        """What the filters and negations allow, whatever the words."""
        required, _, excluded = self._clauses
        self._scope = None
        return self._combine(Bool(), (required, [], excluded), fetched, [])

    def _any_content(self, query: Query, depth: int) -> bool:
        if depth > 4 * MAX_DEPTH:
            raise QueryError(f"The query is nested more than {MAX_DEPTH} deep.")
        if isinstance(query, Bool):
            for clause in (*query.must_not, *query.filter):
                self._any_content(clause, depth + 1)
            found = [self._any_content(clause, depth + 1) for clause in (*query.must, *query.should)]
            return any(found)
        if isinstance(query, Words | Text):
            check_text(query.text)
            found_words = words(query.text)
            return not (self._analyzer.stop_words.issuperset(found_words) and self._is_bare(query))
        return isinstance(query, Prefix | Fuzzy)

    def _loosened(self, query: Bool) -> Bool:
        """Plain words typed in a row become one `Words`, as do long runs of an unspaced script."""
        if not query.loose:
            return query
        loose = [c for c in query.should if isinstance(c, Text) and (self._is_bare(c) or self._is_sentence(c))]
        others = [clause for clause in query.should if clause not in loose]
        return replace(query, should=(Words(" ".join(c.text for c in loose)), *others)) if loose else query

    def _is_sentence(self, clause: Text) -> bool:
        return not self._strict and bool(pairs(clause.text)) and len(words(clause.text)) > _UNSPACED_WORD

    def _compile_clauses(self, query: Bool, scored: bool, negated: bool) -> tuple[list[Binder], ...]:
        return (
            [self._compile(clause, scored, negated) for clause in query.must]
            + [self._compile(clause, False, negated) for clause in query.filter],
            [self._compile(clause, scored, negated) for clause in query.should],
            [self._compile(clause, False, True) for clause in query.must_not],
        )

    def _combine(self, query: Bool, clauses: tuple[list[Binder], ...], fetched: Fetched, wider: list[Match]) -> Match:
        must, should, must_not = ([bind(fetched) for bind in binders] for binders in clauses)
        return combine(self._snapshot, must, should + wider, query.minimum, must_not)

    def _compile(self, query: Query, scored: bool, negated: bool) -> Binder:
        self._count(clauses=1)
        if isinstance(query, Bool):
            group = self._loosened(query)
            clauses = self._compile_clauses(group, scored, negated)
            return lambda fetched: self._combine(group, clauses, fetched, [])
        name = None if query.field is None else columns.resolve(self._snapshot, query.field)
        if isinstance(query, Range):
            return lambda _: columns.in_range(self._snapshot, name or "", query)
        if isinstance(query, Exact):
            return values.exact(self._snapshot, name or "", query, self._use)
        if isinstance(query, Value):
            return self._value(name or "", query)
        found = words(query.text)
        self._count(len(found))
        if not found:
            if negated:
                raise QueryError(f"There is no word to exclude in {query.text!r}.")
            return lambda _: Match.exactly(NONE)
        if isinstance(query, Words):
            return self._any_word(query.text, found, name, scored)
        if isinstance(query, Text):
            return self._side_by_side(query.text, found, name, query.stemmed, scored)
        return self._expanded(query, found, name, scored)

    def _count(self, found: int = 0, clauses: int = 0) -> None:
        self._words_seen += found
        self._clauses_seen += clauses
        if self._words_seen > MAX_TERMS or self._clauses_seen > 3 * MAX_TERMS:
            raise QueryError(f"The query has more than {MAX_TERMS:,} words.")

    def _use(self, found: list[str], scored: bool = False) -> list[str]:
        terms = self._analyzer.stems(found)
        self.needed.update({term: [term] for term in terms})
        if scored:
            self.weights.update(terms)
            self.words.update(zip(found, terms, strict=True))
        return terms

    def _any_word(self, text: str, found: list[str], name: str | None, scored: bool) -> Binder:
        found, stop = found + pairs(text), self._analyzer.stop_words
        if self._has_content if scored else not stop.issuperset(found):
            shouted = set() if text.isupper() else {w.lower() for w in text.split() if len(w) > 1 and w.isupper()}
            found = [word for word in found if word not in stop or word in shouted]  # IT and WHO are not stop words
        terms = set(self._use(found, scored))

        return lambda fetched: self._any_term([fetched[term] for term in terms], name)

    def _any_term(self, lists: list[Postings], name: str | None) -> Match:
        snapshot, terms = self._snapshot, {postings.term for postings in lists}
        docs = union_among(snapshot, [postings.within(name) for postings in lists], self._scope)
        in_text = name == "text" and not self._keywords_only  # where a term must be if the title and fields lack it
        if name is None or (in_text and not any(len(postings.headed) for postings in lists)):
            return Match.exactly(docs)

        def test(seen: bytes) -> bool:
            return not terms.isdisjoint(map(self._analyzer.stem, seen.decode().split()))

        sought = Sought([] if self._keywords_only else [union(snapshot, [postings.parts for postings in lists])])
        unheaded = (without(union_among(snapshot, [each], self._scope), each.headed) for each in lists)
        sure = union(snapshot, list(unheaded)) if in_text else NONE
        return Match(columns.narrow(snapshot, name, [docs]), sure, occurs(test, name, sought))

    def _side_by_side(self, text: str, found: list[str], name: str | None, stemmed: bool, scored: bool) -> Binder:
        terms = self._use(found, scored)
        if scored:
            self._use(pairs(text), scored)
        if len(found) == 1 and stemmed:
            return lambda fetched: self._any_term([fetched[terms[0]]], name)
        if not stemmed:
            return self._in_a_row(_finder(found, " "), name, terms)
        needle, stem = f" {' '.join(terms)} ", self._analyzer.stem
        return self._in_a_row(lambda seen: needle in f" {' '.join(map(stem, seen.decode().split()))} ", name, terms)

    def _expanded(self, query: Prefix | Fuzzy, found: list[str], name: str | None, scored: bool) -> Binder:
        *before, last = found
        if isinstance(query, Prefix):
            label, choices, test = f"{last}*", self._snapshot.words(last), _finder(found, "")
        else:
            if before or (query.distance or 0) > 2:
                raise QueryError(f"~ takes one word, and a distance of at most 2: {query.text}~")
            distance = usual_distance(last) if query.distance is None else query.distance
            label, choices = f"{last}~{distance}", fuzzy(self._snapshot, last, distance)
            test = _any_of({choice.encode() for choice in choices})
        if (
            sum(map(len, self.needed.values())) + len(choices) > MAX_EXPANSION + MAX_TERMS
            or len(choices) > MAX_EXPANSION
        ):
            raise QueryError(f"{label} takes the query past {MAX_EXPANSION:,} different words. Give more letters.")
        leading, terms = self._use(before, scored), self._analyzer.stems(choices)
        self.needed[label] = list(set(terms))
        if scored:
            self.expansions[label] = dict(zip(choices, terms, strict=True))
        return self._in_a_row(test, name, [*leading, label])

    def _in_a_row(self, test: Test, name: str | None, terms: list[str]) -> Binder:
        leading, length = frozenset(map(records.ending, terms[:-1])), len(" ".join(terms))

        def bind(fetched: Fetched) -> Match:
            lists = [fetched[term] for term in dict.fromkeys(terms)]
            sought = Sought([] if self._keywords_only else [each.parts for each in lists], leading, length)
            scope = [] if self._scope is None else [self._scope]
            maybe = columns.narrow(self._snapshot, name, [each.within(name) for each in lists] + scope)
            return Match(maybe, NONE, occurs(test, name, sought))

        return bind

    def _value(self, name: str, query: Value) -> Binder:
        found = words(query.value)
        if name == "id" or not found:
            return values.exact(self._snapshot, name, Exact(name, (query.value,)), self._use)
        self._count(len(found))
        if name in columns.BUILT_IN and not columns.ADDRESS.fullmatch(query.value):
            return self._side_by_side(query.value, found, name, not query.quoted, False)
        terms = self._use(found)
        return lambda fetched: values.alike(self._snapshot, name, query.value, [fetched[term] for term in terms])


def _finder(found: list[str], end: str) -> Test:
    """The pattern starts with a letter, which is found much faster than a space."""
    first, *others = map(re.escape, found)
    return re.compile((" +".join([f"{first}(?<= {first})", *others]) + end).encode()).search


def _any_of(choices: set[bytes]) -> Test:
    return lambda seen: not choices.isdisjoint(seen.split())
