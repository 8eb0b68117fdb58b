"""The endpoints that read documents. Each notes in the trail what it shows, before it answers."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from cluspr_es.errors import UsageError
from cluspr_es.search.searcher import Searcher
from cluspr_es.server import searching
from cluspr_es.server.calls import QUERY, SOURCE, Call, Reply
from cluspr_es.server.catalog import Catalog, Served
from cluspr_es.server.cursors import Cursor, Cursors, keep_alive
from cluspr_es.server.protocol import (
    MAX_WINDOW,
    SHARDS,
    Json,
    Refusal,
    Strict,
    convert,
    decode,
    listed,
    seconds,
    took,
    unsupported,
)
from cluspr_es.server.running import Runner
from cluspr_es.server.searching import Get, Search
from cluspr_es.server.source import Wanted

MAX_SEARCHES = 100  # in one `_msearch`

_ON_ONE_INDEX = ("sort", "aggs", "aggregations", "knn", "retriever", "scroll")
_SEARCH = (*SOURCE, *QUERY, "from", "size", "sort", "track_total_hits", "track_scores", "timeout", "scroll")


class _Point(Strict):
    id: str
    keep_alive: str | None = None


class _Scroll(Strict):
    scroll_id: str
    scroll: str | None = None


class _Ids(Strict):
    scroll_id: str | list[str] = []  # noqa: RUF012
    id: str | list[str] = []  # noqa: RUF012


class _Header(Strict):
    index: str | list[str] = []  # noqa: RUF012
    ignore_unavailable: bool = False
    search_type: str = ""
    preference: str = ""


class _Asked(Strict):
    id: str | int = msgspec.field(name="_id")
    index: str = msgspec.field(default="", name="_index")
    source: Wanted | None = msgspec.field(default=None, name="_source")


class _Mget(Get):
    docs: list[_Asked] = []  # noqa: RUF012
    ids: list[str | int] = []  # noqa: RUF012


def _ids(answer: Json) -> list[str]:
    return [hit["_id"] for hit in answer["hits"]["hits"]]


def _total_as_number(answer: Json) -> Json:
    answer["hits"]["total"] = answer["hits"].get("total", {"value": -1})["value"]
    return answer


class Reads:
    """`mode` ranks the searches that do not choose."""

    def __init__(self, catalog: Catalog, runner: Runner, cursors: Cursors, mode: str) -> None:
        self._catalog, self._runner, self._cursors, self._mode = catalog, runner, cursors, mode

    async def _read[T](self, call: Call, served: Served, work: Callable[[Searcher], T], timeout: Any = None) -> T:
        return await self._runner.read(call.request, served.docs, work, seconds(timeout))

    async def _anywhere[T](self, call: Call, served: Served, work: Callable[[Searcher], T], timeout: Any = None) -> T:
        """For work that holds no cursor, so that a worker can do it."""
        return await self._runner.read(call.request, served.docs, work, seconds(timeout), served.address)

    async def search(self, call: Call) -> Json:
        lenient, as_number = call.flag("ignore_unavailable"), call.flag("rest_total_hits_as_int")
        flags = {"typed_keys": call.flag("typed_keys")} | ({"track_total_hits": True} if as_number else {})
        answer = await self._search(call, call.index, lenient, flags | call.options(_SEARCH))
        return _total_as_number(answer) if as_number else answer

    async def _search(self, call: Call, index: str, lenient: bool, body: Json) -> Json:
        started = time.perf_counter()
        timeout, span, pit = (body.pop(key, None) for key in ("timeout", "scroll", "pit"))
        request = convert({"_source": False} | body if "stored_fields" in body else body, Search, "a search")
        noted = {key: value for key, value in body.items() if key != "typed_keys"}

        async def ask(served: Served, request: Search, point: Cursor | None = None) -> Json:
            work = partial(searching.search, request=request, mode=self._mode, point=point.bookmarks if point else None)
            answer = await (self._read if point else self._anywhere)(call, served, work, timeout)
            served.note(call.caller, "export" if point else "search", noted, _ids(answer))
            return answer

        if pit is not None:
            if index or span:
                raise Refusal("[pit] cannot be given with an index or with [scroll].")
            point = convert(pit, _Point, "[pit]")
            cursor = await self._cursor(call, point.id, False, point.keep_alive)
            return {"pit_id": point.id} | await ask(cursor.served, request, cursor)
        indices = await self._catalog.several(call.caller, index, lenient)
        if len(indices) == 1 and span:
            return await self._begin_scroll(call, indices[0], request, noted, keep_alive(span), timeout)
        if len(indices) == 1:
            return await ask(indices[0], request)
        if alone := [key for key, value in (body | {"scroll": span}).items() if value and key in _ON_ONE_INDEX]:
            raise Refusal(f"[{alone[0]}] is supported on one index, and the request names {len(indices)}.")
        widened = replace(request, offset=0, size=request.offset + request.size)
        return searching.merge(started, request, [await ask(served, widened) for served in indices])

    async def _begin_scroll(
        self, call: Call, served: Served, request: Search, noted: Json, span: float, timeout: Any
    ) -> Json:
        listing, more = await self._read(call, served, partial(searching.begin_scroll, request=request), timeout)
        id = self._cursors.add(cursor := Cursor(call.caller, served, listing.bookmarks, listing, span))
        return await self._next(call, id, cursor, noted) | more

    async def _cursor(self, call: Call, id: str, is_scroll: bool, longer: str | None) -> Cursor:
        cursor = self._cursors.get(call.caller, id, is_scroll, longer)
        if await self._catalog.one(call.caller, cursor.served.name) is not cursor.served:
            raise Refusal("The index was made anew since this search began.", 404, "search_context_missing_exception")
        return cursor

    async def _next(self, call: Call, id: str, cursor: Cursor, noted: Json | None = None) -> Json:
        assert cursor.listing
        async with cursor.turn:
            work = partial(searching.scroll, listing=cursor.listing, start=cursor.position)
            answer, position = await self._read(call, cursor.served, work)
            cursor.served.note(call.caller, "export", noted, _ids(answer))
            cursor.position = position
        return {"_scroll_id": id} | answer

    async def scroll(self, call: Call) -> Json:
        as_number, in_path = call.flag("rest_total_hits_as_int"), {"scroll_id": call.id} if call.id else {}
        asked = convert(call.options(["scroll", "scroll_id"]) | in_path, _Scroll, "a scroll")
        answer = await self._next(call, asked.scroll_id, await self._cursor(call, asked.scroll_id, True, asked.scroll))
        return _total_as_number(answer) if as_number else answer

    async def open_point(self, call: Call) -> Json:
        options = call.options(["keep_alive"])
        span, served = keep_alive(options.pop("keep_alive", None)), await self._catalog.one(call.caller, call.index)
        convert(options, Strict, "a point in time")
        bookmarks = await self._read(call, served, lambda searcher: searcher.bookmark(searcher.matches("*")))
        return {"id": self._cursors.add(Cursor(call.caller, served, bookmarks, None, span)), "_shards": SHARDS}

    async def free(self, call: Call) -> Reply:
        asked = convert(call.options(["scroll_id"]), _Ids, "this request")
        ids = [id for some in (call.id or "", *listed(asked.scroll_id), *listed(asked.id)) for id in some.split(",")]
        freed = self._cursors.free(call.caller, ids)
        return Reply({"succeeded": True, "num_freed": freed}, 200 if freed or "_all" in ids else 404)

    async def msearch(self, call: Call) -> Json:
        started, as_number = time.perf_counter(), call.flag("rest_total_hits_as_int")
        flags = {"typed_keys": call.flag("typed_keys")} | ({"track_total_hits": True} if as_number else {})
        call.parameters(["max_concurrent_searches"])
        call.check_size()
        lines = [
            decode(line.strip() or b"{}", f"line {n}") for n, line in enumerate(call.body.rstrip().split(b"\n"), 1)
        ]
        if len(lines) % 2 or len(lines) > 2 * MAX_SEARCHES:
            raise Refusal(f"[_msearch] takes 1 to {MAX_SEARCHES} searches, each a line of header and a line of body.")
        answers = []
        for header, body in zip([convert(each, _Header, "a header") for each in lines[::2]], lines[1::2], strict=True):
            try:
                index = ",".join(listed(header.index)) or call.index
                answer = await self._search(call, index, header.ignore_unavailable, flags | body)
                answers.append((_total_as_number(answer) if as_number else answer) | {"status": 200})
            except (Refusal, UsageError) as error:
                answers.append((error if isinstance(error, Refusal) else Refusal.of(error)).body())
        return {"took": took(started), "responses": answers}

    async def count(self, call: Call) -> Json:
        lenient, body, total = call.flag("ignore_unavailable"), call.options([*QUERY, "timeout"]), 0
        timeout = body.pop("timeout", None)
        for served in await self._catalog.several(call.caller, call.index, lenient):
            total += await self._anywhere(call, served, partial(searching.count, body=body), timeout)
            served.note(call.caller, "count", body)
        return {"count": total, "_shards": SHARDS | {"skipped": 0}}

    async def _get(self, call: Call, index: str, asked: list[tuple[str, Wanted]]) -> list[Json]:
        served = await self._catalog.one(call.caller, index)
        found = await self._read(call, served, partial(searching.get, asked=asked))
        served.note(call.caller, "open", None, [each["_id"] for each in found if each["found"]])
        return found

    async def get(self, call: Call, only_source: bool = False) -> Reply:
        call.flag("refresh")
        wanted = convert(call.options(SOURCE), Get, "a request for a document").source
        [found] = await self._get(call, call.index, [(str(call.id), call.request.method != "HEAD" and wanted)])
        if only_source and not found["found"]:
            raise Refusal(f"Document not found [{call.index}]/[{call.id}]", 404, "resource_not_found_exception")
        return Reply(found.get("_source", {}) if only_source else found, 200 if found["found"] else 404)

    async def mget(self, call: Call) -> Json:
        call.flag("refresh")
        request = convert(call.options(SOURCE), _Mget, "[_mget]")
        asked = request.docs + [_Asked(id) for id in request.ids]
        if not 0 < len(asked) <= MAX_WINDOW or not all(each.index or call.index for each in asked):
            raise unsupported(f"[_mget] without an index, with no documents, or with more than {MAX_WINDOW:,},")
        by_index: dict[str, list[tuple[str, Wanted]]] = {}
        for each in asked:
            wanted = request.source if each.source is None else each.source
            by_index.setdefault(each.index or call.index, []).append((str(each.id), wanted))
        answers = {}
        for index, own in by_index.items():
            try:
                answers[index] = iter(await self._get(call, index, own))
            except Refusal as refusal:
                if refusal.status not in (403, 404):
                    raise
                answers[index] = iter([{"_index": index, "_id": id, "error": refusal.body()["error"]} for id, _ in own])
        return {"docs": [next(answers[each.index or call.index]) for each in asked]}
