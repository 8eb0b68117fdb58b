"""`_search`, `_count` and reading a `_doc`. Each runs on one snapshot, so hits, total and sources agree."""

import time
from typing import Any

from msgspec import field

from cluspr_es.collection import Collection
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.query.tree import Query, Words
from cluspr_es.search import searcher
from cluspr_es.search.plan import Plan
from cluspr_es.search.rank.candidates import count_past
from cluspr_es.server.dsl import EVERYTHING, Compiler
from cluspr_es.server.highlight import Count, Highlighter
from cluspr_es.server.protocol import SHARDS, Refusal, Strict, convert
from cluspr_es.server.source import Selection, select, to_source

MAX_WINDOW = 10_000

_SHARDS = SHARDS | {"skipped": 0}


class _Ranking(Strict):
    mode: str


class _Extension(Strict):
    cluspr: _Ranking


class _Get(Strict):
    source: bool | str | list[str] | Selection = field(default=True, name="_source")


class _Count(Strict):
    query: dict[str, Any] | None = None


class _Search(_Get):
    query: dict[str, Any] | None = None
    offset: Count = field(default=0, name="from")
    size: Count = 10
    track_total_hits: bool | Count = MAX_WINDOW
    highlight: dict[str, Any] | None = None
    ext: _Extension | None = None


def _compile(snapshot: Snapshot, clause: dict[str, Any] | None) -> Query:
    return EVERYTHING if clause is None else Compiler(snapshot).compile(clause)


def search(docs: Collection, body: dict[str, Any], mode: str) -> dict[str, Any]:
    started, request = time.perf_counter(), convert(body, _Search, "a search")
    if request.offset + request.size > MAX_WINDOW:
        raise Refusal(f"[from] + [size] may be at most {MAX_WINDOW:,}. For every match, use `cluspr export --query`.")
    mode = request.ext.cluspr.mode if request.ext else mode
    options = searcher.Options(request.size, request.offset, mode, suggest=False)
    hits = docs.read(lambda snapshot: _hits(snapshot, docs.name, request, options))
    return {"took": int((time.perf_counter() - started) * 1000), "timed_out": False, "_shards": _SHARDS, "hits": hits}


def _hits(snapshot: Snapshot, index: str, request: _Search, options: searcher.Options) -> dict[str, Any]:
    query = _compile(snapshot, request.query)
    results = searcher.search(snapshot, query, query.text if isinstance(query, Words) else "", options)
    marks = None if request.highlight is None else Highlighter(snapshot, request.highlight, query, results.added)
    hits = [{"_index": index, "_id": hit.id, "_score": hit.score} for hit in results.hits]
    if hits and (marks or request.source is not False):
        for hit, document in zip(hits, snapshot.read(snapshot.find([hit.id for hit in results.hits])), strict=True):
            source = to_source(document)
            hit |= select(source, request.source) | (marks.entry(source) if marks else {})
    page = {"max_score": max((hit.score for hit in results.hits), default=None), "hits": hits}
    if request.track_total_hits is False:
        return page
    return {"total": _total(snapshot, query, request, len(hits), results.added), **page}


def _total(snapshot: Snapshot, query: Query, request: _Search, hits: int, added: list[str]) -> dict[str, Any]:
    limit = snapshot.documents if request.track_total_hits is True else request.track_total_hits
    total = request.offset + hits if hits else 0
    last_page = hits < request.size and (hits or not request.offset)
    if not last_page and total <= limit:
        total = _count_past(snapshot, query, limit, added)
    return {"value": min(total, limit), "relation": "gte" if total > limit else "eq"}


def _count_past(snapshot: Snapshot, query: Query, limit: int, added: list[str]) -> int:
    plan, related = Plan(snapshot, query), snapshot.analyzer.stems(added)
    fetched = plan.fetch(related)
    if (least := plan.at_least(fetched)) > limit:
        return least
    return count_past(snapshot, plan.match(fetched, [fetched[term] for term in related]), limit)


def count(docs: Collection, body: dict[str, Any]) -> dict[str, Any]:
    clause = convert(body, _Count, "a count").query
    found = docs.read(lambda snapshot: _count_past(snapshot, _compile(snapshot, clause), snapshot.documents, []))
    return {"count": found, "_shards": _SHARDS}


def get(docs: Collection, id: str, options: dict[str, Any]) -> dict[str, Any]:
    wanted, [document] = convert(options, _Get, "a request for a document").source, docs.get_many([id])
    found = {"_version": 1, **select(to_source(document), wanted)} if document else {}
    return {"_index": docs.name, "_id": id, "found": bool(document), **found}
