"""From a query tree to a plan. A new kind of clause gets a branch in `_Planner._leaf`."""

import re
from functools import partial

from cluspr_es.errors import QueryError
from cluspr_es.fields.computed import TOPIC
from cluspr_es.fields.threads import THREAD, THREAD_ID
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query import tree
from cluspr_es.query.codes import as_code
from cluspr_es.query.names import BUILT_IN
from cluspr_es.query.rewrite import rewrite
from cluspr_es.query.tree import PERHAPS, AnyWord, Bool, Leaf, Query, Side, Text, check_distance
from cluspr_es.search.lists.occurrences import Forms
from cluspr_es.search.match import threads, values, words
from cluspr_es.search.match.clauses import Binder
from cluspr_es.search.match.ranges import Rules, in_range
from cluspr_es.search.match.words import Finder
from cluspr_es.search.needs import Needs, Use
from cluspr_es.search.plan import Group, Plan, Strategy
from cluspr_es.text import analysis
from cluspr_es.text.analysis import Word


def make_plan(snapshot: Snapshot, query: Query, rules: Rules, context: ReadContext) -> Plan:
    query = rewrite(query, snapshot.analyzer)
    root = query if isinstance(query, Bool) else Bool(should=(query,), minimum=1)
    needs = Needs(snapshot, context)
    group = _Planner(snapshot, rules, needs).group(root, Use.MARK | Use.SCORE)
    plain_words = root.minimum == 1 <= len(root.should) and all(_seeks_words(clause, None) for clause in root.should)
    in_text = _seeks_words(query, "text") and not snapshot.settings.policy.keywords_only
    strategy = _strategy(root, plain_words)
    return Plan(
        needed=needs.to_fetch,
        made=needs.made,
        terms=needs.to_fetch | needs.made_of,
        weights=needs.weights,
        words=needs.words,
        patterns=tuple(needs.patterns),
        marked=tuple(needs.marked),
        root=group,
        strategy=strategy,
        open_ended=plain_words,
        any_word_matches=strategy is Strategy.RANK or in_text,
    )


def _seeks_words(query: Query, field: str | None) -> bool:
    """Whether a clause is plain words, of which any will do, in this field."""
    if isinstance(query, Text):
        return query.field == field and query.stemmed and len(analysis.words(query.text)) <= 1
    if isinstance(query, Bool):
        alternatives = Bool(should=query.should, minimum=1)
        return bool(query.should) and query == alternatives and all(_seeks_words(each, field) for each in query.should)
    return isinstance(query, AnyWord) and query.field == field


def _strategy(root: Bool, plain_words: bool) -> Strategy:
    if root.must or not plain_words:
        return Strategy.MATCH_THEN_RANK
    return Strategy.RANK_WITHIN_LIMITS if root.filter or root.must_not else Strategy.RANK


def _inflections(word: Word) -> Forms:
    return Forms(word.terms, as_written=False)


