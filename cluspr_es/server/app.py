"""The routes. The event loop only moves bytes; parsing and searching happen on threads."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from collections.abc import Collection as Names
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, TypeVar

from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cluspr_es.collection import Collection
from cluspr_es.server import page, searching, writing
from cluspr_es.server.guard import Guard
from cluspr_es.server.protocol import SHARDS, Refusal, Strict, answer, convert, decode, require_index, unsupported

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]

API_VERSION = "8.19.0"
MAX_QUERY_BODY = 1 << 20
THREADS = 8

_SOURCE = ("_source", "_source_includes", "_source_excludes")
_QUERY = {"q": "query", "df": "default_field", "default_operator": "default_operator"}
_SEARCH = (*_SOURCE, *_QUERY, "from", "size", "track_total_hits", "typed_keys")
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


class _Service:
    def __init__(self, docs: Collection, mode: str) -> None:
        self._docs = docs
        self._mode = mode
        self._writer = writing.Writer(docs)
        self._threads = ThreadPoolExecutor(THREADS, "cluspr-serve")

    def _run(self, work: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _reads(self, work: Callable[[Collection, dict[str, Any]], Any], known: Names[str] = ()) -> Handler:
        async def handle(request: Request) -> Response:
            require_index(request.path_params.get("index"), self._docs.name)
            return await self._run(lambda: answer(work(self._docs, _options(request, known))))

        return handle

    def _says(self, value: Any) -> Handler:
        return self._reads(lambda _, options: convert(options, Strict, "this request") and value)

    async def get(self, request: Request) -> Response:
        require_index(request.path_params["index"], self._docs.name)
        found = await self._run(searching.get, self._docs, request.path_params["id"], _options(request, _SOURCE))
        return answer(found, 200 if found["found"] else 404)

    async def write(self, kind: str | None, request: Request) -> Response:
        options = convert(_parameters(request, ["refresh"] if kind else ["refresh", "op_type"]), _Write, "the URL")
        where = request.path_params["index"], request.path_params.get("id")
        action = await self._run(
            writing.prepare, self._docs.name, kind or options.op_type, *where, request.scope["body"]
        )
        await self._writer.write([action])
        if action.refusal:
            return action.refusal.response()
        return answer(action.outcome(), action.status)

    async def bulk(self, request: Request) -> Response:
        started, index = time.perf_counter(), request.path_params.get("index")
        convert(_parameters(request, ["refresh"]), _Write, "the URL")
        actions = await self._run(writing.parse_bulk, self._docs.name, index, request.scope["body"])
        await self._writer.write(actions)
        items = [{action.kind: action.outcome() | {"status": action.status}} for action in actions]
        took = int((time.perf_counter() - started) * 1000)
        return answer({"took": took, "errors": any(action.refusal for action in actions), "items": items})

    def routes(self) -> list[Route]:
        about = {
            "name": "cluspr",
            "cluster_name": self._docs.name,
            "version": {"number": API_VERSION, "build_flavor": "default"},
            "tagline": "An edge service for encrypted search, with part of Elasticsearch's API",
        }
        on_any_index = [
            ("GET POST", "/_search", self._reads(partial(searching.search, mode=self._mode), _SEARCH)),
            ("GET POST", "/_count", self._reads(searching.count, _QUERY)),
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


def create_app(docs: Collection, token: str, hosts: Names[str], mode: str = "lexical") -> Starlette:
    """`hosts` are the names that a Host header may have, and `mode` ranks the searches that do not choose."""
    guard = Middleware(Guard, token=token, hosts=hosts, public=page.FILES)
    handlers: dict[Any, Any] = {404: _unknown, 405: _unknown}
    app = Starlette(routes=_Service(docs, mode).routes(), middleware=[guard], exception_handlers=handlers)
    app.router.redirect_slashes = False
    return app
