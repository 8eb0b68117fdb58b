"""The routes. Searching and writing happen on threads, so the event loop is always free to answer."""

from collections.abc import Awaitable, Callable, Sequence
from collections.abc import Collection as Names
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.convertors import PathConvertor, StringConvertor, register_url_convertor
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cluspr_es.collection import Collection
from cluspr_es.errors import ClusprError
from cluspr_es.server.calls import Call
from cluspr_es.server.catalog import Catalog
from cluspr_es.server.changes import Changes
from cluspr_es.server.cursors import Cursors
from cluspr_es.server.guard import HEALTH, Guard
from cluspr_es.server.indices import Indices
from cluspr_es.server.metrics import Metrics
from cluspr_es.server.page import files
from cluspr_es.server.page.endpoints import PageRequests
from cluspr_es.server.protocol import Json, Refusal, Strict, answer, convert, unsupported
from cluspr_es.server.reads import Reads
from cluspr_es.server.running import Runner
from cluspr_es.server.workers import Worker

Handler = Callable[[Call], Awaitable[Any]]
Table = list[tuple[str, str, Handler]]  # methods, path, handler

API_VERSION = "8.19.0"


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


class _Indices(StringConvertor):
    regex = r"_all|[^_/][^/]*"  # any other word that starts with _ is an endpoint


register_url_convertor("text", _AnyText())
register_url_convertor("indices", _Indices())


class Service:
    """`mode` ranks, and `timeout` limits, the searches that do not choose. `token` is the owner's."""

    def __init__(
        self, given: Sequence[Collection], token: str, mode: str, timeout: float, workers: Sequence[Worker] = ()
    ) -> None:
        self._runner, self._cursors = Runner(timeout, workers), Cursors()
        self._catalog = Catalog(given, token, self._runner)
        self._reads = Reads(self._catalog, self._runner, self._cursors, mode)
        self._metrics = Metrics(self._cursors.__len__)
        self.stop, self.close = self._runner.stop, self._catalog.close

    def app(self, hosts: Names[str]) -> Starlette:
        """`hosts` are the names that a Host header may have."""
        guard = Middleware(Guard, identify=self._catalog.identify, metrics=self._metrics, hosts=hosts)
        public = [
            Route(HEALTH, self._health),
            *(Route(path, partial(files.serve, name)) for path, name in files.FILES.items()),
        ]
        routes = [
            Route(path, partial(self._handle, path, handler), methods=how.split())
            for how, path, handler in self.table()
        ]
        handlers: dict[Any, Any] = {404: _unknown, 405: _unknown}
        app = Starlette(routes=public + routes, middleware=[guard], exception_handlers=handlers)
        app.router.redirect_slashes = False
        return app

    async def _handle(self, path: str, handler: Handler, request: Request) -> Response:
        request.scope["label"] = f"{request.method} {path.replace(':indices', '').replace(':text', '')}"
        self._cursors.sweep()
        return (call := Call(request)).response(await handler(call))

    def table(self) -> Table:
        """Every route that needs a token."""
        reads, changes, indices = self._reads, Changes(self._catalog), Indices(self._catalog, self._runner)
        page = PageRequests(self._catalog, self._runner)
        on_any: Table = [
            ("GET POST", "/_search", reads.search),
            ("GET POST", "/_count", reads.count),
            ("PUT POST", "/_bulk", changes.bulk),
            ("GET POST", "/_msearch", reads.msearch),
            ("GET POST", "/_mget", reads.mget),
            ("GET POST", "/_refresh", indices.refresh),
            ("GET", "/_mapping", partial(indices.describe, ["mappings"])),
            ("GET", "/_settings", partial(indices.describe, ["settings"])),
            ("GET", "/_alias", partial(indices.describe, ["aliases"])),
            ("GET", "/_alias/{id}", indices.alias),
        ]
        on_one: Table = [
            ("GET", "/_doc/{id:text}", reads.get),
            ("GET", "/_source/{id:text}", partial(reads.get, only_source=True)),
            ("PUT POST", "/_doc/{id:text}", partial(changes.single, None)),
            ("POST", "/_doc", partial(changes.single, None)),
            ("PUT POST", "/_create/{id:text}", partial(changes.single, "create")),
            ("POST", "/_update/{id:text}", partial(changes.single, "update")),
            ("DELETE", "/_doc/{id:text}", partial(changes.single, "delete")),
            ("POST", "/_delete_by_query", partial(changes.by_query, "delete")),
            ("POST", "/_update_by_query", partial(changes.by_query, "update")),
            ("POST", "/_pit", reads.open_point),
            ("PUT POST", "/_mapping", partial(indices.put, "mappings")),
            ("PUT", "/_settings", partial(indices.put, "settings")),
            *(
                ("POST", f"/_ui/{each.__name__}", each)
                for each in (page.search, page.topics, page.document, page.original, page.export)
            ),
            ("HEAD", "", indices.exists),
            ("GET", "", partial(indices.describe, ["aliases", "mappings", "settings"])),
            ("PUT", "", indices.create),
            ("DELETE", "", indices.delete),
        ]
        on_none: Table = [
            ("GET", "/", self._about),
            ("GET", "/metrics", self._figures),
            ("GET", "/_data_stream/{id}", indices.data_stream),
            ("GET", "/_cluster/health", indices.health),
            ("GET", "/_cluster/health/{index:indices}", indices.health),
            *(("GET POST", f"/_search/scroll{id}", reads.scroll) for id in ("", "/{id}")),
            *(("DELETE", path, reads.free) for path in ("/_search/scroll", "/_search/scroll/{id}", "/_pit")),
            ("POST", "/_ui/session", page.session),
        ]
        with_index = [(how, "/{index:indices}" + path, handler) for how, path, handler in on_any + on_one]
        return with_index[:1] + on_none + on_any + with_index[1:]  # a search is matched first

    async def _about(self, call: Call) -> Json:
        convert(call.options(), Strict, "this request")
        await self._runner.check_store(self._catalog.first.docs)
        return {
            "name": "cluspr",
            "cluster_name": call.caller.home,
            "version": {"number": API_VERSION, "build_flavor": "default"},
            "tagline": "An edge service for encrypted search, with part of Elasticsearch's API",
        }

    async def _figures(self, _: Call) -> Response:
        return self._metrics.response()

    async def _health(self, _: Request) -> Response:
        """Anyone may ask, so it gives no cause."""
        try:
            await self._runner.check_store(self._catalog.first.docs)
        except Refusal, ClusprError:
            return answer({"status": "unavailable"}, 503)
        return answer({"status": "ok"})


async def _unknown(request: Request, _: Exception) -> Response:
    return unsupported(f"[{request.method} {request.scope['path']}]").response()
