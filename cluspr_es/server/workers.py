"""Processes that search beside the service's own. They are forked from it, and share its keys and its replica.

Everything else stays in the service's process: users, cursors, writing, the trail, and asking the store whether the
collection has changed. A worker is told which commit that found.
"""

import asyncio
import logging
import mmap
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from cluspr_es.collection import Collection, Made
from cluspr_es.errors import DeadlineError
from cluspr_es.search.searcher import ReadContext, Searcher

_FAILED = pickle.dumps([])
_KEPT_OPEN = 16  # collections made through the service

log = logging.getLogger(__name__)


class Address(NamedTuple):
    name: str
    made: Made | None


class _Watched(ReadContext):
    """A search ends when the service says so, or is gone."""

    def __init__(self, called_off: mmap.mmap, service: int) -> None:
        super().__init__()
        self._called_off, self._service = called_off, service

    def check(self) -> None:
        if self._called_off[0] or os.getppid() != self._service:
            raise DeadlineError("The search was called off.")


class Worker:
    """For the event loop, and one search at a time."""

    def __init__(self, given: Sequence[Collection], inherited: Sequence[Any]) -> None:
        """Make it before any thread is started. The process closes what it has `inherited`."""
        fork = multiprocessing.get_context("fork")
        self.line, theirs = fork.Pipe()
        self._called_off = mmap.mmap(-1, 1)  # a byte that the two share
        context = _Watched(self._called_off, os.getpid())
        fork.Process(target=_serve, args=(theirs, given, context, [self.line, *inherited]), daemon=True).start()
        theirs.close()
        self.is_alive = True

    def ask(self, address: Address, commit: str, work: Callable[[Searcher], Any]) -> asyncio.Future[bytes]:
        """`work` and its result must be fit to pickle. The answer is a list, pickled: empty if anything went wrong."""
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[bytes] = loop.create_future()
        self._called_off[0] = 0
        try:
            self.line.send_bytes(pickle.dumps((address, commit, work)))
            loop.add_reader(self.line.fileno(), self._receive, answer)
        except RecursionError:  # the request is nested too deep to pickle
            answer.set_result(_FAILED)
        except OSError:
            self._mourn(answer)
        return answer

    def call_off(self) -> None:
        self._called_off[0] = 1

    def _receive(self, answer: asyncio.Future[bytes]) -> None:
        answer.get_loop().remove_reader(self.line.fileno())
        os.set_blocking(self.line.fileno(), True)  # uvloop leaves it otherwise
        try:
            answer.set_result(self.line.recv_bytes())
        except OSError, EOFError:
            self._mourn(answer)

    def _mourn(self, answer: asyncio.Future[bytes]) -> None:
        log.error("A worker has ended. The service does its share from now on.")
        self.is_alive = False
        answer.set_result(_FAILED)


def start(count: int, given: Sequence[Collection], inherited: Sequence[Any]) -> list[Worker]:
    """For one, the service's own process is enough."""
    workers: list[Worker] = []
    for _ in range(count if count > 1 else 0):
        workers.append(Worker(given, [*inherited, *(each.line for each in workers)]))
    return workers


def _serve(line: Connection, given: Sequence[Collection], context: ReadContext, inherited: Sequence[Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the whole group
    for each in inherited:
        each.close()
    by_name, beside = {docs.name: docs for docs in given}, dict[Made, Collection]()

    def find(name: str, made: Made | None) -> Collection:
        if made and made not in beside:
            if len(beside) == _KEPT_OPEN:
                beside.pop(next(iter(beside))).close()
            beside[made] = given[0].open_beside(made)
        return beside[made] if made else by_name[name]

    with suppress(OSError, EOFError):
        while True:
            address, commit, work = pickle.loads(line.recv_bytes())
            try:
                answer = pickle.dumps([find(*address).read(work, context, commit)])
            except Exception:
                answer = _FAILED
            line.send_bytes(answer)
