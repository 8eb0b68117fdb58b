"""`_search`, `_count` and reading a `_doc`. Each runs on one commit, so hits, total and sources agree."""

import time
from typing import Any

from msgspec import field

from cluspr_es.documents import Document
from cluspr_es.query.tree import EVERYTHING, Purpose, Query
from cluspr_es.search.searcher import Page, Searcher, SearchOptions
from cluspr_es.server.dsl import Compiler
from cluspr_es.server.highlight import Count, Highlighter
from cluspr_es.server.protocol import SHARDS, Refusal, Strict, convert
from cluspr_es.server.source import Selection, needs_text, select, to_source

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


def _compile(searcher: Searcher, clause: dict[str, Any] | None, purpose: Purpose) -> Query:
    return EVERYTHING if clause is None else Compiler(searcher, purpose).compile(clause)


def search(searcher: Searcher, body: dict[str, Any], mode: str) -> dict[str, Any]:
    started, request = time.perf_counter(), convert(body, _Search, "a search")
    if request.offset + request.size > MAX_WINDOW:
        raise Refusal(f"[from] + [size] may be at most {MAX_WINDOW:,}. For every match, use `cluspr export --query`.")
    options = SearchOptions(
        request.size, request.offset, request.ext.cluspr.mode if request.ext else mode, routing="exact"
    )
    page = searcher.as_elasticsearch().page(_compile(searcher, request.query, Purpose.RANK), options)
    hits: dict[str, Any] = {
        "max_score": max((hit.score for hit in page.hits), default=None),
        "hits": _hits(searcher, page, request),
    }
    if request.track_total_hits is not False:
        limit = searcher.size if request.track_total_hits is True else request.track_total_hits
        total = page.total(limit)
        hits = {"total": {"value": min(total, limit), "relation": "gte" if total > limit else "eq"}, **hits}
    return {"took": int((time.perf_counter() - started) * 1000), "timed_out": False, "_shards": _SHARDS, "hits": hits}


def _hits(searcher: Searcher, page: Page, request: _Search) -> list[dict[str, Any]]:
    highlighter = None if request.highlight is None else Highlighter(searcher, page, request.highlight)
    texts = page.texts if needs_text(request.source) else [""] * len(page.hits)
    hits = []
    for at, (hit, text) in enumerate(zip(page.hits, texts, strict=True)):
        entry = {"_index": searcher.name, "_id": hit.id, "_score": hit.score}
        entry |= select(to_source(Document(hit.id, text, hit.title, hit.fields)), request.source)
        hits.append(entry | highlighter.entry(at) if highlighter else entry)
    return hits


def count(searcher: Searcher, body: dict[str, Any]) -> dict[str, Any]:
    query = _compile(searcher, convert(body, _Count, "a count").query, Purpose.LIST)
    return {"count": searcher.as_elasticsearch().count(query), "_shards": _SHARDS}


def get(searcher: Searcher, id: str, options: dict[str, Any]) -> dict[str, Any]:
    wanted = convert(options, _Get, "a request for a document").source
    [document] = searcher.documents([id], text=needs_text(wanted))
    found = {"_version": 1, **select(to_source(document), wanted)} if document else {}
    return {"_index": searcher.name, "_id": id, "found": bool(document), **found}
