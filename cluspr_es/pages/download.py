"""Fetching files whole, in a fixed order."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from cluspr_es.crypto.keys import Keys
from cluspr_es.pages.file import File
from cluspr_es.store.base import PageStore

_AT_ONCE = 512  # pages


class Run(NamedTuple):
    file: File
    numbers: range


def download(store: PageStore, keys: Keys, wanted: Sequence[Run]) -> Iterator[tuple[Run, list[bytes | None]]]:
    """The pages, still sealed, a piece at a time. None stands for one that is missing or fails to open."""
    with ThreadPoolExecutor(1, "cluspr-download") as thread:  # the next request travels while this one is checked
        coming: deque[tuple[list[Run], Future[list[bytes | None]]]] = deque()
        for runs in _requests(wanted):
            ciphers = [keys.file(run.file.id) for run in runs]
            addresses = [
                (run.file.index, each.page_id(n)) for run, each in zip(runs, ciphers, strict=True) for n in run.numbers
            ]
            coming.append((runs, thread.submit(store.get, addresses)))
            if len(coming) > 1:
                yield from _checked(keys, *coming.popleft())
        for last in coming:
            yield from _checked(keys, *last)


def _requests(wanted: Sequence[Run]) -> Iterator[list[Run]]:
    runs: list[Run] = []
    room = _AT_ONCE
    for file, numbers in wanted:
        while numbers:
            runs.append(Run(file, numbers[:room]))
            numbers, room = numbers[room:], room - len(runs[-1].numbers)
            if not room:
                yield runs
                runs, room = [], _AT_ONCE
    if runs:
        yield runs


def _checked(
    keys: Keys, runs: list[Run], reply: Future[list[bytes | None]]
) -> Iterator[tuple[Run, list[bytes | None]]]:
    pages = iter(reply.result())
    for run in runs:
        cipher = keys.file(run.file.id)
        yield (
            run,
            [page if page and cipher.opens(n, page) else None for n, page in zip(run.numbers, pages, strict=False)],
        )
