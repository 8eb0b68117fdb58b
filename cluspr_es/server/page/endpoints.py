"""The page's requests. Each notes in the trail what it shows, before it does."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, chain
from typing import Literal

import msgspec
from starlette.responses import Response, StreamingResponse

from cluspr_es.documents import Document
from cluspr_es.query.tree import Query
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.calls import Call
from cluspr_es.server.catalog import Catalog, Served
from cluspr_es.server.page import document, results
from cluspr_es.server.page.asking import Search, options_of, query_of
from cluspr_es.server.protocol import HEADERS, Json, Strict, convert
from cluspr_es.server.running import Runner

_NOTED = 200  # exported documents to an entry of the trail
_CHUNK = 1 << 18
_DOWNLOAD = HEADERS | {"content-disposition": "attachment", "content-security-policy": "sandbox; default-src 'none'"}


class _Original(Strict):
    id: str


class _Export(Strict):
    search: Search
    format: Literal["csv", "jsonl"]


class PageRequests:
    def __init__(self, catalog: Catalog, runner: Runner) -> None:
        self._catalog, self._runner = catalog, runner

    async def _begin[T](self, call: Call, shape: type[T]) -> tuple[Served, T]:
        return await self._catalog.one(call.caller, call.index), convert(call.options(), shape, "the request")

    async def _read[T](self, call: Call, served: Served, work: Callable[[Searcher], T]) -> T:
        return await self._runner.read(call.request, served.docs, work, None, served.address)

    async def session(self, call: Call) -> Json:
        """The caller's own collection comes first."""
        caller = call.caller
        readable = sorted(await self._catalog.several(caller, "_all"), key=lambda served: served.name != caller.home)
        collections = [
            {"name": each.name, "role": self._catalog.role(caller, each.name, each.made)} for each in readable
        ]
        return {"user": caller.name, "timeout": self._runner.timeout, "collections": collections}

    async def search(self, call: Call) -> Json:
        served, asked = await self._begin(call, Search)
        answer = await self._read(call, served, partial(results.search, asked=asked))
        served.note(call.caller, "search", asked, [hit["id"] for hit in answer["hits"]])
        return answer

    async def topics(self, call: Call) -> Json:
        served, _ = await self._begin(call, Strict)
        return await self._read(call, served, results.topic_map)

    async def document(self, call: Call) -> Json:
        served, asked = await self._begin(call, document.Opening)
        answer = await self._read(call, served, partial(document.document, asked=asked))
        served.note(call.caller, "open", None, [asked.id])
        return answer

    async def original(self, call: Call) -> Response:
        served, asked = await self._begin(call, _Original)
        original = await asyncio.to_thread(served.docs.original, asked.id)
        served.note(call.caller, "download", None, [asked.id])
        return await _download(original.pieces)

    async def export(self, call: Call) -> Response:
        """Every document that has the search's own words."""
        served, asked = await self._begin(call, _Export)
        search = asked.search
        query = await self._read(call, served, partial(_tree, search=search))

        def noted() -> Iterator[Document]:
            for some in batched(served.docs.export(query), _NOTED, strict=False):
                served.note(call.caller, "export", search, [each.id for each in some])
                yield from some

        return await _download(_in_chunks(_lines(served, query, asked.format, noted())))


def _tree(searcher: Searcher, search: Search) -> Query:
    return searcher.tree(query_of(searcher, search), options_of(searcher, search))


def _lines(served: Served, query: Query, format: str, documents: Iterator[Document]) -> Iterator[bytes]:
    from cluspr_es.exporting.table import as_csv, columns
    from cluspr_es.sources import to_record

    if format == "csv":
        yield from as_csv(columns(served.docs.export(query)), documents)
    else:
        yield from (msgspec.json.encode(to_record(each)) + b"\n" for each in documents)


def _in_chunks(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Each costs a switch of threads."""
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


async def _download(chunks: Iterator[bytes]) -> Response:
    """A failure before the first chunk is an error with its reason. A later one can only break the connection."""
    first = await asyncio.to_thread(next, chunks, b"")
    return StreamingResponse(chain([first], chunks), 200, _DOWNLOAD, "application/octet-stream")
