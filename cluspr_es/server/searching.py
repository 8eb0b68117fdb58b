"""`_search`, `_count` and reading documents. Each runs on one commit, so hits, total and sources agree."""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import replace

from cluspr_es.documents import Document
from cluspr_es.query.tree import EVERYTHING, Purpose
from cluspr_es.search.searcher import Bookmarks, Matches, Page, Searcher, SearchOptions
from cluspr_es.server.aggregations.tree import aggregate
from cluspr_es.server.dsl import Compiler
from cluspr_es.server.highlight import Highlighter
from cluspr_es.server.ordering import ByDocument, Ordering
from cluspr_es.server.protocol import MAX_WINDOW, SHARDS, Count, Json, Refusal, Strict, convert, listed, took
from cluspr_es.server.ranking import Fusion, Ranking, Sought, from_retriever
from cluspr_es.server.schema import Schema
from cluspr_es.server.source import Wanted, needs_text, select, to_source

_SHARDS = SHARDS | {"skipped": 0}
_AT_ONCE = 256  # bookmarks
_BY_SCORE: list[str | Json] = ["_score"]


class _Mode(Strict):
    mode: str


class _Extension(Strict):
    cluspr: _Mode


class _Rank(Strict):
    rrf: Fusion


class Get(Strict):
    source: Wanted = field(default=True, name="_source")


class _Count(Strict):
    query: Json | None = None


class Search(Get):
    query: Json | None = None
    knn: Json | list[Json] = []  # noqa: RUF012
    retriever: Json | None = None
    rank: _Rank | None = None
    post_filter: Json | None = None
    min_score: float | None = None
    offset: Count = field(default=0, name="from")
    size: Count = 10
    sort: str | Json | list[str | Json] = []  # noqa: RUF012
    search_after: list[str | int | float | bool | None] | None = None
    track_scores: bool = False
    track_total_hits: bool | int = MAX_WINDOW
    aggs: Json | None = None
    aggregations: Json | None = None
    typed_keys: bool = False
    highlight: Json | None = None
    stored_fields: list[Literal["*"]] | None = None  # there are none, but asking leaves out the source
    ext: _Extension | None = None

    def __post_init__(self) -> None:
        if self.offset + self.size > MAX_WINDOW:
            raise Refusal(f"[from] + [size] may be at most {MAX_WINDOW:,}. For more, use [scroll] or [search_after].")
        if self.search_after is not None and (self.offset or not self.sort):
            raise Refusal("[search_after] needs a [sort], and a [from] of 0.")
        if self.retriever is not None and (self.query or self.knn or self.rank or self.sort):
            raise Refusal("[retriever] cannot be given with [query], [knn], [rank] or [sort].")

    def sought(self) -> Sought:
        if self.retriever is not None:
            return from_retriever(self.retriever)
        clauses = [*([] if self.query is None else [self.query]), *({"knn": each} for each in listed(self.knn))]
        return Sought(clauses, self.rank.rrf if self.rank and clauses else None)


class Listing(NamedTuple):
    """Every hit of a scroll, in order."""

    request: Search
    bookmarks: Bookmarks
    scores: np.ndarray


