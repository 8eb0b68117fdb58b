"""Elastic's client, set up to carry bytes. It is imported only when needed, since that takes longer than a search."""

import logging
import ssl
from typing import Any

from elastic_transport import NodeConfig, Serializer, TlsError, Transport, TransportError, Urllib3HttpNode
from elasticsearch import Elasticsearch
from urllib3 import HTTPSConnectionPool

from cluspr_es.errors import UsageError
from cluspr_es.store import smile

__all__ = ["TlsError", "Transport", "TransportError", "connect"]

_TYPES = ("application/json", "application/x-ndjson", smile.CONTENT_TYPE, "text/*")
_CONNECTIONS = 32

logging.getLogger("elastic_transport").addHandler(logging.NullHandler())


class _Bytes(Serializer):
    """Leaves bodies alone: msgspec reads them several times faster than the client's own JSON."""

    mimetype = _TYPES[0]

    def loads(self, data: bytes) -> bytes:
        return data

    def dumps(self, data: bytes) -> bytes:
        return data


class _OwnTrust(Urllib3HttpNode):
    """The client would add certifi's public CAs to the one that was given."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        if isinstance(self.pool, HTTPSConnectionPool):
            self.pool.ca_certs = None


def connect(location: str, tls: ssl.SSLContext | None, own_trust: bool) -> Transport:
    """The transport, unlike the client's methods, sends plain JSON, which OpenSearch accepts too."""
    raw = dict.fromkeys(_TYPES, _Bytes())
    options: dict[str, Any] = {"serializers": raw, "connections_per_node": _CONNECTIONS, "meta_header": False}
    if tls:
        options |= {"ssl_context": tls} | ({"node_class": _OwnTrust} if own_trust else {})
    try:
        return Elasticsearch(location.split(","), **options).transport
    except ValueError as error:
        raise UsageError(f"Cannot use the store {location}: {error}") from None