class _Planner:
    def __init__(self, snapshot: Snapshot, rules: Rules, needs: Needs) -> None:
        self._snapshot = snapshot
        self._rules = rules
        self._needs = needs

    def group(self, query: Bool, use: Use) -> Group:
        def each(clauses: tuple[Query, ...], use: Use) -> tuple[Binder, ...]:
            return tuple([self._clause(clause, use) for clause in clauses])

        required = each(query.must, use) + each(query.filter, use & Use.MARK)
        return Group(required, each(query.should, use), each(query.must_not, Use.NOTHING), query.minimum)

    def _clause(self, query: Query, use: Use) -> Binder:
        self._needs.count(clauses=1)
        return self.group(query, use).match if isinstance(query, Bool) else self._leaf(query, use)

    def _leaf(self, query: Leaf, use: Use) -> Binder:
        match query:
            case AnyWord():
                return self._any_word(query.words, query.field, use)
            case tree.Range():
                return partial(in_range, query=query, rules=self._rules)
            case tree.Exact():
                return self._exact(query, use)
            case tree.Pattern():
                return partial(values.fitting, query=query)
            case tree.Value():
                return self._value(query, use & Use.MARK)
            case tree.Near():
                return self._near(query, use)
            case tree.Code():
                return partial(words.anywhere, find=self._finder(query, query.field, use), field=query.field)
            case Text() | tree.Wildcard() | tree.Fuzzy():
                return self._in_a_row(query, use)
        raise AssertionError(query)

    def _any_word(self, found: tuple[Word, ...], field: str | None, use: Use) -> Binder:
        self._needs.count(sum([not analysis.pairs(word.folded) for word in found]))
        if field and found:
            values.refuse_words_for_dates(self._snapshot, field, found[0].folded)
        names = self._needs.fetch(found, field, use)
        return partial(words.any_word, sought=dict(zip(names, map(_inflections, found), strict=True)), field=field)

    def _in_a_row(self, query: Text | tree.Wildcard | tree.Fuzzy, use: Use) -> Binder:
        if isinstance(query, Text) and query.stemmed and len(analysis.words(query.text)) == 1:
            return partial(words.any_word, sought=self._one_word(query, use), field=query.field)
        places = self._places(query, query.field, use)
        if len(places) != 1 or not (forms := places[0]):
            return partial(words.anywhere, find=self._phrase(query, places, query.field), field=query.field)
        has_spots = isinstance(query, Text) and not query.field and Use.SCORE in use  # its list has other spellings too
        return partial(words.one_word, forms=forms, field=query.field, spots=has_spots)

    def _one_word(self, query: Text, use: Use) -> dict[str, Forms]:
        [word] = self._needs.read(query.text)
        return {self._needs.fetch([word], query.field, use)[0]: _inflections(word)}

    def _places(self, query: Text | tree.Wildcard | tree.Fuzzy, field: str | None, use: Use) -> list[Forms | None]:
        """What may stand at each place of a phrase. None is any word."""
        needs = self._needs
        if isinstance(query, Text):
            found = needs.read(query.text)
            if use:
                needs.fetch(found, field, use)
            if Use.SCORE in use:
                needs.fetch(needs.plainly(analysis.pairs(query.text)), field, use)
            return [_inflections(word) if query.stemmed else Forms((word.folded,), True) for word in found]
        if field:
            typed = query.text if isinstance(query, tree.Fuzzy) else query.patterns[0]
            values.refuse_words_for_dates(self._snapshot, field, typed)
        if isinstance(query, tree.Fuzzy):
            return [needs.fuzzy(query, field, use)]
        needs.count(len(query.patterns))
        return [None if pattern == "*" else self._pattern(pattern, field, use) for pattern in query.patterns]

    def _pattern(self, pattern: str, field: str | None, use: Use) -> Forms:
        if re.search(f"[*?{PERHAPS}]", pattern):
            return self._needs.wildcard(pattern, field, use)
        self._needs.fetch(self._needs.plainly([pattern]), field, use)
        return Forms((pattern,), True)

    def _phrase(self, query: Side, places: list[Forms | None], field: str | None) -> Finder:
        slop, known = query.slop if isinstance(query, Text | tree.Wildcard) else 0, list(filter(None, places))
        if not slop or len(places) < 2:
            return partial(words.phrase, places=places if known else [Forms((), True)])
        check_distance(slop)
        if len(known) < len(places):
            raise QueryError("A phrase with slop cannot have * for a whole word. Leave it out, and add 1 to the slop.")
        return partial(words.sloppy_phrase, cases=words.disjoint_cases(known), slop=slop, field=field)

    def _finder(self, query: Side, field: str | None, use: Use) -> Finder:
        if isinstance(query, tree.Code):
            spans = self._needs.code(query.groups, field, use)
            return lambda _: spans
        return self._phrase(query, self._places(query, field, use), field)

    def _near(self, query: tree.Near, use: Use) -> Binder:
        check_distance(max(query.distances))
        sides = [[self._finder(each, query.field, use) for each in side] for side in query.sides]
        return partial(words.near, sides=sides, distances=query.distances, field=query.field)

    def _exact(self, query: tree.Exact, use: Use) -> Binder:
        needs, use = self._needs, use & Use.MARK if query.tokens else Use.NOTHING
        indexed = [] if query.field == "id" else [values.indexed_words(value, query.prefix) for value in query.values]
        groups = [needs.fetch(needs.plainly(each), query.field, use) for each in indexed]
        if use and query.prefix and len(groups) == 1:
            needs.mark_prefix(query.values[0], query.field)
        return partial(values.exact, query=query, groups=groups)

    def _topic(self, number: str) -> Binder:
        if not (number.isdecimal() and len(number) < 9 and int(number) < len(self._snapshot.topics)):
            raise QueryError(f"There is no topic {number!r}. `cluspr topics` lists them, numbered from 0.")
        return partial(in_range, query=tree.Range(TOPIC, number, number), rules=self._rules)

    def _value(self, query: tree.Value, use: Use) -> Binder:
        name, found = query.field, self._snapshot.analyzer.read(query.value)
        if name == TOPIC and name not in self._snapshot.fields:
            return self._topic(query.value)
        if name == "id" or not found:
            return self._exact(tree.Exact(name, (query.value,)), use)
        if name == THREAD and THREAD_ID.fullmatch(query.value):
            return partial(threads.in_conversation, thread=query.value)
        if values.ADDRESS.fullmatch(query.value):
            self._needs.count(len(found))
            return partial(values.address, query=query, terms=self._needs.fetch(found, name, use))
        groups, stemmed = as_code(query.value), name in BUILT_IN and not query.quoted
        by_words = self._leaf(tree.Code(groups, name) if groups else Text(query.value, name, stemmed), use)
        return (
            by_words if name in BUILT_IN else partial(values.alike, query=query, by_words=by_words, rules=self._rules)
        )
