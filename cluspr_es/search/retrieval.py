"""One search under way: its plan routed, its lists fetched once, and its first documents found."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.query.names import Named
from cluspr_es.search.lists.fetching import fetch
from cluspr_es.search.lists.postings import NONE
from cluspr_es.search.lists.sets import intersection, union
from cluspr_es.search.match.clauses import Inputs, Match
from cluspr_es.search.options import SearchOptions
from cluspr_es.search.plan import Plan, Strategy
from cluspr_es.search.rank import bm25
from cluspr_es.search.rank.bm25 import Weighted
from cluspr_es.search.rank.candidates import Candidate, open_candidates
from cluspr_es.search.semantic import dense
from cluspr_es.search.semantic.rerank import DEPTH, Asked, rerank
from cluspr_es.search.semantic.router import ROUTED_TOPICS, Route, emphasise, route, weigh_related
from cluspr_es.search.values import sorting
from cluspr_es.text.analysis import words

_AT_ONCE = 2000
_NEAR, _AKIN = 25, 0.3  # documents that vectors may bring in, and their least cosine


class Retrieval:
    def __init__(
        self, snapshot: Snapshot, context: ReadContext, plan: Plan, options: SearchOptions, sort: Sequence[Named] = ()
    ) -> None:
        self.options = options
        self.mode = "lexical" if options.all or sort or not plan.words else options.mode
        routing = options.routing or ("exact" if options.is_exhaustive else snapshot.settings.policy.routing)
        self._pruned = routing == "abstracts" and bool(plan.words)
        self.route = Route([], {})
        if snapshot.topics and (self.mode != "lexical" or self._pruned):
            self.route = route(
                snapshot, plan.words, options.topics or ROUTED_TOPICS, self.mode != "lexical", self._pruned
            )
        added = dict(zip(self.route.related, snapshot.analyzer.stems(list(self.route.related)), strict=True))
        self.plan, self.added = _within(self.route.topics, snapshot, plan, added) if self._pruned else (plan, added)
        wanted = {term: (term,) for term in self.added.values()} | dict(self.plan.needed)
        fetched = fetch(snapshot, wanted, context) | dict(plan.made)
        self.inputs = Inputs(snapshot, context, fetched)
        self.related = [weigh_related(self.route.related[w], fetched[term], fetched) for w, term in self.added.items()]
        self._typed = self.plan.weighted(fetched)
        self.own = self._typed if self.mode == "lexical" else emphasise(snapshot, self._typed, plan.words)
        self._terms = self.own + self.related
        self._near = NONE  # the documents that vectors have brought in
        self._orders = [sorting.keys(self.inputs, field) for field in sort]

    @cached_property
    def _limits(self) -> list[Match]:
        return self.plan.root.limits(self.inputs)

    @cached_property
    def matched(self) -> Match:
        """The documents that match the query's own words."""
        return self._match(self._typed, ())

    @cached_property
    def found(self) -> Match:
        """With those that only related words bring in."""
        if not self.related:
            return self.matched
        wider = [Match(postings) for postings, _ in self.related] if self.plan.open_ended else []
        return self._match(self._terms, wider)

    def _match(self, terms: list[Weighted], wider: Sequence[Match]) -> Match:
        if not self._pruned:
            return self.plan.root.within(self.inputs, self._limits, wider)
        reached = union(self.inputs.snapshot, [postings for postings, _ in terms])
        if self.plan.strategy is Strategy.RANK:
            return Match(reached)
        docs, spots = self.plan.root.within(self.inputs, self._limits, wider)
        return Match(intersection(self.inputs.snapshot, [reached, docs]), spots)

    def count(self, limit: int, related: bool = False) -> int:
        """How many documents match, or with `related` can be found; or some number above `limit`."""
        if not self._pruned and (least := self.plan.at_least(self.inputs.fetched)) > limit:
            return least
        return len(union(self.inputs.snapshot, [self.found.docs, self._near]) if related else self.matched.docs)

    def are_related(self, candidates: list[Candidate]) -> list[bool]:
        """Which have none of the query's own words."""
        if not ((self.related or len(self._near)) and self.plan.open_ended and candidates):
            return [False] * len(candidates)
        if not self._typed:
            return [True] * len(candidates)
        docs = np.array([candidate.number for candidate in candidates])
        return [not score for score in bm25.by_term(self.inputs.snapshot, self._typed, docs).sum(axis=0).tolist()]

    def order(self, candidate: Candidate) -> tuple[Any, ...]:
        if self._orders:
            return *[int(order[candidate.number]) for order in self._orders], candidate.head.id
        return -candidate.score, candidate.head.id

    def leading(self, count: int, sentence: str) -> list[Candidate]:
        """The first so many, in order. `sentence` is the query as typed, if it has no syntax."""
        if not count:
            return []
        candidates = sorted(self.opened(*self._first(max(count, DEPTH[self.mode]))), key=self.order)
        if self.mode == "lexical":
            return candidates[:count]
        text = sentence if self.plan.strategy is Strategy.RANK and sentence else " ".join(self.plan.words)
        model = self.inputs.snapshot.model if self.mode == "neural" else None
        asked = Asked(self.plan.words, self._typed, self.own, model.embed([text])[0] if model else None)
        near = self._near_in_meaning(asked.vector)
        return rerank(self.inputs, self.mode, asked, candidates[: max(count, DEPTH[self.mode])], near)[:count]

    def _near_in_meaning(self, vector: np.ndarray | None) -> list[Candidate]:
        """Beside plain words, whatever the filters allow. Those that have none of the words show their near passage."""
        if vector is None or not self.plan.open_ended or self.plan.strategy is Strategy.MATCH_THEN_RANK or self._pruned:
            return []
        found = dense.nearest(self.inputs, vector, _NEAR, self._limits[0].docs if self._limits else None)
        order = found.docs.argsort()
        order = order.compress(found.cosines.take(order) >= _AKIN)
        if not len(order):
            return []
        self._near = docs = found.docs.take(order)
        near = open_candidates(self.inputs, docs, self.scores(docs), self._terms, (), found.parts.take(order))
        for candidate, depth in zip(near, found.depths.take(order).tolist(), strict=True):
            if depth and not candidate.score:
                candidate.word = int(depth * len(words(candidate.text)))
        return near

    def in_batches(self, count: int) -> Iterator[list[Candidate]]:
        """In no order, some that include the first so many, without holding all their texts at once."""
        if not count:
            return
        docs, scores = self._first(count)
        for at in range(0, len(docs), _AT_ONCE):
            yield self.opened(docs[at : at + _AT_ONCE], scores[at : at + _AT_ONCE])

    def _first(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        snapshot, strategy = self.inputs.snapshot, self.plan.strategy
        if self._orders:
            docs = sorting.first(self.inputs, self.matched.docs, self._orders, count)
            return docs, self.scores(docs)
        if strategy is Strategy.RANK or self._is_only_in_texts():
            return bm25.best(snapshot, self._terms, count)
        if strategy is Strategy.RANK_WITHIN_LIMITS:
            return bm25.best(snapshot, self._terms, count, self._limits[0].docs, scoring=True)
        return bm25.best(snapshot, self._terms, count, self.found.docs)

    def _is_only_in_texts(self) -> bool:
        """Whether plain words are sought in the text, and no title or field has one: then whatever scores matches."""
        return self.plan.any_word_matches and not self.related and not any(len(each.headed) for each, _ in self._terms)

    def scores(self, docs: np.ndarray) -> np.ndarray:
        return bm25.scores_of(self.inputs.snapshot, self._terms, docs)

    @property
    def spots(self) -> tuple[np.ndarray, ...]:
        if self.plan.any_word_matches:
            return ()
        matches = [self.found] if self.plan.strategy is Strategy.MATCH_THEN_RANK else self._limits
        return matches[0].spots if matches else ()

    def opened(self, docs: np.ndarray, scores: np.ndarray) -> list[Candidate]:
        return open_candidates(self.inputs, docs, scores, self._terms, self.spots)


def _within(topics: list[int], snapshot: Snapshot, plan: Plan, added: dict[str, str]) -> tuple[Plan, dict[str, str]]:
    """The paper's search: only words in the chosen topics count. Filters and negations still bind."""
    terms = [*plan.weights, *added.values()]
    outside = {
        term for term, topic in zip(terms, snapshot.lookup(terms).topics.tolist(), strict=True) if topic not in topics
    }
    return plan.without(outside), {word: term for word, term in added.items() if term not in outside}
