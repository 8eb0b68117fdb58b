"""Working between a request's departure and its reply's arrival. A second thread would cost more than it saves."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from elastic_transport import NodeConfig, Urllib3HttpNode

T = TypeVar("T")
R = TypeVar("R")

CONNECTIONS = 32

_spare = threading.BoundedSemaphore(CONNECTIONS // 2)  # the work may need a connection while its request holds one


class _Waiting(threading.local):
    work: Callable[[], None] | None = None


_waiting = _Waiting()


def _work_now() -> None:
    work, _waiting.work = _waiting.work, None
    if work:
        work()


@cache
def _working(connection: Any) -> Any:
    class Working(connection):
        def getresponse(self) -> Any:
            _work_now()
            return super().getresponse()

    return Working


class Node(Urllib3HttpNode):
    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        assert self.pool
        self.pool.ConnectionCls = _working(self.pool.ConnectionCls)


def during(request: Callable[[], R], work: Callable[[], T]) -> tuple[T, R]:
    """Make a request through a `Node`, and do the work once it is sent."""
    if not _spare.acquire(blocking=False):
        return work(), request()
    results: list[T] = []
    errors: list[Exception] = []

    def guarded() -> None:  # the client must not take the work's errors for the connection's
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    _waiting.work = guarded
    try:
        reply = request()
    finally:
        _waiting.work = None
        _spare.release()
    if errors:
        raise errors.pop()
    return results[0], reply
