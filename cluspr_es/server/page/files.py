"""The page's own files, which hold no data and need no token."""

from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

from cluspr_es.server.protocol import HEADERS

START = "/ui"

_FOLDER = files("cluspr_es.server") / "ui"
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

FILES = {START: "index.html", f"{START}/": "index.html"} | {
    f"{START}/{file.name}": file.name for file in _FOLDER.iterdir() if file.name.endswith((".js", ".css"))
}


async def serve(name: str, _: Request) -> Response:
    headers = HEADERS | {"content-security-policy": _POLICY, "referrer-policy": "no-referrer"}
    return Response((_FOLDER / name).read_bytes(), 200, headers, _TYPES[name.rpartition(".")[2]])


def is_visit(request: Request) -> bool:
    """Whether a browser has been sent to the service's bare address. A client would bring a token, and ask for JSON."""
    headers = request.headers
    return request.scope["path"] == "/" and "text/html" in headers.get("accept", "") and "authorization" not in headers
