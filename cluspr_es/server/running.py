"""Running searches on threads, so that each ends: by its answer, its deadline, or its client's leaving."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from cluspr_es.collection import Collection
from cluspr_es.errors import DeadlineError, StoreError
from cluspr_es.search.searcher import ReadContext, Searcher
from cluspr_es.server.protocol import Refusal

T = TypeVar("T")

THREADS = 8
_GLANCE = 0.05  # seconds between looks at a search that is still running
_HEALTH_SECONDS = 3.0


class Runner:
    def __init__(self, docs: Collection) -> None:
        self._docs = docs
        self._threads = ThreadPoolExecutor(THREADS, "cluspr-serve")
        self._own_thread = ThreadPoolExecutor(1, "cluspr-health")
        self._probe: asyncio.Future[Any] | None = None
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    async def read(self, request: Request, action: Callable[[Searcher], T], timeout: float) -> T:
        """The time runs from now, in the queue too. The answer does not wait for a thread that the store holds up."""
        context = ReadContext(timeout)
        work = asyncio.wrap_future(self._threads.submit(self._docs.read, action, context))
        try:
            while not (await asyncio.wait([work], timeout=_GLANCE))[0]:
                self._check(context)
                if self._stopping:
                    raise Refusal("The service is stopping.", 503, "node_closed_exception")
                if await request.is_disconnected():
                    raise ClientDisconnect
            return work.result()
        finally:
            context.cancel("The search was called off.")
            work.cancel()

    def _check(self, context: ReadContext) -> None:
        try:
            context.check()
        except DeadlineError:
            if self._docs.is_syncing:
                raise _syncing() from None
            raise

    async def check_store(self) -> None:
        """It never waits behind a search, and callers that arrive together share one request to the store."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.wrap_future(self._own_thread.submit(self._docs.read, lambda _: None))
            self._probe.add_done_callback(asyncio.Future.exception)  # all who wait for it may have gone
        probe = self._probe
        if not (await asyncio.wait([probe], timeout=_HEALTH_SECONDS))[0]:
            if self._docs.is_syncing:
                raise _syncing()
            raise StoreError(f"The store has not answered for {_HEALTH_SECONDS:g} seconds.")
        probe.result()


def _syncing() -> Refusal:
    return Refusal("The replica is catching up with a new commit. Try again.", 503, "unavailable_shards_exception")
