"""Requests to a server: login, TLS, retries, and what each refusal means for the user."""

import ipaddress
import logging
import os
import ssl
from base64 import b64encode
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from elastic_transport import Serializer, TlsError, TransportError
from elasticsearch import Elasticsearch
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from cluspr_es.errors import StoreError, UsageError
from cluspr_es.store.overlap import CONNECTIONS, Node

T = TypeVar("T")

TIMEOUT = 60.0
PATIENCE = 90.0  # seconds of retries once the server has answered: enough for it to restart
FIRST_PATIENCE = 1.5  # for a server that has not answered yet
_PASSING = ("no_shard_available", "unavailable_shards", "node_closed", "node_not_connected", "node_disconnected",
            "illegal_index_shard_state", "shard_not_found", "not_discovered", "connect_transport",
            "process_cluster_event_timeout")  # fmt: skip

logging.getLogger("elastic_transport").addHandler(logging.NullHandler())


class TransientError(StoreError):
    """Worth another try."""


class _Bytes(Serializer):
    """Leaves bodies alone: msgspec reads them several times faster than the client's own JSON."""

    mimetype = "application/json"

    def loads(self, data: bytes) -> bytes:
        return data

    def dumps(self, data: bytes) -> bytes:
        return data


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _authorization() -> str | None:
    if key := os.environ.get("CLUSPR_API_KEY", "").strip():
        if not (key.isascii() and key.isprintable()):
            raise UsageError("CLUSPR_API_KEY holds characters that no API key has.")
        return f"ApiKey {key}"
    user, password = os.environ.get("CLUSPR_USERNAME"), os.environ.get("CLUSPR_PASSWORD")
    if bool(user) != bool(password):
        raise UsageError("Set both CLUSPR_USERNAME and CLUSPR_PASSWORD, or neither.")
    return f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}" if user else None


class Connection:
    def __init__(self, location: str, ca_cert: str | None) -> None:
        self.location = location
        nodes = [urlsplit(url) for url in location.split(",")]
        self._headers = {"accept": "application/json", "content-type": "application/json"}
        if authorization := _authorization():
            if any(node.scheme == "http" and not _is_loopback(node.hostname or "") for node in nodes):
                raise UsageError(f"Credentials are not sent over plain HTTP to {location}. Use https://.")
            self._headers["authorization"] = authorization
        options: dict[str, Any] = {"connections_per_node": CONNECTIONS}
        if any(node.scheme == "https" for node in nodes):
            try:
                options["ssl_context"] = ssl.create_default_context(cafile=ca_cert)
            except OSError as error:
                raise UsageError(f"Cannot read the CA certificate {ca_cert}: {error}") from None
        raw = dict.fromkeys(("application/json", "application/x-ndjson", "text/*"), _Bytes())
        try:
            client = Elasticsearch(location.split(","), serializers=raw, node_class=Node, meta_header=False, **options)
        except ValueError as error:
            raise UsageError(f"Cannot use the store {location}: {error}") from None
        # The transport, unlike the client's methods, sends plain JSON, which OpenSearch accepts too.
        self._transport = client.transport
        self._patience = FIRST_PATIENCE

    def retrying(self, attempt: Callable[[], T]) -> T:
        """The one place that retries, whole requests and single items alike."""
        try:
            return attempt()  # tenacity's set-up would cost a tenth of a small request
        except TransientError:
            wait = wait_random_exponential(multiplier=0.2, max=3)
            retry = retry_if_exception_type(TransientError)
        try:
            return Retrying(stop=self._out_of_patience, wait=wait, retry=retry, reraise=True)(attempt)
        except TransientError:
            self._patience = FIRST_PATIENCE  # so that cleaning up does not wait all over again
            raise

    def _out_of_patience(self, state: RetryCallState) -> bool:
        return (state.seconds_since_start or 0) > self._patience

    def request(self, method: str, path: str, body: bytes | None = None, allow: tuple[str, ...] = ()) -> bytes | None:
        return self.retrying(lambda: self.send(method, path, body, allow))

    def send(self, method: str, path: str, body: bytes | None = None, allow: tuple[str, ...] = ()) -> bytes | None:
        """One attempt. Returns None for an error whose text contains one of `allow`."""
        headers = self._headers | {"content-type": "application/x-ndjson"} if "_bulk" in path else self._headers
        try:
            meta, reply = self._transport.perform_request(
                method, path, body=body, headers=headers, max_retries=0, retry_on_status=(), request_timeout=TIMEOUT
            )
        except TransportError as error:
            cause = self._scrub(str(error.errors[0] if error.errors else error))
            if isinstance(error, TlsError) and "EOF" not in cause:
                raise StoreError(f"TLS with {self.location} failed. Give its CA with --ca-cert. ({cause})") from None
            raise TransientError(
                f"Cannot reach {self.location}. Check the address and that the server is running. ({cause})"
            ) from None
        if meta.status < 300:
            self._patience = PATIENCE
            return bytes(reply or b"")
        text = bytes(reply or b"").decode(errors="replace")
        if any(kind in text for kind in allow):
            return None
        raise self.refusal(meta.status, text)

    def refusal(self, status: int, text: str) -> StoreError:
        """What an error reply, or one item of a reply, means."""
        kind: type[StoreError] = StoreError
        if status == 401:
            advice = "refused the login. Check CLUSPR_API_KEY, or CLUSPR_USERNAME and CLUSPR_PASSWORD"
        elif "cluster_block" in text and "SERVICE_UNAVAILABLE" not in text:
            advice = "has made an index read-only. Free disk space there or lift the block, then run this again"
        elif status == 403 or "security_exception" in text:
            advice = "does not permit this. Searching needs `read`; writing also `write`, `create_index` and `manage`"
        elif "shards open" in text:
            advice = "is at its shard limit. Raise cluster.max_shards_per_node, or delete indices that you do not need"
        elif "invalid_alias_name" in text:
            advice = "has another index under a name that this collection needs. Choose another --collection"
        elif status == 413:
            advice = "refused a request as too large. Let it, and any proxy, accept bodies of 10 MB"
        elif "index_closed" in text:
            advice = "has closed an index of this collection. Open it again"
        elif "index_not_found" in text or "require_alias" in text:
            advice = "has lost an index of this collection. Was it dropped? Run `cluspr verify`"
        elif status == 429 or "rejected_execution" in text or "circuit_breaking" in text:
            kind, advice = TransientError, "is overloaded (too many requests). Run this again later"
        elif status in (502, 503, 504) or any(name in text for name in (*_PASSING, "SERVICE_UNAVAILABLE")):
            kind, advice = TransientError, "is unavailable. Run this again when it has recovered"
        else:
            advice = "refused the request. Check that the URL is that of an Elasticsearch or OpenSearch"
        return kind(f"{self.location} {advice}. ({status or 'item'}: {self._scrub(_reason(text))})")

    def _scrub(self, text: str) -> str:
        """A server's words, short, and without any credential that it echoes."""
        secrets = [self._headers.get("authorization", "").partition(" ")[2], os.environ.get("CLUSPR_PASSWORD")]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]

    def close(self) -> None:
        self._transport.close()


def _reason(text: str) -> str:
    try:
        reply = msgspec.json.decode(text)
        return str(reply.get("error", reply)["reason"])
    except (ValueError, TypeError, KeyError, AttributeError):
        return "" if text.lstrip().startswith("<") else text
