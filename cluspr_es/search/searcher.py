"""One search, from the query tree to hits."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np

from cluspr_es.documents import Hit, Results, Routing
from cluspr_es.errors import UsageError
from cluspr_es.fields.values import flatten
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.pages.blas import one_core
from cluspr_es.query.tree import Query
from cluspr_es.search.lists.postings import Postings
from cluspr_es.search.lists.sets import union
from cluspr_es.search.match.checks import Match, combine
from cluspr_es.search.match.spelling import suggest
from cluspr_es.search.plan import Plan
from cluspr_es.search.present.snippets import Snippets, Wanted
from cluspr_es.search.rank import bm25
from cluspr_es.search.rank.candidates import Candidate, open_candidates, resolve, verified
from cluspr_es.search.semantic.rerank import DEPTH, Asked, rerank
from cluspr_es.search.semantic.router import ROUTED_TOPICS, Route, emphasise, route, weigh_related

MODES = ("lexical", "semantic", "neural")
ROUTINGS = ("exact", "abstracts")

_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class Options:
    limit: int | None = 10
    offset: int = 0
    mode: str = "semantic"
    all: bool = False
    routing: str = "exact"
    topics: int | None = None
    suggest: bool = True

    def __post_init__(self) -> None:
        if self.mode not in MODES or self.routing not in ROUTINGS:
            raise UsageError(f"The mode is one of {', '.join(MODES)}, and the routing one of {', '.join(ROUTINGS)}.")
        if (self.limit or 0) < 0 or self.offset < 0 or (self.topics is not None and self.topics < 1):
            raise UsageError("The limit and the offset cannot be negative, and a search needs at least one topic.")
        if self.all and self.routing == "abstracts":
            raise UsageError("--all cannot be combined with --routing abstracts, which loses matches.")


def matches(snapshot: Snapshot, query: Query) -> np.ndarray:
    """The number of every document that matches the query's own words."""
    plan = Plan(snapshot, query, strict=True)
    return resolve(snapshot, plan.match(plan.fetch(), []))[0]


def search(snapshot: Snapshot, query: Query, text: str, options: Options) -> Results:
    """`text` is the query as the user wrote it."""
    with nullcontext() if options.mode == "lexical" else one_core():
        return _Search(snapshot, Plan(snapshot, query, strict=options.all), options).run(text)


