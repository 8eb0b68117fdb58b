"""A request that is sent now and answered later, so that the edge can work meanwhile.

The client library only has calls that wait, and a second thread would cost more than the wait that it saves. This is
only a short cut: whatever goes wrong here, the caller repeats the request in the ordinary way, which explains failures.
"""

import socket
import ssl
from collections.abc import Mapping, Sequence
from urllib.parse import SplitResult

import httptools

_SILENCE = 2.0  # seconds
_LONGEST = 1 << 20  # bytes of a reply


class Line:
    """One connection, on which one request at a time is on its way. The `on_` methods are for httptools."""

    def __init__(self, node: SplitResult, tls: ssl.SSLContext | None, headers: Mapping[str, str]) -> None:
        self._socket = socket.create_connection((node.hostname, node.port), _SILENCE)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if node.scheme == "https" and tls:
            self._socket = tls.wrap_socket(self._socket, server_hostname=node.hostname)
        self._prefix = node.path
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in {"host": node.netloc, **headers}.items())
        self._parser = httptools.HttpResponseParser(self)
        self._body, self._complete = b"", False

    def send(self, path: str, body: bytes) -> None:
        head = f"POST {self._prefix}{path} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n"
        self._body, self._complete = b"", False
        self._socket.sendall(head.encode() + body)

    def receive(self) -> bytes | None:
        received = 0
        while not self._complete:
            if not (data := self._socket.recv(1 << 16)) or (received := received + len(data)) > _LONGEST:
                return None
            self._parser.feed_data(data)
        return self._body if self._parser.get_status_code() == 200 else None

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._complete = True

    def close(self) -> None:
        self._socket.close()


class Ahead:
    def __init__(self, nodes: Sequence[SplitResult], tls: ssl.SSLContext | None, headers: Mapping[str, str]) -> None:
        self._nodes = nodes
        self._tls = tls
        self._headers = headers
        self._idle: list[Line] = []
        self._failures = 0  # each moves on to the next node

    def send(self, path: str, body: bytes) -> Line | None:
        line = None
        try:
            line = self._take()
            line.send(path, body)
        except OSError:
            self._give_up(line)
            return None
        return line

    def _take(self) -> Line:
        try:
            return self._idle.pop()
        except IndexError:
            return Line(self._nodes[self._failures % len(self._nodes)], self._tls, self._headers)

    def receive(self, line: Line) -> bytes | None:
        try:
            reply = line.receive()
        except OSError, httptools.HttpParserError, httptools.HttpParserUpgrade:
            reply = None
        (self._give_up if reply is None else self._idle.append)(line)
        return reply

    def _give_up(self, line: Line | None) -> None:
        if line:
            line.close()
        self._failures += 1

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
