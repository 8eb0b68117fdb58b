"""Scrolls and points in time. Each is its user's alone, and holds only bookmarks: no text, and no file."""

import asyncio
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cluspr_es.search.searcher import Bookmarks
from cluspr_es.server.catalog import Caller, Served
from cluspr_es.server.protocol import Refusal, seconds
from cluspr_es.server.searching import Listing

MAX_CURSORS, MAX_OWN = 500, 100  # in all, and for one user
MAX_BOOKMARKS = 30_000_000
MAX_KEEP_ALIVE, MAX_AGE = 3600, 86_400  # seconds


@dataclass
class Cursor:
    caller: Caller
    served: Served
    bookmarks: Bookmarks
    listing: Listing | None  # of a scroll
    keep_alive: float
    position: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    opened: float = field(default_factory=time.monotonic)
    used: float = field(default_factory=time.monotonic)

    @property
    def is_over(self) -> bool:
        return time.monotonic() > min(self.used + self.keep_alive, self.opened + MAX_AGE)

    @property
    def is_spent(self) -> bool:
        return self.listing is not None and self.position >= len(self.bookmarks)


def keep_alive(given: Any) -> float:
    if not (span := seconds(given, "keep_alive")) or span > MAX_KEEP_ALIVE:
        raise Refusal(
            f"A scroll or a point in time is kept for more than 0 and at most {MAX_KEEP_ALIVE // 60} minutes."
        )
    return span


class Cursors:
    def __init__(self) -> None:
        self._open: dict[str, Cursor] = {}

    def __len__(self) -> int:
        return len(self._open)

    def sweep(self) -> None:
        for id in [id for id, cursor in self._open.items() if cursor.is_over]:
            del self._open[id]

    def add(self, cursor: Cursor) -> str:
        """To make room, scrolls that were read to their end are let go."""
        self.sweep()
        if not self._has_room(cursor):
            self._open = {id: each for id, each in self._open.items() if not each.is_spent}
        if not self._has_room(cursor):
            reason = (
                f"Too many scrolls and points in time are open. The limits are {MAX_OWN} for a user, "
                f"{MAX_CURSORS} in all, and {MAX_BOOKMARKS:,} documents. Clear those that are done with."
            )
            raise Refusal(reason, 429, "es_rejected_execution_exception")
        self._open[id := secrets.token_urlsafe(24)] = cursor
        return id

    def _has_room(self, new: Cursor) -> bool:
        others = self._open.values()
        own, held = sum(each.caller == new.caller for each in others), sum(len(each.bookmarks) for each in others)
        return own < MAX_OWN and len(others) < MAX_CURSORS and (not held or held + len(new.bookmarks) <= MAX_BOOKMARKS)

    def get(self, caller: Caller, id: str, is_scroll: bool, longer: Any = None) -> Cursor:
        cursor = self._open.get(id)
        if not cursor or cursor.caller != caller or cursor.is_over or (cursor.listing is not None) != is_scroll:
            raise Refusal("No search context found for this id.", 404, "search_context_missing_exception")
        cursor.used, cursor.keep_alive = time.monotonic(), keep_alive(longer) if longer else cursor.keep_alive
        return cursor

    def free(self, caller: Caller, ids: Iterable[str]) -> int:
        """`_all` stands for each of the caller's scrolls."""
        self.sweep()
        wanted = set(ids)
        own = {id: cursor for id, cursor in self._open.items() if cursor.caller == caller}
        freed = [id for id, cursor in own.items() if id in wanted or ("_all" in wanted and cursor.listing)]
        for id in freed:
            del self._open[id]
        return len(freed)
