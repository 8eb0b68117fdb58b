"""From a query tree to a plan. A new kind of clause gets a branch in `_Planner._leaf`."""

from collections import Counter
from collections.abc import Sequence
from enum import Flag, auto
from functools import partial

from cluspr_es.errors import QueryError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.names import BUILT_IN
from cluspr_es.query.rewrite import rewrite
from cluspr_es.query.tree import (
    MAX_EXPANSION,
    MAX_TERMS,
    AnyWord,
    Bool,
    Exact,
    Fuzzy,
    Leaf,
    Prefix,
    Query,
    Range,
    Text,
    Value,
    check_text,
)
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.match import values, words
from cluspr_es.search.match.checks import Binder, Match
from cluspr_es.search.match.ranges import Rules, in_range
from cluspr_es.search.match.spelling import fuzzy, usual_distance
from cluspr_es.search.plan import Group, Marked, Plan, Strategy
from cluspr_es.text import analysis
from cluspr_es.text.analysis import Word, pairs

_WORTH_FETCHING = 1000  # words


class _Use(Flag):
    """What a clause's words are for, besides matching."""

    NOTHING = 0
    MARK = auto()
    SCORE = auto()


def make_plan(snapshot: Snapshot, query: Query, rules: Rules, context: ReadContext) -> Plan:
    query = rewrite(query, snapshot.analyzer)
    root = query if isinstance(query, Bool) else Bool(should=(query,), minimum=1)
    planner = _Planner(snapshot, rules, context)
    group = planner.group(root, _Use.MARK | _Use.SCORE)
    plain_words = root.minimum == 1 <= len(root.should) and all(_seeks_words(clause, None) for clause in root.should)
    in_text = _seeks_words(query, "text") and not snapshot.settings.policy.keywords_only
    strategy = _strategy(root, plain_words, in_text)
    return Plan(
        needed=planner.needed,
        weights=planner.weights,
        words=planner.words,
        patterns=tuple(planner.patterns),
        marked=tuple(planner.marked),
        root=group,
        strategy=strategy,
        open_ended=plain_words,
        any_word_matches=strategy is Strategy.RANK or in_text,
    )


def _seeks_words(query: Query, field: str | None) -> bool:
    """Whether a clause is plain words, of which any will do, in this field."""
    if isinstance(query, Text):
        return query.field == field and query.stemmed and len(analysis.words(query.text)) <= 1
    return isinstance(query, AnyWord) and query.field == field


def _strategy(root: Bool, plain_words: bool, in_text: bool) -> Strategy:
    if root.must:
        return Strategy.MATCH_THEN_RANK
    if root.filter:
        return Strategy.RANK_WITHIN_LIMITS if plain_words else Strategy.MATCH_THEN_RANK
    if plain_words and not root.must_not:
        return Strategy.RANK
    return (
        Strategy.RANK_THEN_MATCH if in_text or len(root.should) + bool(root.must_not) > 1 else Strategy.MATCH_THEN_RANK
    )


