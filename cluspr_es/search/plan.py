"""A query made ready for one snapshot: the lists that it needs and scores, and how to find its best matches."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.match.clauses import Binder, Inputs, Match, combine
from cluspr_es.search.rank.bm25 import Weighted


class Strategy(Enum):
    RANK = auto()  # whatever scores matches: plain words
    RANK_WITHIN_LIMITS = auto()  # plain words beside filters and negations: whatever scores and passes those matches
    MATCH_THEN_RANK = auto()


class Group(NamedTuple):
    required: tuple[Binder, ...] = ()
    optional: tuple[Binder, ...] = ()
    excluded: tuple[Binder, ...] = ()
    minimum: int = 0

    def match(self, inputs: Inputs) -> Match:
        return self.within(inputs, self.limits(inputs))

    def limits(self, inputs: Inputs) -> list[Match]:
        """What the required and the excluded clauses allow together; no `Match` if there are none."""
        inputs.context.check()
        if not (self.required or self.excluded):
            return []
        must, must_not = ([bind(inputs) for bind in role] for role in (self.required, self.excluded))
        return [combine(inputs.snapshot, must, [], 0, must_not)]

    def within(self, inputs: Inputs, limits: list[Match], more: Sequence[Match] = ()) -> Match:
        """`more` are further alternatives."""
        return combine(inputs.snapshot, limits, [*(bind(inputs) for bind in self.optional), *more], self.minimum, [])


class Marked(NamedTuple):
    """A list whose words are marked where they occur in a field, or with None in any."""

    field: str | None
    name: str
    word: str  # as typed


@dataclass(frozen=True, slots=True)
class Plan:
    """A list is named by its word's first term, or by a label such as `tax*`."""

    needed: Mapping[str, tuple[str, ...]]  # each list to fetch, with its terms
    made: Mapping[str, Postings]  # the lists of patterns and codes, which planning has had to read
    terms: Mapping[str, tuple[str, ...]]  # of every list
    weights: Mapping[str, int]  # the lists that score
    words: Mapping[str, str]  # the scoring words as typed, each with its list
    patterns: tuple[str, ...]  # the lists of the scoring patterns and codes
    marked: tuple[Marked, ...]
    root: Group
    strategy: Strategy
    open_ended: bool  # related words may bring in documents, as further alternatives to plain words
    any_word_matches: bool

    def weighted(self, fetched: Mapping[str, Postings]) -> list[Weighted]:
        return [(fetched[name], weight) for name, weight in {**dict.fromkeys(self.patterns, 1), **self.weights}.items()]

    def at_least(self, fetched: Mapping[str, Postings]) -> int:
        """A number that the matches reach, known without listing any."""
        lists = [fetched[name] for name in self.weights] if self.any_word_matches else []
        return max((len(postings) - len(postings.headed) for postings in lists), default=0)

    def without(self, names: Set[str]) -> Plan:
        """These lists no longer score, and are not fetched unless matching needs them."""
        weights = {name: weight for name, weight in self.weights.items() if name not in names}
        if self.strategy is not Strategy.RANK:
            return replace(self, weights=weights)
        return replace(self, weights=weights, needed={name: self.needed[name] for name in weights})
