"""Which commit is current, for searches that arrive together."""

import asyncio
from collections.abc import Awaitable, Callable


class Commits:
    """Searches share one request to the store. It is sent after each of them arrived, so no answer is stale.

    While the lanes have enough to do, that request is put off, and more searches join it.
    """

    def __init__(self, short_of_work: asyncio.Event) -> None:
        self._short_of_work = short_of_work
        self._next: asyncio.Task[str] | None = None

    async def current(self, ask: Callable[[], Awaitable[str]]) -> str:
        if self._next is None:
            self._next = asyncio.create_task(self._when_due(ask))
            self._next.add_done_callback(lambda done: done.cancelled() or done.exception())  # all may have gone
        return await asyncio.shield(self._next)

    async def _when_due(self, ask: Callable[[], Awaitable[str]]) -> str:
        await self._short_of_work.wait()
        self._next = None
        return await ask()
