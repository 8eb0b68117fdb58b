"""What every request passes first: the Host header, the token and the limits. Failures leave here as responses."""

import asyncio
import base64
import hmac
import logging
import traceback
import zlib
from collections.abc import Collection
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from cluspr_es.errors import ClusprError, StoreError
from cluspr_es.server.protocol import Refusal, unsupported

MAX_REQUESTS = 64
MAX_BODY = 100 << 20
MAX_BODIES = 256 << 20  # of all requests in progress
BODY_SECONDS, _SLOWEST = 30, 50_000  # a body may take so long, and a second more for so many bytes

log = logging.getLogger(__name__)


class Guard:
    """Leaves the request's body in `scope["body"]`. The `public` paths hold no data and need no token."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str], public: Collection[str]) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {host.lower().strip("[]") for host in hosts}
        self._public = public
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(Request(scope, receive), send)
        except ClientDisconnect:
            pass
        except TimeoutError:
            late = Refusal("The request's body did not arrive in time.", 408, "timeout_exception")
            await late.response()(scope, receive, send)
        except Exception as error:
            await _refusal(error).response()(scope, receive, send)

    async def _admit(self, request: Request, send: Send) -> None:
        scope, headers = request.scope, request.headers
        self._check_host(headers.get("host", ""))
        if scope["path"] in self._public and scope["method"] in ("GET", "HEAD"):
            await self._app(scope, request.receive, send)
            return
        self._check_token(headers.get("authorization", ""))
        if self._requests >= MAX_REQUESTS:
            raise _busy(f"{MAX_REQUESTS} requests")
        body = bytearray()
        self._requests += 1
        try:
            async with asyncio.timeout(None) as clock:
                await self._read(request, body, clock)
            scope["body"] = body
            await self._app(scope, request.receive, send)
        finally:
            self._requests -= 1
            self._bytes -= len(body)

    def _check_host(self, header: str) -> None:
        name, _, port = header.rpartition(":")
        if (name if port.isdigit() else header).lower().strip("[]") not in self._hosts:
            reason = f"The Host header [{header}] is not a name of this service. Add a name with --allow-host."
            raise Refusal(reason, 403, "security_exception")

    def _check_token(self, header: str) -> None:
        scheme, _, credential = header.partition(" ")
        offered = [credential.strip().encode()] if scheme.lower() in ("bearer", "apikey") else []
        if scheme.lower() == "apikey":
            with suppress(ValueError):
                offered.append(base64.b64decode(credential).partition(b":")[2])  # clients encode id:key
        if not any(hmac.compare_digest(each, self._token) for each in offered):
            reason = "The token is missing or wrong. Send it as a bearer token or an API key."
            raise Refusal(reason, 401, "security_exception")

    async def _read(self, request: Request, body: bytearray, clock: asyncio.Timeout) -> None:
        _check_size(int(request.headers.get("content-length", 0)))
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise unsupported(f"The content encoding [{encoding}]")
        gzip = zlib.decompressobj(31) if encoding == "gzip" else None
        clock.reschedule(deadline := asyncio.get_running_loop().time() + BODY_SECONDS)
        async for chunk in request.stream():
            clock.reschedule(deadline := deadline + len(chunk) / _SLOWEST)
            try:
                piece = gzip.decompress(chunk, MAX_BODY + 1 - len(body)) if gzip else chunk
            except zlib.error:
                raise Refusal("The body is not valid gzip.") from None
            body += piece
            self._bytes += len(piece)
            _check_size(len(body))
            if gzip and gzip.unused_data:
                raise Refusal("The body goes on after the end of its gzip stream.")
            if len(body) > 1 << 20 and self._bytes > MAX_BODIES:
                raise _busy(f"{MAX_BODIES >> 20} MiB of requests")
        if gzip and not gzip.eof:
            raise Refusal("The body's gzip stream is cut short.")


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise Refusal(f"The request is larger than the limit of {MAX_BODY >> 20} MiB.", 413)


def _busy(limit: str) -> Refusal:
    return Refusal(f"The limit of {limit} at once is reached. Try again.", 429, "es_rejected_execution_exception")


def _refusal(error: Exception) -> Refusal:
    """An error's message may quote a query or a document, so only its kind and place are logged."""
    if isinstance(error, Refusal):
        return error
    kind = type(error).__name__
    if isinstance(error, ClusprError):
        refusal = Refusal.of(error)
        if isinstance(error, StoreError):
            log.error("A request failed with %s: the store is unreachable or refusing.", kind)
        elif refusal.status >= 500:
            log.error("A request failed with %s.", kind)
        return refusal
    log.error("A request failed with %s at:\n%s", kind, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(f"The service failed with {kind}. Its log says where.", 500, "exception")
