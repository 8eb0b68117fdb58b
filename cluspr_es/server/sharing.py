"""One request to the store for all who want its answer at about the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any


class Shared:
    """The request is sent after each of them has asked, so no answer is stale.

    While the lanes have enough to do, it is put off, and more callers join it.
    """

    def __init__(self, short_of_work: asyncio.Event) -> None:
        self._short_of_work = short_of_work
        self._unsent: dict[Hashable, asyncio.Task[Any]] = {}

    async def ask[T](self, question: Hashable, send: Callable[[], Awaitable[T]]) -> T:
        if question not in self._unsent:
            self._unsent[question] = task = asyncio.create_task(self._when_due(question, send))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # all may have gone
        return await asyncio.shield(self._unsent[question])

    async def _when_due[T](self, question: Hashable, send: Callable[[], Awaitable[T]]) -> T:
        await self._short_of_work.wait()
        del self._unsent[question]
        return await send()
