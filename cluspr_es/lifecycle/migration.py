"""Bringing an earlier format up to date: the stored text is indexed again, under the same master key."""

import logging
import time
from collections.abc import Iterator

from msgspec.structs import replace

from cluspr_es.crypto.keys import FORMAT
from cluspr_es.errors import IntegrityError
from cluspr_es.index.snapshot import Snapshot
from cluspr_es.index.sources import read_sources
from cluspr_es.lifecycle import format1
from cluspr_es.lifecycle.creation import stop_list
from cluspr_es.lifecycle.location import Location
from cluspr_es.store.base import ReadOnlyError, topic_index
from cluspr_es.writing.rebuilding import ReadBack
from cluspr_es.writing.resealing import Carried, reseal
from cluspr_es.writing.session import Session, writing

log = logging.getLogger("cluspr_es")

_EVERY = 2.0  # seconds between lines of progress


def migrate(location: Location, force: bool = False) -> None:
    """`force` gives up documents whose text is lost."""
    try:
        with writing(location.manifests, None, location.conduct.wait, tidy=False) as session:
            if session.lease.state.keys.header.format < FORMAT:  # unless another has done it while we waited
                _Migration(location, session, force).run()
    except ReadOnlyError as error:
        raise ReadOnlyError(
            f"The collection {location} has an earlier format, and cannot be migrated from here. "
            f"Run `cluspr migrate` once as a user who may write to it. ({error})"
        ) from None


class _Migration:
    def __init__(self, location: Location, session: Session, force: bool) -> None:
        self._location = location
        self._session = session
        self._old: Snapshot = session.snapshot
        self._force = force
        self._lost = 0
        self._told_at = time.monotonic()

    def run(self) -> None:
        old, header = self._old, self._old.files.keys.header
        log.info(
            "Migrating %s from format %d to %d. If interrupted, it resumes.", self._location, header.format, FORMAT
        )
        try:
            sources = read_sources(old)
        except IntegrityError:
            self._require_force("Its notes on sources are lost")
            sources = {}
        self._session.lease.store.create([topic_index(topic) for topic in range(len(old.topics))])
        settings = replace(old.settings, stop_words=stop_list(old.settings.language))
        lexicons = format1.with_sound_lexicons(old)
        keys = self._location.keyring.unlock(header._replace(format=FORMAT))
        reseal(self._session, keys, Carried(self._documents, lexicons, settings, sources))
        log.info("Migrated %s documents. Earlier versions cannot open them.", f"{self._session.snapshot.documents:,}")
        if self._lost:
            log.warning("%s documents were given up. Index their source again to bring them back.", f"{self._lost:,}")
        if len(lexicons.segments) < len(old.segments):
            log.warning("Damage had lost the topics of some words. `cluspr cluster` forms the topics again.")

    def _documents(self, at: int) -> Iterator[ReadBack]:
        done = sum(segment.info.live for segment in self._old.segments[:at])
        for found in format1.documents(self._old, at):
            if isinstance(found, int):
                self._require_force("The text of some documents is lost")
                self._lost += found
                continue
            yield found
            done += len(found.documents)
            if time.monotonic() > self._told_at + _EVERY:
                self._told_at = time.monotonic()
                log.info("  %s of %s documents", f"{done:,}", f"{self._old.documents:,}")

    def _require_force(self, problem: str) -> None:
        if not self._force:
            raise IntegrityError(
                f"{problem}, so the collection was not migrated. Restore a backup, or go on without: "
                "`cluspr migrate --force`."
            )
