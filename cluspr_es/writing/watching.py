"""Following folders as they change. They are listed again and again, since a network share announces nothing."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from cluspr_es.documents import Skipped
from cluspr_es.errors import BusyError, StoreError, UsageError
from cluspr_es.reports import Report
from cluspr_es.sources import SourceFile
from cluspr_es.writing.ingest import IndexOptions
from cluspr_es.writing.listing import Listing

log = logging.getLogger("cluspr_es")

Index = Callable[[Sequence[Listing], IndexOptions], tuple[Report, str]]  # also gives why nothing was removed, if so

_PAUSE = 0.25  # seconds between listings, at least
_RESTLESS = 1.0  # seconds after which files that keep changing are read all the same
_RETRY = 3.0


def watch(listings: Sequence[Listing], options: IndexOptions, index: Index, stop: Event) -> Iterator[Report]:
    """A report for the first run, whose errors are raised, and for each later one that changed anything."""
    report, refusal = index(listings, options)
    if refusal:
        raise UsageError(refusal)
    later = replace(options, force=False, forget_erasures=False, include=(), progress=None)
    sources = [_Watched(listing, later, index, report.skipped) for listing in listings]
    yield report
    pause = _PAUSE
    while not stop.wait(pause):
        started = time.monotonic()
        due = [source for source in sources if source.is_due()]
        pause = max(_PAUSE, time.monotonic() - started)  # so listing takes half a core at most
        yield from filter(None, (source.run() for source in due))


class _Watched:
    def __init__(self, listing: Listing, options: IndexOptions, index: Index, notes: list[Skipped]) -> None:
        self._listing = listing
        self._options = options
        self._index = index
        self._indexed = self._seen = listing.files
        self._notes = set(notes)
        self._mounts = _mounts(listing)
        self._differs_since: float | None = None
        self._retry_at = 0.0
        self._may_remove = self._removal_waits = False
        self._trouble = ""

    def is_due(self) -> bool:
        """Once a change has come to rest. Nothing is removed while files still come and go, or a share is away."""
        try:
            self._listing.walk(self._listing.exclude)
            self._listing.require_files()
        except UsageError as error:
            self._tell(str(error))
            return False
        before, now, self._seen = self._seen, time.monotonic(), self._listing.files
        away = [mount for mount in self._mounts if not os.path.ismount(mount)]
        if away:
            self._tell(f"{away[0]} is no longer mounted, so nothing is removed until it is.")
        self._may_remove = not away and _names(before) == _names(self._seen)
        if self._seen == self._indexed and not (self._removal_waits and self._may_remove):
            self._differs_since, self._trouble = None, self._trouble * bool(away)
            return False
        self._differs_since = self._differs_since or now
        return now > self._retry_at and (self._seen == before or now > self._differs_since + _RESTLESS)

    def run(self) -> Report | None:
        listing, delete = self._listing, self._options.delete
        listing.tried = set(self._indexed)
        try:
            report, refusal = self._index([listing], replace(self._options, delete=delete and self._may_remove))
        except (BusyError, StoreError, UsageError) as error:
            self._tell(str(error))
            self._retry_at = time.monotonic() + _RETRY
            return None
        self._indexed, self._differs_since, self._removal_waits = listing.files, None, delete and not self._may_remove
        self._mounts |= _mounts(listing)
        if refusal:
            self._tell(refusal)
        notes, report.skipped = report.skipped, [note for note in report.skipped if note not in self._notes]
        self._notes = set(notes)
        return report if report.added or report.updated or report.removed or report.missing or report.skipped else None

    def _tell(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("%s Still watching.", trouble if trouble.endswith(".") else f"{trouble}.")
        self._trouble = trouble


def _names(files: list[SourceFile]) -> list[str]:
    return [file.name for file in files]


def _mounts(listing: Listing) -> set[str]:
    """Where the file systems that hold its files are mounted."""
    one_of_each = {file.device: file.path for file in listing.files}.values()
    return {str(folder) for path in one_of_each for folder in Path(path).parents if os.path.ismount(folder)}
