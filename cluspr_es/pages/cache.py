"""A least-recently-used cache with a budget in bytes, safe to share between threads."""

import math
import threading
from collections.abc import Hashable
from operator import itemgetter

from cachetools import LRUCache

_OVERHEAD = 400  # the Python objects around an entry


class Cache[T]:
    def __init__(self) -> None:
        self.budget = 0
        self._entries: LRUCache[Hashable, tuple[T, int]] = LRUCache(math.inf, itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: Hashable, value: T, size: int) -> T:
        if size + _OVERHEAD <= self.budget:
            with self._lock:
                self._entries[key] = value, size + _OVERHEAD
                self._trim()
        return value

    @property
    def size(self) -> int:
        return int(self._entries.currsize)

    def resize(self, budget: int) -> None:
        with self._lock:
            self.budget = max(budget, 0)
            self._trim()

    def _trim(self) -> None:
        while self._entries.currsize > self.budget:
            self._entries.popitem()

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