class _Run:
    """One search. Within a point in time, only its documents count, and their places in it break ties."""

    def __init__(self, searcher: Searcher, request: Search, mode: str, lists: bool, point: Bookmarks | None) -> None:
        self.searcher, self.request = searcher.as_elasticsearch(), request
        self.schema = Schema(self.searcher)
        self.sort = listed(request.sort) + ["_shard_doc"] * bool(point and request.sort and not _has_tiebreak(request))
        self.mode = "lexical" if lists or self.sort else request.ext.cluspr.mode if request.ext else mode
        purpose = Purpose.LIST if lists or self.sort else Purpose.RANK
        self.ranking = Ranking(self.schema, request.sought(), self.mode, purpose, request.offset + request.size)
        self._places: np.ndarray | None = None
        if point is not None:
            numbers = self.searcher.find_again(point, slice(None))
            self._places = np.full(numbers.max(initial=0) + 2, -1)  # the last is for every later number
            self._places[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)

    def positions(self, docs: np.ndarray) -> np.ndarray:
        return docs if self._places is None else self._places.take(docs, mode="clip")

    @property
    def is_plain(self) -> bool:
        has_more = self.sort or self.request.post_filter is not None or self.request.min_score is not None
        return self.ranking.is_plain and not has_more and self._places is None

    def ordering(self, scores: ByDocument) -> Ordering:
        return Ordering(self.schema, self.sort or _BY_SCORE, scores, self.positions)

    def ordered(self, matches: Matches, count: int | None) -> _Ordered:
        request, counted = self.request, matches.docs
        names = self.ordering(self.positions).names
        if request.track_scores or request.min_score is not None or "_score" in names:
            docs, scores = self.ranking.scored(matches)
        else:
            docs, scores = counted, np.zeros(len(counted))

        def scores_of(some: np.ndarray) -> np.ndarray:
            return scores.take(docs.searchsorted(some))

        if request.min_score is not None:
            counted = docs.compress(scores >= request.min_score)
        found = counted = counted.compress(self.positions(counted) >= 0)
        if request.post_filter is not None:
            passing = self.searcher.matches(Compiler(self.schema, Purpose.LIST).filter(request.post_filter))
            found = np.intersect1d(counted, passing, assume_unique=True)
        eligible = found if len(found) == len(docs) == len(matches.docs) else np.intersect1d(found, docs, True)
        first = self.ordering(scores_of).first(eligible, len(found) if count is None else count, request.search_after)
        return _Ordered(first, scores_of(first), len(found), counted)

    def hits(self, page: Page) -> Json:
        request, searcher = self.request, self.searcher
        texts = page.texts if needs_text(request.source) else [""] * len(page.hits)
        hits = []
        for hit, text in zip(page.hits, texts, strict=True):
            source = to_source(Document(hit.id, text, hit.title, hit.fields))
            entry = {"_index": searcher.name, "_id": hit.id, "_score": hit.score}
            hits.append(entry | select(source, request.source, list(self.schema.vectors)))
        if request.highlight is not None:
            for entry, marked in zip(hits, Highlighter(self.schema, page, request.highlight).entries(), strict=True):
                entry |= {"highlight": marked} if marked else {}
        scores = {number: hit.score for number, hit in zip(page.docs.tolist(), page.hits, strict=True)}
        if self.sort:
            ordering = self.ordering(lambda docs: np.array([scores[number] for number in docs.tolist()]))
            is_scored = request.track_scores or "_score" in ordering.names
            for entry, values in zip(hits, ordering.values(page.docs), strict=True):
                entry |= {"sort": values} if is_scored else {"sort": values, "_score": None}
            scores = scores if request.track_scores else {}
        return {"max_score": max(scores.values(), default=None), "hits": hits}

    def aggregations(self, docs: Matches | np.ndarray) -> Json:
        if not (asked := self.request.aggs or self.request.aggregations):
            return {}
        counted = docs.docs if isinstance(docs, Matches) else docs
        return {"aggregations": aggregate(self.schema, asked, counted, self.request.typed_keys)}


class _Ordered(NamedTuple):
    docs: np.ndarray
    scores: np.ndarray
    total: int
    counted: np.ndarray  # by the aggregations, which come before `post_filter`


def _has_tiebreak(request: Search) -> bool:
    return any("_shard_doc" in ([each] if isinstance(each, str) else each) for each in listed(request.sort))


def _limit(request: Search) -> int | None:
    """Up to which matches are counted, if they are."""
    limit = request.track_total_hits
    return 2**62 if limit is True else None if limit is False or limit < 0 else limit


def _total(count: int, limit: int | None) -> Json:
    return (
        {} if limit is None else {"total": {"value": min(count, limit), "relation": "gte" if count > limit else "eq"}}
    )


