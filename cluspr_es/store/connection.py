"""Requests to a server: login, TLS, retries, and what each refusal means for the user."""

import ipaddress
import os
import ssl
import time
from base64 import b64encode
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from cluspr_es.errors import StoreError, UsageError
from cluspr_es.store.ahead import Ahead
from cluspr_es.store.base import ReadOnlyError, ServerOptions

if TYPE_CHECKING:
    from cluspr_es.store.transport import Transport


JSON, NDJSON = "application/json", "application/x-ndjson"
TIMEOUT = 60.0  # seconds of silence after which a write is given up
FIRST_PATIENCE = 1.5  # seconds of retries for a server that has not answered yet
_PASSING = ("no_shard_available", "unavailable_shards", "node_closed", "node_not_connected", "node_disconnected",
            "illegal_index_shard_state", "shard_not_found", "not_discovered", "connect_transport",
            "process_cluster_event_timeout")  # fmt: skip


class TransientError(StoreError):
    """Worth another try."""


def _tls(ca_cert: str | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_cert)
    except OSError as error:
        raise UsageError(f"Cannot read the CA certificate {ca_cert}: {error}") from None
    if ca_cert:  # the CA that Elasticsearch generates has no keyUsage, which Python 3.13 would demand
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _authorization(prefix: str) -> str | None:
    if key := os.environ.get(f"{prefix}API_KEY", "").strip():
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{prefix}API_KEY holds characters that no API key has.")
        return f"ApiKey {key}"
    user, password = os.environ.get(f"{prefix}USERNAME"), os.environ.get(f"{prefix}PASSWORD")
    if bool(user) != bool(password):
        raise UsageError(f"Set both {prefix}USERNAME and {prefix}PASSWORD, or neither.")
    return f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}" if user else None