class _Planner:
    def __init__(self, snapshot: Snapshot, rules: Rules, context: ReadContext) -> None:
        self.needed: dict[str, tuple[str, ...]] = {}
        self.weights: Counter[str] = Counter()
        self.words: dict[str, str] = {}
        self.patterns: dict[str, None] = {}
        self.marked: list[Marked] = []
        self._snapshot = snapshot
        self._analyzer = snapshot.analyzer
        self._rules = rules
        self._context = context
        self._words_seen = self._clauses_seen = 0

    def group(self, query: Bool, use: _Use) -> Group:
        def each(clauses: tuple[Query, ...], use: _Use) -> tuple[Binder, ...]:
            return tuple([self._clause(clause, use) for clause in clauses])

        required = each(query.must, use) + each(query.filter, use & _Use.MARK)
        return Group(required, each(query.should, use), each(query.must_not, _Use.NOTHING), query.minimum)

    def _clause(self, query: Query, use: _Use) -> Binder:
        self._count(clauses=1)
        return self.group(query, use).match if isinstance(query, Bool) else self._leaf(query, use)

    def _leaf(self, query: Leaf, use: _Use) -> Binder:
        match query:
            case AnyWord():
                return self._any_word(query.words, query.field, use)
            case Range():
                return lambda inputs: in_range(inputs.snapshot, query, self._rules)
            case Exact():
                return self._exact(query, use)
            case Value():
                return self._value(query, use & _Use.MARK)
            case Text():
                return self._side_by_side(query, use)
            case Prefix() | Fuzzy():
                return self._expanded(query, use)
        raise AssertionError(query)

    def _count(self, found: int = 0, clauses: int = 0) -> None:
        self._words_seen += found
        self._clauses_seen += clauses
        if self._words_seen > MAX_TERMS or self._clauses_seen > 3 * MAX_TERMS:
            raise QueryError(f"The query has more than {MAX_TERMS:,} words.")

    def _read(self, text: str) -> list[Word]:
        check_text(text)
        found = self._analyzer.read(text)
        self._count(len(found))
        return found

    def _plainly(self, folded: list[str]) -> list[Word]:
        return [Word(word, (self._analyzer.stem(word),)) for word in folded]

    def _need(self, found: Sequence[Word], field: str | None, use: _Use) -> list[str]:
        """See that the words' lists are fetched, and return their names."""
        names = [word.terms[0] for word in found]
        for name, word in zip(names, found, strict=True):
            known = self.needed.setdefault(name, word.terms)
            self.needed[name] = known if known == word.terms else tuple(dict.fromkeys(known + word.terms))
        if _Use.MARK in use:
            self.marked += [Marked(field, word.terms[0], word.folded) for word in found]
        if _Use.SCORE in use:
            self.weights.update(names)
            self.words.update({word.folded: word.terms[0] for word in found})
        return names

    def _any_word(self, found: tuple[Word, ...], field: str | None, use: _Use) -> Binder:
        self._count(sum([not pairs(word.folded) for word in found]))
        if field and found:
            values.refuse_words_for_dates(self._snapshot, field, found[0].folded)
        self._need(found, field, use)
        return partial(words.any_word, sought=found, name=field)

    def _side_by_side(self, query: Text, use: _Use) -> Binder:
        if not (found := self._read(query.text)):
            return lambda _: Match.exactly(NONE)
        terms = self._need(found, query.field, use)
        if _Use.SCORE in use:
            self._need(self._plainly(pairs(query.text)), query.field, use)
        if len(found) == 1 and query.stemmed:
            return partial(words.any_word, sought=tuple(found), name=query.field)
        folded = [word.folded for word in found]
        test = words.inflected_so(self._analyzer, found) if query.stemmed else words.written_so(folded)
        return partial(words.in_a_row, test=test, terms=terms, name=query.field, as_written=not query.stemmed)

    def _expanded(self, query: Prefix | Fuzzy, use: _Use) -> Binder:
        if not (found := self._read(query.text)):
            return lambda _: Match.exactly(NONE)
        self._context.check()
        if query.field:
            values.refuse_words_for_dates(self._snapshot, query.field, query.text)
        last = found[-1].folded
        if isinstance(query, Prefix):
            label, choices = f"{last}*", self._snapshot.words(last)
            test = words.written_so([word.folded for word in found], prefix=True)
        else:
            if len(found) > 1 or (query.distance or 0) > 2:
                raise QueryError(f"~ takes one word, and a distance of at most 2: {query.text}~")
            distance = usual_distance(last) if query.distance is None else query.distance
            label, choices = f"{last}~{distance}", fuzzy(self._snapshot, last, distance)
            test = words.any_written(choices)
        if len(choices) > MAX_EXPANSION - max(sum(map(len, self.needed.values())) - MAX_TERMS, 0):
            raise QueryError(f"{label} takes the query past {MAX_EXPANSION:,} different words. Give more letters.")
        terms = [*self._need(found[:-1], query.field, use), self._pattern(label, last, choices, query.field, use)]
        return partial(words.in_a_row, test=test, terms=terms, name=query.field, as_written=True)

    def _exact(self, query: Exact, use: _Use) -> Binder:
        use = use & _Use.MARK if query.tokens else _Use.NOTHING
        indexed = [] if query.field == "id" else [values.indexed_words(value, query.prefix) for value in query.values]
        groups = [self._need(self._plainly(each), query.field, use) for each in indexed]
        if query.prefix and len(groups) == 1:
            groups[0] += self._starting(query.values[0], query.field, use)
        return partial(values.exact, query=query, groups=groups)

    def _starting(self, value: str, field: str, use: _Use) -> list[str]:
        """A list of the words that can go on from a value's last, if there are few enough to be worth fetching."""
        last = analysis.words(value)[-1:]
        if not last or len(choices := self._snapshot.words(last[0])) > _WORTH_FETCHING:
            return []
        return [self._pattern(f"{last[0]}*", last[0], choices, field, use)]

    def _pattern(self, label: str, typed: str, choices: list[str], field: str | None, use: _Use) -> str:
        self.needed[label] = tuple(dict.fromkeys(self._analyzer.stems(choices)))
        if _Use.MARK in use:
            self.marked.append(Marked(field, label, typed))
        if _Use.SCORE in use:
            self.patterns[label] = None
        return label

    def _value(self, query: Value, use: _Use) -> Binder:
        name, found = query.field, self._analyzer.read(query.value)
        if name == "id" or not found:
            return self._exact(Exact(name, (query.value,)), use)
        if name in BUILT_IN and not values.ADDRESS.fullmatch(query.value):
            return self._side_by_side(Text(query.value, name, stemmed=not query.quoted), use)
        self._count(len(found))
        return partial(values.alike, query=query, terms=self._need(found, name, use), rules=self._rules)
