"""Where a search's own work is done: one at a time in each process.

Threads that search together are several times slower than in turn, since each hands Python's lock on at every larger
step of numpy. So a search that is not alone waits for a free **lane**: a worker, or with no workers this process. If
none has come free for a while, all hold long searches, and it runs here beside them. The store is awaited in no lane.
"""

import asyncio
from collections import deque
from collections.abc import Sequence

from cluspr_es.server.workers import Worker

type Lane = Worker | None  # None is this process

_PATIENCE = 0.02  # seconds


class Lanes:
    """For the event loop only."""

    def __init__(self, workers: Sequence[Worker]) -> None:
        self._free: list[Lane] = [*workers] or [None]  # the last used has the warmest cache
        self._count = len(self._free)
        self._waiting: deque[asyncio.Future[list[Lane]]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self.short_of_work = asyncio.Event()  # so few wait that the lanes may soon be idle
        self.short_of_work.set()

    async def take(self) -> list[Lane]:
        """A lane, which must be given back; or none, if the search is to run beside the others."""
        if self._free:
            return [self._free.pop()]
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._look_at_queue()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                for lane in turn.result():
                    self.give_back(lane)
            raise

    def give_back(self, lane: Lane) -> None:
        lane = lane if lane and lane.is_alive else None
        if not self._wake([lane]):
            self._free.append(lane)

    def _wake(self, lanes: list[Lane]) -> bool:
        """Give these to the search that has waited longest, if there is one."""
        while self._waiting and self._waiting[0].cancelled():
            self._waiting.popleft()
        if is_waiting := bool(self._waiting):
            self._waiting.popleft().set_result(lanes)
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._look_at_queue()
        return is_waiting

    def _lose_patience(self) -> None:
        while self._wake([]):
            pass

    def _look_at_queue(self) -> None:
        if self._waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PATIENCE, self._lose_patience)
        if len(self._waiting) > 2 * self._count:
            self.short_of_work.clear()
        else:
            self.short_of_work.set()
