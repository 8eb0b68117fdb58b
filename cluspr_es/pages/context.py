"""What one search carries through every layer that reads: when it must end, and what it has cost."""

import math
import time

from cluspr_es.errors import DeadlineError


class ReadContext:
    """Whoever works for long calls `check` between steps. Another thread may `cancel`."""

    __slots__ = ("_deadline", "_reason", "pages")

    def __init__(self, timeout: float | None = None) -> None:
        self.pages = 0  # opened, beyond those that were cached
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._reason = f"The search did not finish in {timeout or 0:g} seconds. Narrow it, or give it a longer timeout."

    def cancel(self, reason: str) -> None:
        self._reason, self._deadline = reason, -math.inf

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    def check(self) -> None:
        if time.monotonic() >= self._deadline:
            raise DeadlineError(self._reason)
