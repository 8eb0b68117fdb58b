"""The search page's files, and the three requests that it makes."""

from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from starlette.responses import Response

from cluspr_es.search.searcher import Searcher, SearchOptions
from cluspr_es.server.protocol import HEADERS, MAX_WINDOW, Count, Refusal, Strict, convert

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


class Shown(NamedTuple):
    """With what the trail notes of it."""

    value: Any
    action: str = ""
    ids: Sequence[str] = ()


Work = Callable[[Searcher, dict[str, Any]], Shown]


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


def search(searcher: Searcher, body: dict[str, Any]) -> Shown:
    request = convert(body, _Search, "a search")
    if request.offset + PAGE_SIZE > MAX_WINDOW:
        raise Refusal(f"Only the best {MAX_WINDOW:,} hits can be paged through.")
    results = searcher.search(request.query, SearchOptions(PAGE_SIZE + 1, request.offset, request.mode))
    more, results.hits = len(results.hits) > PAGE_SIZE, results.hits[:PAGE_SIZE]
    value = {"results": results, "more": more, "size": PAGE_SIZE, **topics(searcher, {}).value}
    return Shown(value, "search", [hit.id for hit in results.hits])


def document(searcher: Searcher, body: dict[str, Any]) -> Shown:
    id = convert(body, _Document, "a request for a document").id
    return Shown(searcher.document(id), "open", [id])


def topics(searcher: Searcher, body: dict[str, Any]) -> Shown:
    convert(body, Strict, "a request for the topics")
    abstracts = [topic.abstract for topic in searcher.topics()]
    return Shown({"collection": searcher.name, "documents": searcher.size, "topics": abstracts})


REQUESTS = (search, document, topics)
