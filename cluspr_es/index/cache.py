"""A least-recently-used cache with a budget in bytes, safe to share between threads."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_OVERHEAD = 400  # the Python objects around an entry


class Cache(Generic[T]):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._entries: LRUCache[Hashable, tuple[T, int]] = LRUCache(budget, itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def put(self, key: Hashable, value: T, size: int) -> T:
        with self._lock, suppress(ValueError):  # larger than the whole budget
            self._entries[key] = value, size + _OVERHEAD
        return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
