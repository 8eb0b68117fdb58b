"""The service's one writer to a collection. Requests that arrive during a commit share the next one."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from cluspr_es.collection import Collection, Revision
from cluspr_es.search.searcher import Searcher
from cluspr_es.server.actions import Action, decide


@dataclass
class _Batch:
    actions: list[Action] = field(default_factory=list)
    commit: asyncio.Task[None] | None = None


class Writer:
    def __init__(self, docs: Collection) -> None:
        self.turn = asyncio.Lock()
        self._docs = docs
        self._next = _Batch()

    async def write(self, actions: list[Action]) -> None:
        """Returns once the actions are durable."""
        batch = self._next
        batch.actions += actions
        batch.commit = batch.commit or asyncio.create_task(self._commit_next())
        await asyncio.shield(batch.commit)

    async def _commit_next(self) -> None:
        async with self.turn:
            batch, self._next = self._next, _Batch()
            await asyncio.to_thread(self._docs.revise, partial(decide, batch.actions))

    async def revise(self, decide: Callable[[Searcher], Revision]) -> None:
        async with self.turn:
            await asyncio.to_thread(self._docs.revise, decide)