class _Search:
    def __init__(self, snapshot: Snapshot, plan: Plan, options: Options) -> None:
        self.snapshot = snapshot
        self.plan = plan
        self.options = options
        self.mode = "lexical" if options.all or not plan.words else options.mode
        self.route = Route([], {})
        self.pruned = options.routing == "abstracts" and bool(plan.words)
        if snapshot.topics and (self.mode != "lexical" or self.pruned):
            count = options.topics or ROUTED_TOPICS
            self.route = route(snapshot, plan.words, count, self.mode != "lexical", self.pruned)
        self.added = dict(zip(self.route.related, snapshot.analyzer.stems(list(self.route.related)), strict=True))
        if self.pruned:
            self._prune()
        self.fetched = plan.fetch(self.added.values())
        self.related: list[bm25.Weighted] = [
            weigh_related(self.route.related[word], self.fetched[term], self.fetched)
            for word, term in self.added.items()
        ]
        self.typed = plan.weighted(self.fetched)
        self.own = self.typed if self.mode == "lexical" else emphasise(snapshot, self.typed, plan.words)
        self.terms = self.own + self.related

    def _prune(self) -> None:
        """The paper's search: only words in the chosen topics count. Filters and negations still bind."""
        plan, terms = self.plan, [*self.plan.weights, *self.added.values()]
        topic_of = dict(zip(terms, self.snapshot.lookup(terms).topics.tolist(), strict=True))
        self.added = {word: term for word, term in self.added.items() if topic_of[term] in self.route.topics}
        for term in [term for term in plan.weights if topic_of[term] not in self.route.topics]:
            del plan.weights[term]
            if plan.plain:
                del plan.needed[term]

    def run(self, text: str) -> Results:
        snapshot, options = self.snapshot, self.options
        total = None
        if options.all:
            docs, parts = resolve(snapshot, self._match())
            hits, total = self._page_of_all(docs, parts), len(docs)
        else:
            end = options.offset + (options.limit or 0)
            candidates = self._best(max(end, DEPTH[self.mode])) if options.limit else []
            if self.mode != "lexical":
                sentence = text if self.plan.plain and text else " ".join(self.plan.words)
                asked = Asked(sentence, self.plan.words, self.typed, self.own)
                candidates = rerank(snapshot, self.mode, asked, candidates)
            hits = self._hits(candidates[options.offset : end], self._snippets())
        searched = sorted(set().union(*(postings.topics for postings in self.fetched.values())))
        routing = Routing(searched, len(snapshot.topics), self.route.topics)
        unknown = [w for w, term in self.plan.words.items() if term in self.fetched and not len(self.fetched[term])]
        suggestion = suggest(snapshot, text, unknown) if unknown and options.suggest else None
        words = [*self.plan.words, *self.plan.expansions]
        return Results(text, hits, routing, words, list(self.added), total, suggestion=suggestion)

    def _match(self, scope: np.ndarray | None = None) -> Match:
        match = self.plan.match(self.fetched, [postings for postings, _ in self.related], scope)
        if not self.pruned:
            return match
        reached = Match.exactly(union(self.snapshot, [postings for postings, _ in self.terms]))
        return combine(self.snapshot, [reached, match], [], 0, [])

    def _best(self, k: int) -> list[Candidate]:
        snapshot = self.snapshot
        parts: dict[int, int] = {}
        if self.plan.plain:
            docs, scores = bm25.best(snapshot, self.terms, k)
        elif self.plan.lenient and (found := self._matching_leaders(k)):
            docs, scores, parts = found
        else:
            scoring = self.plan.filtered
            match = self.plan.limits(self.fetched) if scoring else self._match()
            rank = partial(bm25.best, snapshot, self.terms, among=match.maybe, scoring=scoring)
            docs, scores, parts = verified(snapshot, match, rank, k) if match.check else (*rank(k), parts)
        return open_candidates(snapshot, docs, scores, self.terms, parts)[:k]

    def _matching_leaders(self, k: int) -> tuple[np.ndarray, np.ndarray, dict[int, int]] | None:
        """Rank first, and match only the leaders. None if too few of them match."""
        for wanted in (k, 8 * k):
            docs, scores = bm25.best(self.snapshot, self.terms, wanted)
            if len(docs) < wanted:
                break
            passed, parts = resolve(self.snapshot, self._match(np.sort(docs).astype(np.int32)))
            if len(passed) == len(docs):
                return docs, scores, parts
            good = np.isin(docs, passed) & (scores > scores.min())  # others may tie with the last
            if np.count_nonzero(good) >= k:
                return *bm25.leaders(self.snapshot, docs[good], scores[good], k), parts
        return None

    def _page_of_all(self, docs: np.ndarray, parts: dict[int, int]) -> list[Hit]:
        snapshot, limit, offset = self.snapshot, self.options.limit, self.options.offset
        if limit == 0:
            return []
        docs, scores = bm25.best(snapshot, self.terms, len(docs) if limit is None else offset + limit, docs)
        hits, snippets = list[Hit](), self._snippets()
        for at in range(0, len(docs), _AT_ONCE):
            some = slice(at, at + _AT_ONCE)
            hits += self._hits(open_candidates(snapshot, docs[some], scores[some], self.terms, parts), snippets)
        return sorted(hits, key=lambda hit: (-hit.score, hit.id))[offset:][:limit]

    def _snippets(self) -> Snippets:
        def wanted(postings: Postings, weight: float, related: bool) -> Wanted:
            return Wanted(postings.idf * weight, related)

        terms = {postings.term: wanted(postings, weight, True) for postings, weight in self.related}
        typed = self.added | self.plan.words
        for postings, weight in self.own:
            expansion = self.plan.expansions.get(postings.term)
            terms |= dict.fromkeys(
                [postings.term] if expansion is None else expansion.values(), wanted(postings, weight, False)
            )
        return Snippets(self.snapshot.analyzer, terms, typed)

    def _hits(self, candidates: list[Candidate], snippets: Snippets) -> list[Hit]:
        texts = [
            each.text or each.head.title or " · ".join(value for _, value in flatten(each.head.fields))
            for each in candidates
        ]
        bodies = [_body(text, each.head.title) for text, each in zip(texts, candidates, strict=True)]
        cut = snippets.cut(bodies)
        # The title is repeated only if nothing else matches.
        if bare := [at for at, (_, marked) in enumerate(cut) if not marked and bodies[at] is not texts[at]]:
            for at, snippet in zip(bare, snippets.cut([texts[at] for at in bare]), strict=True):
                cut[at] = snippet
        return [
            Hit(each.head.id, each.score, each.head.title, snippet, each.head.fields, highlights)
            for each, (snippet, highlights) in zip(candidates, cut, strict=True)
        ]


def _body(text: str, title: str) -> str:
    """A text without a first line that is its title."""
    body = text.lstrip("# ").removeprefix(title) if title else ""
    return body if body[:1] in ("\n", "\r") else text
