"""A request that is sent now and answered later, so that the edge can work meanwhile.

The client library only has calls that wait, and a second thread would cost more than the wait that it saves. This is
only a short cut: whatever goes wrong here, the caller repeats the request in the ordinary way, which explains failures.
"""

import ssl
from collections.abc import Mapping, Sequence
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import SplitResult

_SILENCE = 2.0  # seconds


class Sent(NamedTuple):
    connection: HTTPConnection
    node: SplitResult


class Ahead:
    def __init__(self, nodes: Sequence[SplitResult], tls: ssl.SSLContext | None, headers: Mapping[str, str]) -> None:
        self._nodes = nodes
        self._tls = tls
        self._headers = headers
        self._idle: list[Sent] = []
        self._failures = 0  # each moves on to the next node

    def send(self, path: str, body: bytes) -> Sent | None:
        try:
            sent = self._idle.pop()
        except IndexError:
            sent = self._connect(self._nodes[self._failures % len(self._nodes)])
        try:
            sent.connection.request("POST", sent.node.path + path, body, self._headers)
        except (OSError, HTTPException):
            self._give_up(sent)
            return None
        return sent

    def _connect(self, node: SplitResult) -> Sent:
        if node.scheme == "https":
            return Sent(HTTPSConnection(node.netloc, timeout=_SILENCE, context=self._tls), node)
        return Sent(HTTPConnection(node.netloc, timeout=_SILENCE), node)

    def receive(self, sent: Sent) -> bytes | None:
        try:
            response = sent.connection.getresponse()
            reply = response.read() if response.status == 200 else None
        except (OSError, HTTPException):
            reply = None
        (self._give_up if reply is None else self._idle.append)(sent)
        return reply

    def _give_up(self, sent: Sent) -> None:
        sent.connection.close()
        self._failures += 1

    def close(self) -> None:
        while self._idle:
            self._idle.pop().connection.close()