def _answer(started: float, hits: Json) -> Json:
    return {"took": took(started), "timed_out": False, "_shards": _SHARDS, "hits": hits}


def search(searcher: Searcher, request: Search, mode: str, point: Bookmarks | None = None) -> Json:
    started, run, limit = time.perf_counter(), _Run(searcher, request, mode, False, point), _limit(request)
    if run.is_plain:
        options = SearchOptions(request.size, request.offset, run.mode, routing="exact")
        page = run.searcher.page(run.ranking.query, options)
        total, more = 0 if limit is None else page.total(limit), run.aggregations(page.matches)
    else:
        found = run.ordered(matches := run.ranking.matches(), request.offset + request.size)
        page = matches.page(found.docs[request.offset :], found.scores[request.offset :])
        total, more = found.total, run.aggregations(found.counted)
    return _answer(started, _total(total, limit) | run.hits(page)) | more


def merge(started: float, request: Search, answers: list[Json]) -> Json:
    """Of several indices, each of which gave its first `from` + `size` hits."""
    hits = sorted((hit for each in answers for hit in each["hits"]["hits"]), key=lambda hit: -hit["_score"])
    totals = [each["hits"]["total"] for each in answers if "total" in each["hits"]]
    total = _total(sum(each["value"] + (each["relation"] == "gte") for each in totals), _limit(request))
    shown = hits[request.offset : request.offset + request.size]
    return _answer(started, total | {"max_score": hits[0]["_score"] if hits else None, "hits": shown})


def begin_scroll(searcher: Searcher, request: Search) -> tuple[Listing, Json]:
    """Also the aggregations, which only the first answer has."""
    if request.offset or not request.size or request.search_after is not None:
        raise Refusal("A scroll takes a [size] above 0, and no [from] or [search_after].")
    run = _Run(searcher, request, "lexical", True, None)
    found = run.ordered(run.ranking.matches(), None)
    listing = Listing(request, searcher.bookmark(found.docs), found.scores.astype(np.float32))
    return listing, run.aggregations(found.counted)


def scroll(searcher: Searcher, listing: Listing, start: int) -> tuple[Json, int]:
    """The next hits as they are now, and where to go on. Those that were deleted meanwhile leave no gap."""
    started, request, total = time.perf_counter(), listing.request, len(listing.bookmarks)
    docs, scores = np.empty(0, np.int32), np.empty(0)
    while len(docs) < request.size and start < total:
        searcher.check()
        numbers = searcher.find_again(listing.bookmarks, slice(start, start + max(request.size, _AT_ONCE)))
        live = np.flatnonzero(numbers >= 0)[: request.size - len(docs)]
        docs, scores = np.append(docs, numbers[live]), np.append(scores, listing.scores[start + live])
        start += int(live[-1]) + 1 if len(docs) == request.size else len(numbers)
    shown = request if request.highlight else replace(request, query=None, knn=[], retriever=None)
    run = _Run(searcher, shown, "lexical", True, None)
    return _answer(started, _total(total, total) | run.hits(run.ranking.matches().page(docs, scores))), start


def count(searcher: Searcher, body: Json) -> int:
    clause, searcher = convert(body, _Count, "a count").query, searcher.as_elasticsearch()
    return searcher.count(EVERYTHING if clause is None else Compiler(Schema(searcher), Purpose.LIST).compile(clause))


def get(searcher: Searcher, asked: Sequence[tuple[str, Wanted]]) -> list[Json]:
    """Each id with what is wanted of its source."""
    documents = searcher.documents([id for id, _ in asked], text=any(needs_text(wanted) for _, wanted in asked))
    vectors, answers = [each.name for each in searcher.settings.vector_fields], list[Any]()
    for (id, wanted), document in zip(asked, documents, strict=True):
        found = {"_version": 1, **select(to_source(document), wanted, vectors)} if document else {}
        answers.append({"_index": searcher.name, "_id": id, "found": bool(document), **found})
    return answers
