"""One search under way: its plan routed, its lists fetched once, and its best documents found."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.context import ReadContext
from cluspr_es.search.lists.fetching import fetch
from cluspr_es.search.lists.sets import union
from cluspr_es.search.match.checks import Inputs, Match, combine
from cluspr_es.search.match.confirming import all_matches, count_past
from cluspr_es.search.options import SearchOptions
from cluspr_es.search.plan import Plan, Strategy
from cluspr_es.search.rank import bm25
from cluspr_es.search.rank.candidates import Candidate, open_candidates, verified
from cluspr_es.search.semantic.rerank import DEPTH, Asked, rerank
from cluspr_es.search.semantic.router import ROUTED_TOPICS, Route, emphasise, route, weigh_related

Leaders = tuple[np.ndarray, np.ndarray, dict[int, int]]  # documents, scores, and the parts where checks succeeded

_AT_ONCE = 2000


class Retrieval:
    def __init__(self, snapshot: Snapshot, context: ReadContext, plan: Plan, options: SearchOptions) -> None:
        self.options = options
        self.mode = "lexical" if options.all or not plan.words else options.mode
        routing = options.routing or ("exact" if options.all else snapshot.settings.policy.routing)
        self._pruned = routing == "abstracts" and bool(plan.words)
        self.route = Route([], {})
        if snapshot.topics and (self.mode != "lexical" or self._pruned):
            self.route = route(
                snapshot, plan.words, options.topics or ROUTED_TOPICS, self.mode != "lexical", self._pruned
            )
        added = dict(zip(self.route.related, snapshot.analyzer.stems(list(self.route.related)), strict=True))
        self.plan, self.added = _within(self.route.topics, snapshot, plan, added) if self._pruned else (plan, added)
        fetched = fetch(snapshot, {term: (term,) for term in self.added.values()} | dict(self.plan.needed), context)
        self.inputs = Inputs(snapshot, context, fetched)
        self.related = [weigh_related(self.route.related[w], fetched[term], fetched) for w, term in self.added.items()]
        self._typed = self.plan.weighted(fetched)
        self.own = self._typed if self.mode == "lexical" else emphasise(snapshot, self._typed, plan.words)
        self._terms = self.own + self.related

    def page(self, sentence: str) -> list[Candidate]:
        """The hits asked for. `sentence` is the query as typed, if it has no syntax."""
        options = self.options
        end = options.offset + (options.limit or 0)
        candidates = self._best(max(end, DEPTH[self.mode])) if options.limit else []
        if self.mode != "lexical":
            is_plain = self.plan.strategy is Strategy.RANK and sentence
            asked = Asked(sentence if is_plain else " ".join(self.plan.words), self.plan.words, self._typed, self.own)
            candidates = rerank(self.inputs, self.mode, asked, candidates)
        return candidates[options.offset : end]

    def everything(self) -> tuple[int, Iterator[list[Candidate]]]:
        """How many documents match; and in batches, in no order, some that include the page asked for."""
        docs, parts = all_matches(self.inputs, self._match())
        limit, offset, total = self.options.limit, self.options.offset, len(docs)
        if limit == 0:
            return total, iter(())
        docs, scores = bm25.best(self.inputs.snapshot, self._terms, total if limit is None else offset + limit, docs)
        slices = (slice(at, at + _AT_ONCE) for at in range(0, len(docs), _AT_ONCE))
        return total, (open_candidates(self.inputs, docs[some], scores[some], self._terms, parts) for some in slices)

    def count(self, limit: int) -> int:
        """How many documents this search can find, or some number above `limit`."""
        if not self._pruned and (least := self.plan.at_least(self.inputs.fetched)) > limit:
            return least
        return count_past(self.inputs, self._match(), limit)

    def _match(self, scope: np.ndarray | None = None) -> Match:
        snapshot = self.inputs.snapshot
        if not self._pruned:
            return self.plan.match(self.inputs._replace(scope=scope), [postings for postings, _ in self.related])
        reached = Match.exactly(union(snapshot, [postings for postings, _ in self._terms]))
        if self.plan.strategy is Strategy.RANK:
            return reached
        match = self.plan.match(self.inputs._replace(scope=scope), [postings for postings, _ in self.related])
        return combine(snapshot, [reached, match], [], 0, [])

    def _best(self, k: int) -> list[Candidate]:
        match self.plan.strategy:
            case Strategy.RANK:
                leaders: Leaders = (*bm25.best(self.inputs.snapshot, self._terms, k), {})
            case Strategy.RANK_WITHIN_LIMITS:
                leaders = self._best_of(self.plan.limits(self.inputs), k, scoring=True)
            case Strategy.RANK_THEN_MATCH:
                leaders = self._matching_leaders(k) or self._best_of(self._match(), k)
            case Strategy.MATCH_THEN_RANK:
                leaders = self._best_of(self._match(), k)
        docs, scores, parts = leaders
        return open_candidates(self.inputs, docs, scores, self._terms, parts)[:k]

    def _best_of(self, match: Match, k: int, scoring: bool = False) -> Leaders:
        rank = partial(bm25.best, self.inputs.snapshot, self._terms, among=match.maybe, scoring=scoring)
        return verified(self.inputs, match, rank, k) if match.check else (*rank(k), {})

    def _matching_leaders(self, k: int) -> Leaders | None:
        """None if too few of the leaders match."""
        snapshot = self.inputs.snapshot
        for wanted in (k, 8 * k):
            docs, scores = bm25.best(snapshot, self._terms, wanted)
            if len(docs) < wanted:
                break
            passed, parts = all_matches(self.inputs, self._match(np.sort(docs).astype(np.int32)))
            if len(passed) == len(docs):
                return docs, scores, parts
            matching = set(passed.tolist())
            good = np.array([doc in matching for doc in docs.tolist()]) & (
                scores > scores.min()
            )  # others may tie with the last
            if np.count_nonzero(good) >= k:
                return *bm25.leaders(snapshot, docs[good], scores[good], k), parts
        return None


def _within(topics: list[int], snapshot: Snapshot, plan: Plan, added: dict[str, str]) -> tuple[Plan, dict[str, str]]:
    """The paper's search: only words in the chosen topics count. Filters and negations still bind."""
    terms = [*plan.weights, *added.values()]
    outside = {
        term for term, topic in zip(terms, snapshot.lookup(terms).topics.tolist(), strict=True) if topic not in topics
    }
    return plan.without(outside), {word: term for word, term in added.items() if term not in outside}
