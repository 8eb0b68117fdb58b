"""What every request passes first: the Host header, the token and the limits. Failures leave here as responses."""

import asyncio
import base64
import logging
import time
import traceback
import zlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cluspr_es.errors import ClusprError, StoreError
from cluspr_es.server.catalog import Caller
from cluspr_es.server.metrics import Metrics
from cluspr_es.server.page import files
from cluspr_es.server.protocol import HEADERS, Refusal, unsupported

HEALTH = "/health"
MAX_REQUESTS = 64
MAX_BODY = 100 << 20
MAX_BODIES = 256 << 20  # of all requests in progress
BODY_SECONDS, _SLOWEST = 30, 50_000  # a body may take so long, and a second more for so many bytes

Identify = Callable[[Sequence[str]], Awaitable[Caller | None]]

log = logging.getLogger(__name__)


class Guard:
    """Leaves the request's `caller` and `body` in its scope."""

    def __init__(self, app: ASGIApp, identify: Identify, metrics: Metrics, hosts: Collection[str]) -> None:
        self._app = app
        self._identify = identify
        self._metrics = metrics
        self._hosts = {host.lower().strip("[]") for host in hosts}
        self._public = {*files.FILES, HEALTH}
        self._requests = self._unknown = self._bytes = 0
        metrics.in_progress.set_function(lambda: self._requests)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, has_answered = time.perf_counter(), False

        async def counting(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                self._metrics.count(scope.get("label", "other"), message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._admit(Request(scope, receive), counting)
        except ClientDisconnect:
            pass
        except TimeoutError:
            late = Refusal("The request's body did not arrive in time.", 408, "timeout_exception")
            await late.response()(scope, receive, counting)
        except Exception as error:
            refusal = _refusal(error)
            if not has_answered:  # or else a download is left unfinished, which its client notices
                await refusal.response()(scope, receive, counting)

    async def _admit(self, request: Request, send: Send) -> None:
        scope, headers = request.scope, request.headers
        if scope["path"] != HEALTH:  # a probe names the machine by its address
            self._check_host(headers.get("host", ""))
        if scope["path"] in self._public and scope["method"] in ("GET", "HEAD"):
            await self._app(scope, request.receive, send)
            return
        if files.is_visit(request):
            await RedirectResponse(files.START, 303, HEADERS)(scope, request.receive, send)
            return
        scope["caller"] = await self._caller(headers.get("authorization", ""))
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

    async def _caller(self, header: str) -> Caller:
        scheme, _, credential = header.partition(" ")
        offered = [credential.strip()] if scheme.lower() in ("bearer", "apikey") else []
        if scheme.lower() in ("apikey", "basic"):
            with suppress(ValueError):
                offered.append(base64.b64decode(credential).partition(b":")[2].decode())  # after any id or name
        if self._unknown >= MAX_REQUESTS:
            raise _busy(f"{MAX_REQUESTS} tokens to check")
        self._unknown += 1
        try:
            if caller := await self._identify(offered):
                return caller
        except ClusprError as error:  # its message is not for someone unknown
            raise Refusal("The token cannot be checked now.", _refusal(error).status, "security_exception") from None
        finally:
            self._unknown -= 1
        reason = "The token is missing or wrong. Send it as a bearer token, an API key or a password."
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
