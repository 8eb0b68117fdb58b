"""Running searches here or in workers, so that each ends: by its answer, its deadline, or its client's leaving."""

import asyncio
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from typing import Any

from starlette.requests import ClientDisconnect, Request

from cluspr_es.collection import Collection, Team
from cluspr_es.errors import DeadlineError, StoreError
from cluspr_es.search.searcher import ReadContext, Searcher
from cluspr_es.server.lanes import Lanes
from cluspr_es.server.protocol import Refusal
from cluspr_es.server.sharing import Shared
from cluspr_es.server.workers import Address, Worker

THREADS = 8
_GLANCE = 0.05  # seconds between looks at a search that is still running
_HEALTH_SECONDS = 3.0


class Runner:
    """`timeout` limits the searches that do not choose."""

    def __init__(self, timeout: float, workers: Sequence[Worker]) -> None:
        self.timeout = timeout
        self._lanes = Lanes(workers)
        self._shared = Shared(self._lanes.short_of_work)
        self._under_way = 0
        self._threads = ThreadPoolExecutor(THREADS, "cluspr-serve")
        self._own_threads = ThreadPoolExecutor(THREADS, "cluspr-glance")
        self._probe: asyncio.Task[Any] | None = None
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    async def read[T](
        self,
        request: Request,
        docs: Collection,
        action: Callable[[Searcher], T],
        timeout: float | None = None,
        address: Address | None = None,
    ) -> T:
        """The time runs from now, in the queue too. The answer does not wait for a thread that the store holds up.

        With the collection's `address`, an action that is not alone waits for a lane, and may be done in a worker.
        """
        context = ReadContext(timeout or self.timeout)
        if address and self._under_way:
            work: asyncio.Future[T] = asyncio.create_task(self._in_lane(docs, address, action, context))
        else:
            work = self._here(docs, action, context)
        self._under_way += 1
        try:
            while not (await asyncio.wait([work], timeout=_GLANCE))[0]:
                _check(docs, context)
                if self._stopping:
                    raise Refusal("The service is stopping.", 503, "node_closed_exception")
                if await request.is_disconnected():
                    raise ClientDisconnect
            return work.result()
        finally:
            self._under_way -= 1
            context.cancel("The search was called off.")
            work.cancel()

    def _here[T](
        self, docs: Collection, action: Callable[[Searcher], T], context: ReadContext, commit: str = ""
    ) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(docs.read, action, context, commit))

    async def _in_lane[T](
        self, docs: Collection, address: Address, action: Callable[[Searcher], T], context: ReadContext
    ) -> T:
        commit = await self._shared.ask((docs, "commit"), partial(self._commit, docs))
        match await self._lanes.take():
            case [Worker() as worker]:
                answer = worker.ask(address, commit, action)
                answer.add_done_callback(lambda _: self._lanes.give_back(worker))
                try:
                    for result in pickle.loads(await asyncio.shield(answer)):
                        return result
                finally:
                    if not answer.done():
                        worker.call_off()
            case [None]:
                try:
                    return await self._here(docs, action, context, commit)
                finally:
                    self._lanes.give_back(None)
        return await self._here(docs, action, context, commit)  # also whatever a worker failed at, for its error

    def _commit(self, docs: Collection) -> asyncio.Future[str]:
        return asyncio.wrap_future(self._own_threads.submit(docs.read, attrgetter("commit")))

    async def team(self, docs: Collection) -> Team:
        return await self._shared.ask((docs, "team"), partial(self.glance, docs, attrgetter("team")))

    async def glance[T](self, docs: Collection, action: Callable[[Searcher], T], patient: bool = True) -> T:
        """A look at the current commit, which never waits behind a search. If `patient`, it waits for the replica."""
        work, waited = asyncio.wrap_future(self._own_threads.submit(docs.read, action)), 0.0
        try:
            while not (await asyncio.wait([work], timeout=_HEALTH_SECONDS))[0]:
                if not docs.is_syncing:
                    raise StoreError(f"The store has not answered for {_HEALTH_SECONDS:g} seconds.")
                if not patient or self._stopping or (waited := waited + _HEALTH_SECONDS) >= self.timeout:
                    raise _syncing()
            return work.result()
        finally:
            work.cancel()

    async def check_store(self, docs: Collection) -> None:
        """Callers that arrive together share one request to the store."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self.glance(docs, lambda _: None, patient=False))
            self._probe.add_done_callback(lambda done: done.cancelled() or done.exception())  # all may have gone
        await asyncio.shield(self._probe)


def _check(docs: Collection, context: ReadContext) -> None:
    try:
        context.check()
    except DeadlineError:
        if docs.is_syncing:
            raise _syncing() from None
        raise


def _syncing() -> Refusal:
    return Refusal("The replica is catching up with a new commit. Try again.", 503, "unavailable_shards_exception")
