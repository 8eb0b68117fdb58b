"""What a query's clauses need of the index: lists to fetch or to make, and which of them score and are marked."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Flag, auto

from cluspr_es.errors import QueryError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.tree import MAX_EXPANSION, MAX_TERMS, PERHAPS, Fuzzy, check_text
from cluspr_es.search.lists.occurrences import Forms, spelt_so
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.match import codes, spelling
from cluspr_es.search.match.spans import Spans
from cluspr_es.search.plan import Marked
from cluspr_es.text import analysis
from cluspr_es.text.analysis import Word

_WORTH_MARKING = 1000  # words


class Use(Flag):
    """What a clause's words are for, besides matching."""

    NOTHING = 0
    MARK = auto()
    SCORE = auto()


class Needs:
    """It also holds a query to its limits."""

    def __init__(self, snapshot: Snapshot, context: ReadContext) -> None:
        self.to_fetch: dict[str, tuple[str, ...]] = {}
        self.made: dict[str, Postings] = {}
        self.made_of: dict[str, tuple[str, ...]] = {}  # the terms of each
        self.weights: Counter[str] = Counter()
        self.words: dict[str, str] = {}
        self.patterns: dict[str, None] = {}
        self.marked: list[Marked] = []
        self._snapshot = snapshot
        self._analyzer = snapshot.analyzer
        self._context = context
        self._words_seen = self._clauses_seen = 0
        self._expansions: dict[str, int] = {}

    def count(self, found: int = 0, clauses: int = 0) -> None:
        self._words_seen += found
        self._clauses_seen += clauses
        if self._words_seen > MAX_TERMS or self._clauses_seen > 3 * MAX_TERMS:
            raise QueryError(f"The query has more than {MAX_TERMS:,} words.")

    def read(self, text: str) -> list[Word]:
        check_text(text)
        found = self._analyzer.read(text)
        self.count(len(found))
        return found

    def plainly(self, folded: list[str]) -> list[Word]:
        return [Word(word, (self._analyzer.stem(word),)) for word in folded]

    def fetch(self, found: Sequence[Word], field: str | None, use: Use) -> list[str]:
        """See that the words' lists are fetched, and return their names."""
        names = [word.terms[0] for word in found]
        for name, word in zip(names, found, strict=True):
            known = self.to_fetch.setdefault(name, word.terms)
            self.to_fetch[name] = known if known == word.terms else tuple(dict.fromkeys(known + word.terms))
        if Use.MARK in use:
            self.marked += [Marked(field, word.terms[0], word.folded) for word in found]
        if Use.SCORE in use:
            self.weights.update(names)
            self.words.update({word.folded: word.terms[0] for word in found})
        return names

    def wildcard(self, pattern: str, field: str | None, use: Use) -> Forms:
        self._context.check()
        return self._expanded(pattern.replace(PERHAPS, "?"), spelling.fitting(self._snapshot, pattern), field, use)

    def fuzzy(self, query: Fuzzy, field: str | None, use: Use) -> Forms:
        self._context.check()
        found = self.read(query.text)
        if len(found) != 1 or (query.distance or 0) > 2:
            raise QueryError(f"~ takes one word, and a distance of at most 2: {query.text}~")
        word = found[0].folded
        distance = spelling.usual_distance(word) if query.distance is None else query.distance
        return self._expanded(f"{word}~{distance}", spelling.fuzzy(self._snapshot, word, distance), field, use)

    def mark_prefix(self, value: str, field: str) -> None:
        """The words that can go on from a value's last, if they are few enough to be worth it."""
        last = analysis.words(value)[-1:]
        if last and len(choices := self._snapshot.words(last[0])) <= _WORTH_MARKING:
            self._expanded(f"{last[0]}*", choices, field, Use.MARK)

    def _expanded(self, label: str, choices: list[str], field: str | None, use: Use) -> Forms:
        self._expansions[label] = len(choices)
        if len(choices) > MAX_EXPANSION or sum(self._expansions.values()) > MAX_EXPANSION + MAX_TERMS:
            raise QueryError(f"{label} takes the query past {MAX_EXPANSION:,} different words. Give more letters.")
        is_prefix = label.endswith("*") and not re.search(r"[*?]", label[:-1])
        forms = Forms(tuple(choices), True, label, label[:-1] if is_prefix else "")
        if use and self._snapshot.settings.policy.keywords_only:  # there, only keywords score
            self.to_fetch[label] = self._note(label, choices, field, use)
        elif use:
            self.made[label] = spelt_so(self._snapshot, forms, self._context)
            self.made_of[label] = self._note(label, choices, field, use)
        return forms

    def code(self, groups: tuple[str, ...], field: str | None, use: Use) -> Spans:
        self._context.check()
        self.count(len("".join(groups)) // 4)
        found = codes.spellings(self._snapshot, groups, self._context)
        if use:
            label = f"#{''.join(groups)}"
            self.made[label] = codes.as_list(self._snapshot, label, found)
            self.made_of[label] = self._note(label, sorted(found.groups), field, use)
        return found.spans

    def _note(self, label: str, choices: list[str], field: str | None, use: Use) -> tuple[str, ...]:
        """Returns the terms of a list's words."""
        self.marked.append(Marked(field, label, label))
        if Use.SCORE in use:
            self.patterns[label] = None
        return tuple(dict.fromkeys(self._analyzer.stems(choices)))
