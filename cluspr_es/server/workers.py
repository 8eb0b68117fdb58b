"""Processes that search beside the service's own. They are forked from it, and share its keys and its replica.

Everything else stays in the service's process: users, cursors, writing, the trail, and asking the store whether the
collection has changed. A worker is told which commit that found.
"""

import logging
import mmap
import multiprocessing
import os
import pickle
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from cluspr_es.collection import Collection, Made
from cluspr_es.errors import DeadlineError
from cluspr_es.search.searcher import ReadContext, Searcher

_GLANCE = 50  # milliseconds between looks at a search's deadline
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
    """For one thread at a time."""

    def __init__(self, given: Sequence[Collection], inherited: Sequence[Any]) -> None:
        """Make it before any thread is started. The process closes what it has `inherited`."""
        fork = multiprocessing.get_context("fork")
        self.line, theirs = fork.Pipe()
        self._called_off = mmap.mmap(-1, 1)  # a byte that the two share
        context = _Watched(self._called_off, os.getpid())
        fork.Process(target=_serve, args=(theirs, given, context, [self.line, *inherited]), daemon=True).start()
        theirs.close()
        self._answer = select.poll()
        self._answer.register(self.line, select.POLLIN)
        self.is_alive = True

    def run[T](self, address: Address, commit: str, work: Callable[[Searcher], T], context: ReadContext) -> list[T]:
        """The result, or none if anything went wrong."""
        self._called_off[0] = 0
        try:
            self.line.send_bytes(pickle.dumps((address, commit, work)))
            while not self._answer.poll(_GLANCE):
                self._called_off[0] = context.is_over
            return list(pickle.loads(self.line.recv_bytes()))
        except RecursionError:  # the request is nested too deep to pickle
            return []
        except OSError, EOFError:
            log.error("A worker has ended. The service does its share from now on.")
            self.is_alive = False
            return []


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
                answer = pickle.dumps([])
            line.send_bytes(answer)
