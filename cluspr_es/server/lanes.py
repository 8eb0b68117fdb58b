"""Where a search's own work is done: one at a time in each process.

Threads that search together are several times slower than in turn, since each hands Python's lock on at every larger
step of numpy. So a search that is not alone waits for a free **lane**: a worker, or with no workers this process. If
none has come free for a while, all hold long searches, and it runs here beside them. The store is awaited in no lane.
"""

import time
from collections.abc import Callable, Sequence
from queue import Empty, LifoQueue

from cluspr_es.search.searcher import ReadContext, Searcher
from cluspr_es.server.workers import Address, Worker

_PATIENCE = 0.02  # seconds


class Lanes:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self._free: LifoQueue[Worker | None] = LifoQueue()  # None is this process. The last used has the warmest cache
        self._last_taken = 0.0
        self._has_workers = bool(workers)
        self._under_way: set[ReadContext] = set()
        for worker in workers:
            self._free.put(worker)
        if not workers:
            self._free.put(None)

    def run[T](self, address: Address, work: Callable[[Searcher], T], context: ReadContext, searcher: Searcher) -> T:
        """`work` and its result must be fit to pickle. A search that is alone is spared the way to a worker."""
        is_alone = not self._under_way
        self._under_way.add(context)
        try:
            return work(searcher) if is_alone and self._has_workers else self._in_lane(address, work, context, searcher)
        finally:
            self._under_way.discard(context)

    def _in_lane[T](
        self, address: Address, work: Callable[[Searcher], T], context: ReadContext, searcher: Searcher
    ) -> T:
        try:
            lane = self._take()
        except Empty:
            return work(searcher)
        try:
            done = lane.run(address, searcher.commit, work, context) if lane else None
            return done[0] if done else work(searcher)  # whatever a worker failed at is done here, for its error
        finally:
            self._free.put(lane if lane and lane.is_alive else None)

    def _take(self) -> Worker | None:
        while True:
            try:
                lane = self._free.get(timeout=_PATIENCE)
            except Empty:
                if time.monotonic() >= self._last_taken + _PATIENCE:
                    raise
            else:
                self._last_taken = time.monotonic()
                return lane
