"""The search page's files, and the three requests that it makes."""

from importlib.resources import files
from typing import Any

from starlette.responses import Response

from cluspr_es.search.searcher import Searcher, SearchOptions
from cluspr_es.server.highlight import Count
from cluspr_es.server.protocol import HEADERS, Refusal, Strict, convert
from cluspr_es.server.searching import MAX_WINDOW

PAGE_SIZE = 10
FILES = {
    "/ui": ("index.html", "text/html"),
    "/ui/": ("index.html", "text/html"),
    "/ui/page.js": ("page.js", "text/javascript"),
    "/ui/page.css": ("page.css", "text/css"),
}

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


class _Search(Strict):
    query: str
    mode: str
    offset: Count = 0


class _Document(Strict):
    id: str


def file(path: str) -> Response:
    name, media_type = FILES[path]
    headers = HEADERS | {"content-security-policy": _POLICY, "referrer-policy": "no-referrer"}
    return Response((files("cluspr_es.server") / "ui" / name).read_bytes(), 200, headers, media_type)


def search(searcher: Searcher, body: dict[str, Any]) -> Any:
    request = convert(body, _Search, "a search")
    if request.offset + PAGE_SIZE > MAX_WINDOW:
        raise Refusal(f"Only the best {MAX_WINDOW:,} hits can be paged through.")
    results = searcher.search(request.query, SearchOptions(PAGE_SIZE + 1, request.offset, request.mode))
    more, results.hits = len(results.hits) > PAGE_SIZE, results.hits[:PAGE_SIZE]
    return {"results": results, "more": more, "size": PAGE_SIZE, **topics(searcher, {})}


def document(searcher: Searcher, body: dict[str, Any]) -> Any:
    return searcher.document(convert(body, _Document, "a request for a document").id)


def topics(searcher: Searcher, body: dict[str, Any]) -> Any:
    convert(body, Strict, "a request for the topics")
    return {"collection": searcher.name, "documents": searcher.size, "topics": [t.abstract for t in searcher.topics()]}
