"""The routes. Searching and writing happen on threads, so the event loop is always free to answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from collections.abc import Collection as Names
from functools import partial
from typing import Any, Literal

from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cluspr_es.collection import Collection
from cluspr_es.search.searcher import Searcher
from cluspr_es.server import page, searching, writing
from cluspr_es.server.guard import Guard
from cluspr_es.server.protocol import (
    SHARDS,
    Refusal,
    Strict,
    answer,
    convert,
    decode,
    require_index,
    seconds,
    unsupported,
)
from cluspr_es.server.running import Runner

Handler = Callable[[Request], Awaitable[Response]]

API_VERSION = "8.19.0"
MAX_QUERY_BODY = 1 << 20

_SOURCE = ("_source", "_source_includes", "_source_excludes")
_QUERY = {"q": "query", "df": "default_field", "default_operator": "default_operator"}
_SEARCH = (*_SOURCE, *_QUERY, "from", "size", "track_total_hits", "typed_keys", "timeout")
_FLAGS = {"true": True, "false": False}


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())


class _Write(Strict):
    refresh: Literal["", "true", "false", "wait_for"] = ""  # all are met: a write is searchable when it is answered
    op_type: Literal["index", "create"] = "index"


def _parameters(request: Request, known: Names[str] = ()) -> dict[str, Any]:
    given = dict(request.query_params) if request.scope["query_string"] else {}
    if unknown := given.keys() - known:
        raise unsupported(f"The parameter [{min(unknown)}] of this request")
    return given


def _options(request: Request, known: Names[str] = ()) -> dict[str, Any]:
    """The body of a request that reads, with the URL's parameters put where the body would have them."""
    given, data = _parameters(request, known), request.scope["body"]
    if len(data) > MAX_QUERY_BODY:
        raise Refusal(f"The body of a search is larger than the limit of {MAX_QUERY_BODY >> 20} MiB.", 413)
    given.pop("typed_keys", None)  # it renames aggregations, of which there are none
    if syntax := {option: given.pop(name) for name, option in _QUERY.items() if name in given}:
        given["query"] = {"query_string": syntax}
    if (total := given.get("track_total_hits")) is not None:
        given["track_total_hits"] = int(total) if total.isdecimal() and len(total) < 19 else _FLAGS.get(total, total)
    if (source := given.get("_source")) is not None:
        given["_source"] = _FLAGS.get(source, source.split(","))
    lists = {
        key: given.pop(f"_source_{key}").split(",") for key in ("includes", "excludes") if f"_source_{key}" in given
    }
    if lists and (source := given.get("_source", True)):
        given["_source"] = ({} if source is True else {"includes": source}) | lists
    body = decode(data, "the body") if data else {}
    if twice := given.keys() & body.keys():
        raise Refusal(f"[{min(twice)}] is given both in the URL and in the body.")
    return body | given


class Service:
    """`mode` ranks, and `timeout` limits, the searches that do not choose."""

    def __init__(self, docs: Collection, mode: str, timeout: float) -> None:
        self._docs = docs
        self._mode = mode
        self._timeout = timeout
        self._writer = writing.Writer(docs)
        self._runner = Runner(docs)
        self.stop = self._runner.stop

    def _reads(self, work: Callable[[Searcher, dict[str, Any]], Any], known: Names[str] = ()) -> Handler:
        async def handle(request: Request) -> Response:
            require_index(request.path_params.get("index"), self._docs.name)
            options = _options(request, known)
            timeout = seconds(options.pop("timeout", None)) or self._timeout
            return await self._runner.read(request, lambda searcher: answer(work(searcher, options)), timeout)

        return handle

    def _says(self, value: Any) -> Handler:
        """So long as the store answers."""

        async def handle(request: Request) -> Response:
            require_index(request.path_params.get("index"), self._docs.name)
            convert(_options(request), Strict, "this request")
            await self._runner.check_store()
            return answer(value)

        return handle

    async def get(self, request: Request) -> Response:
        require_index(request.path_params["index"], self._docs.name)
        options = _options(request, _SOURCE) | ({"_source": False} if request.method == "HEAD" else {})
        work = partial(searching.get, id=request.path_params["id"], options=options)
        found = await self._runner.read(request, work, self._timeout)
        return answer(found, 200 if found["found"] else 404)

    async def write(self, kind: str | None, request: Request) -> Response:
        options = convert(_parameters(request, ["refresh"] if kind else ["refresh", "op_type"]), _Write, "the URL")
        where = request.path_params["index"], request.path_params.get("id")
        action = await asyncio.to_thread(
            writing.prepare, self._docs.name, kind or options.op_type, *where, request.scope["body"]
        )
        await self._writer.write([action])
        if action.refusal:
            return action.refusal.response()
        return answer(action.outcome(), action.status)

    async def bulk(self, request: Request) -> Response:
        started, index = time.perf_counter(), request.path_params.get("index")
        convert(_parameters(request, ["refresh"]), _Write, "the URL")
        actions = await asyncio.to_thread(writing.parse_bulk, self._docs.name, index, request.scope["body"])
        await self._writer.write(actions)
        items = [{action.kind: action.outcome() | {"status": action.status}} for action in actions]
        took = int((time.perf_counter() - started) * 1000)
        return answer({"took": took, "errors": any(action.refusal for action in actions), "items": items})

    def app(self, token: str, hosts: Names[str]) -> Starlette:
        """`hosts` are the names that a Host header may have."""
        guard = Middleware(Guard, token=token, hosts=hosts, public=page.FILES)
        handlers: dict[Any, Any] = {404: _unknown, 405: _unknown}
        app = Starlette(routes=self._routes(), middleware=[guard], exception_handlers=handlers)
        app.router.redirect_slashes = False
        return app

    def _routes(self) -> list[Route]:
        about = {
            "name": "cluspr",
            "cluster_name": self._docs.name,
            "version": {"number": API_VERSION, "build_flavor": "default"},
            "tagline": "An edge service for encrypted search, with part of Elasticsearch's API",
        }
        on_any_index = [
            ("GET POST", "/_search", self._reads(partial(searching.search, mode=self._mode), _SEARCH)),
            ("GET POST", "/_count", self._reads(searching.count, (*_QUERY, "timeout"))),
            ("PUT POST", "/_bulk", self.bulk),
            ("GET POST", "/_refresh", self._says({"_shards": SHARDS})),
        ]
        table: list[tuple[str, str, Handler]] = [
            *(
                (methods, index + path, handler)
                for methods, path, handler in on_any_index
                for index in ("/{index}", "")
            ),
            ("GET", "/{index}/_doc/{id:text}", self.get),
            ("PUT POST", "/{index}/_doc/{id:text}", partial(self.write, None)),
            ("POST", "/{index}/_doc", partial(self.write, None)),
            ("PUT POST", "/{index}/_create/{id:text}", partial(self.write, "create")),
            ("DELETE", "/{index}/_doc/{id:text}", partial(self.write, "delete")),
            ("GET", "/", self._says(about)),
            *(("GET", path, partial(_file, path)) for path in page.FILES),
            *(
                ("POST", f"/_ui/{work.__name__}", self._reads(work))
                for work in (page.search, page.document, page.topics)
            ),
            ("HEAD", "/{index}", self._says({})),
        ]
        return [Route(path, handler, methods=methods.split()) for methods, path, handler in table]


async def _file(path: str, _: Request) -> Response:
    return page.file(path)


async def _unknown(request: Request, _: Exception) -> Response:
    return unsupported(f"[{request.method} {request.scope['path']}]").response()