class Connection:
    def __init__(self, location: str, options: ServerOptions) -> None:
        self.location = location
        self._options = options
        self._nodes = nodes = [urlsplit(url) for url in location.split(",")]
        self._headers = {"accept": JSON, "content-type": JSON}
        if authorization := _authorization(options.variables):
            if any(node.scheme == "http" and not _is_loopback(node.hostname or "") for node in nodes):
                raise UsageError(f"Credentials are not sent over plain HTTP to {location}. Use https://.")
            self._headers["authorization"] = authorization
        self._tls = _tls(options.ca_cert) if any(node.scheme == "https" for node in nodes) else None
        self._patience = FIRST_PATIENCE
        self._logged_in = False
        self._connect()

    def _connect(self) -> None:
        self._transport: Transport | None = None
        self._ahead = Ahead(self._nodes, self._tls, self._headers)
        self._process = os.getpid()

    def _follow_fork(self) -> None:
        if self._process != os.getpid():
            self._connect()

    def retrying[T](self, attempt: Callable[[], T]) -> T:
        """The one place that retries, whole requests and single items alike."""
        started = time.monotonic()

        def out_of_patience(_: object = None) -> bool:
            return time.monotonic() > started + self._patience

        try:
            try:
                return attempt()  # tenacity's set-up would cost a tenth of a small request
            except TransientError:
                if out_of_patience():
                    raise
            from tenacity import Retrying, retry_if_exception_type, wait_random_exponential

            wait, retry = wait_random_exponential(multiplier=0.2, max=2), retry_if_exception_type(TransientError)
            return Retrying(stop=out_of_patience, wait=wait, retry=retry, reraise=True)(attempt)
        except TransientError:
            self._patience = FIRST_PATIENCE  # so that cleaning up does not wait all over again
            raise

    def during[T](self, path: str, body: bytes, work: Callable[[], T]) -> tuple[T, bytes | None]:
        """Post a request, do the work while it travels, and then take the reply; None if there is no good one."""
        self._follow_fork()
        sent = self._ahead.send(path, body)
        try:
            result = work()
        except BaseException:
            if sent:
                sent.close()
            raise
        if reply := self._ahead.receive(sent) if sent else None:
            self._patience, self._logged_in = self._options.patience.retries, True
        return result, reply

    def request(self, method: str, path: str, body: bytes | None = None, allow: tuple[str, ...] = ()) -> bytes | None:
        return self.retrying(lambda: self.send(method, path, body, allow))

    def send(
        self, method: str, path: str, body: bytes | None = None, allow: tuple[str, ...] = (), content_type: str = JSON
    ) -> bytes | None:
        """One attempt. Returns None for an error whose text contains one of `allow`."""
        from cluspr_es.store.transport import TlsError, TransportError, connect

        self._follow_fork()
        self._transport = self._transport or connect(self.location, self._tls, bool(self._options.ca_cert))
        headers = self._headers | {"content-type": content_type}
        silence = self._options.patience.silence if path.startswith("/_mget") else TIMEOUT
        try:
            meta, reply = self._transport.perform_request(
                method, path, body=body, headers=headers, max_retries=0, retry_on_status=(), request_timeout=silence
            )
        except TransportError as error:
            cause = self._scrub(str(error.errors[0] if error.errors else error))
            if isinstance(error, TlsError) and "EOF" not in cause:
                raise StoreError(f"TLS with {self.location} failed. Give its CA with --ca-cert. ({cause})") from None
            raise TransientError(
                f"Cannot reach {self.location}. Check the address and that the server is running. ({cause})"
            ) from None
        if meta.status < 300:
            self._patience, self._logged_in = self._options.patience.retries, True
            return bytes(reply or b"")
        text = bytes(reply or b"").decode(errors="replace")
        if any(kind in text for kind in allow):
            return None
        raise self.refusal(meta.status, text)

    def refusal(self, status: int, text: str) -> StoreError:
        """What an error reply, or one item of a reply, means."""
        kind: type[StoreError] = StoreError
        if status == 401:
            # Elasticsearch also says so while its own index of users is unavailable, as in a restart.
            kind = TransientError if self._logged_in else StoreError
            prefix = self._options.variables
            advice = f"refused the login. Check {prefix}API_KEY, or {prefix}USERNAME and {prefix}PASSWORD"
        elif "cluster_block" in text and "SERVICE_UNAVAILABLE" not in text:
            kind = ReadOnlyError
            advice = "has made an index read-only. Free disk space there or lift the block, then run this again"
        elif status == 403 or "security_exception" in text:
            kind = ReadOnlyError
            advice = "does not permit this. Searching needs `read`; writing also `write`, `create_index` and `manage`"
        elif "shards open" in text:
            advice = "is at its shard limit. Raise cluster.max_shards_per_node, or delete indices that you do not need"
        elif "invalid_alias_name" in text:
            advice = "has another index under a name that this collection needs. Choose another --collection"
        elif "data streams only" in text:
            advice = (
                "has an index template that reserves this collection's names for data streams, as Elasticsearch does "
                "for logs-*-*, metrics-*-* and synthetics-*-*. Choose another --collection"
            )
        elif "awareness attributes" in text:
            advice = (
                "wants a copy of each shard in every zone. Create the collection with --replicas N, one less than "
                "the zones; for an existing one, give its central index that fixed number"
            )
        elif status == 413:
            advice = "refused a request as too large. Let it, and any proxy, accept bodies of 10 MB"
        elif "index_closed" in text:
            advice = "has closed an index of this collection. Open it again"
        elif "index_not_found" in text or "require_alias" in text:
            advice = "has lost an index of this collection. Was it dropped? Run `cluspr verify`"
        elif status == 429 or "rejected_execution" in text or "circuit_breaking" in text:
            kind, advice = TransientError, "is overloaded (too many requests). Run this again later"
        elif status in (502, 503, 504) or any(name in text for name in (*_PASSING, "SERVICE_UNAVAILABLE")):
            kind, advice = TransientError, "is unavailable, or a shard of it is. Run this again when it has recovered"
        else:
            advice = "refused the request. Check that the URL is that of an Elasticsearch or OpenSearch"
        return kind(f"{self.location} {advice}. ({status or 'item'}: {self._scrub(_reason(text))})")

    def _scrub(self, text: str) -> str:
        """A server's words, short, and without any credential that it echoes."""
        password = os.environ.get(f"{self._options.variables}PASSWORD")
        secrets = [self._headers.get("authorization", "").partition(" ")[2], password]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]

    def close(self) -> None:
        if self._transport:
            self._transport.close()
        self._ahead.close()


def _reason(text: str) -> str:
    try:
        reply = msgspec.json.decode(text)
        return str(reply.get("error", reply)["reason"])
    except ValueError, TypeError, KeyError, AttributeError:
        return "" if text.lstrip().startswith("<") else text
