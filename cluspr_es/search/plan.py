"""A query made ready for one snapshot: the lists that it needs and scores, and how to find its best matches."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.lists.sets import union_among
from cluspr_es.search.match.checks import Binder, Inputs, Match, combine
from cluspr_es.search.rank.bm25 import Weighted


class Strategy(Enum):
    RANK = auto()  # whatever scores matches: plain words
    RANK_WITHIN_LIMITS = auto()  # plain words beside filters: whatever scores and passes those matches
    RANK_THEN_MATCH = auto()  # alternatives and negations: most that score well match, so only those are tested
    MATCH_THEN_RANK = auto()


class Group(NamedTuple):
    required: tuple[Binder, ...] = ()
    optional: tuple[Binder, ...] = ()
    excluded: tuple[Binder, ...] = ()
    minimum: int = 0

    def match(self, inputs: Inputs) -> Match:
        inputs.context.check()
        must, should, must_not = (
            [bind(inputs) for bind in role] for role in (self.required, self.optional, self.excluded)
        )
        return combine(inputs.snapshot, must, should, self.minimum, must_not)


class Marked(NamedTuple):
    """A list whose words are marked where they occur in a field, or with None in any."""

    field: str | None
    name: str
    word: str  # as typed


@dataclass(frozen=True, slots=True)
class Plan:
    """A list is named by its word's first term, or by a label such as `tax*`."""

    needed: Mapping[str, tuple[str, ...]]  # each list to fetch, with its terms
    weights: Mapping[str, int]  # the lists that score
    words: Mapping[str, str]  # the scoring words as typed, each with its list
    patterns: tuple[str, ...]  # the lists of the scoring prefixes and fuzzy words
    marked: tuple[Marked, ...]
    root: Group
    strategy: Strategy
    open_ended: bool  # related words may bring in documents, as further alternatives to plain words
    any_word_matches: bool

    def weighted(self, fetched: Mapping[str, Postings]) -> list[Weighted]:
        return [(fetched[name], weight) for name, weight in {**dict.fromkeys(self.patterns, 1), **self.weights}.items()]

    def match(self, inputs: Inputs, related: list[Postings]) -> Match:
        root, scope = self.root, inputs.scope
        if self.open_ended and related:
            wider = Match.exactly(union_among(inputs.snapshot, related, scope))
            root = root._replace(optional=(*root.optional, lambda _: wider))
        if scope is not None:
            root = root._replace(required=(*root.required, lambda _: Match.exactly(scope)))
        return root.match(inputs)

    def limits(self, inputs: Inputs) -> Match:
        """What the filters and negations allow, whatever the words."""
        return self.root._replace(optional=(), minimum=0).match(inputs)

    def at_least(self, fetched: Mapping[str, Postings]) -> int:
        """A number that the matches reach, known without listing any."""
        lists = [fetched[name] for name in self.weights] if self.any_word_matches else []
        return max((len(postings) - len(postings.headed) for postings in lists), default=0)

    def without(self, names: Set[str]) -> "Plan":
        """These lists no longer score, and are not fetched unless matching needs them."""
        weights = {name: weight for name, weight in self.weights.items() if name not in names}
        if self.strategy is not Strategy.RANK:
            return replace(self, weights=weights)
        return replace(self, weights=weights, needed={name: self.needed[name] for name in weights})
