"""Where the service may listen, and running it there."""

import asyncio
import ipaddress
import os
import re
import secrets
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from cluspr_es.errors import UsageError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MIN_REMOTE_TOKEN = 16
_GRACE = 1.5  # seconds in which searches may finish once the service is told to stop


@dataclass
class Listener:
    socket: socket.socket
    url: str
    token: str
    generated: bool  # whether the token is new, and so must be shown
    cert: Path | None
    key: Path | None

    @classmethod
    def bind(cls, host: str, port: int, cert: Path | None, key: Path | None) -> Listener:
        given = os.environ.get("CLUSPR_SERVE_TOKEN", "")
        token = given or secrets.token_urlsafe(32)
        _check(host, token, cert, key)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            bound = socket.create_server((host, port), family=family)
        except OSError as error:
            raise UsageError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits for its header's ACK
        url = f"http{'s' if cert else ''}://{f'[{host}]' if ':' in host else host}:{bound.getsockname()[1]}"
        return cls(bound, url, token, not given, cert, key)

    def server(self, app: ASGIApp, stopping: Callable[[], None]) -> uvicorn.Server:
        """There is no access log, since a URL can hold a query or an id. `stopping` ends the requests in progress."""
        config = uvicorn.Config(
            app,
            ssl_certfile=self.cert,
            ssl_keyfile=self.key,
            access_log=False,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
        )
        return _Server(config, stopping)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE, self._stopping)
        await super().shutdown(sockets)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check(host: str, token: str, cert: Path | None, key: Path | None) -> None:
    loopback = _is_loopback(host)
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("CLUSPR_SERVE_TOKEN must be printable ASCII without spaces.")
    if not cert and (key or not loopback):
        raise UsageError("Give --tls-cert. The service answers in plain text, so it needs TLS to listen past loopback.")
    if not loopback and len(token) < MIN_REMOTE_TOKEN:
        raise UsageError(f"Past loopback, CLUSPR_SERVE_TOKEN needs at least {MIN_REMOTE_TOKEN} characters.")
    if cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
        except OSError as error:
            problem = error.strerror or error
            raise UsageError(f"Cannot use {cert} and its key, which must be unencrypted PEM: {problem}.") from None
