"""Where a collection is, what opens it, and how it comes to be and ceases to."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from cluspr_es.commit.manifest import Settings
from cluspr_es.commit.manifest_store import ManifestStore, State
from cluspr_es.crypto.keys import read_header
from cluspr_es.edge.home import Home, check_name
from cluspr_es.edge.keyring import Keyring
from cluspr_es.edge.watermark import Watermark
from cluspr_es.errors import IntegrityError, NotFoundError, StoreError, UsageError
from cluspr_es.store import canonical, is_server, open_store
from cluspr_es.store.base import CENTRAL, ConflictError
from cluspr_es.text.analysis import Analyzer
from cluspr_es.text.model import DEFAULT_MODEL, load_model

log = logging.getLogger("cluspr_es")

DEFAULT_TOPICS = 64
WAIT = 12.0  # seconds that a writer waits its turn: longer than a lease, so that it outwaits a dead writer


def _model_name(model: str) -> str | None:
    return None if model == "none" else str(Path(model).resolve()) if os.path.isdir(model) else model


def _new_settings(
    max_topics: int | None, language: str | None, model: str | None, statistics: str | None, preset: str | None
) -> Settings:
    if statistics not in (None, "sealed", "open") or preset not in (None, "paper"):
        raise UsageError("Statistics are sealed or open, and the only preset is paper.")
    if preset and statistics == "sealed":
        raise UsageError("The paper preset has open statistics; it cannot be combined with sealed ones.")
    from cluspr_es.topics.forming import check_choices

    check_choices(None, max_topics)
    language = Analyzer(language or "en").language
    name = _model_name(model or (DEFAULT_MODEL if language == "en" else "none"))  # the default knows only English
    digest = load_model(name).digest if name else None
    if preset:
        return Settings(language, name, digest, "open", preset, "s-cluspr", max_topics)
    return Settings(language, name, digest, statistics or "sealed", None, "refined", max_topics or DEFAULT_TOPICS)


class Location:
    """A collection's name, home, store and key files. It touches the store only when asked."""

    def __init__(
        self,
        name: str = "cluspr",
        home: str | Path | None = None,
        store: str | Path | None = None,
        ca_cert: str | Path | None = None,
        key_file: str | Path | None = None,
        passphrase: str | None = None,
        shards: int = 1,
    ) -> None:
        self.name = check_name(name)
        self.home = Home(home or os.environ.get("CLUSPR_HOME"))
        self.location = canonical(store or os.environ.get("CLUSPR_STORE") or self.home.default_store(name))
        ca_cert = ca_cert or os.environ.get("CLUSPR_CA_CERT")
        self.watermark = Watermark(self.home, name, self.location, os.path.abspath(ca_cert) if ca_cert else None)
        self.keyring = Keyring(self.home, name, key_file, passphrase)
        self.store = open_store(self.location, name, self.watermark.ca_cert, shards)
        self.manifests = ManifestStore(name, self.store, self.watermark, self.keyring.unlock)

    @property
    def own_paths(self) -> list[Path]:
        """What must never be indexed."""
        store = [] if is_server(self.location) else [Path(self.location)]
        return [*self.home.folders, self.keyring.first, *store]

    def open(
        self, create: bool = False, accept_rollback: bool = False, max_topics: int | None = None, **fixed: Any
    ) -> State:
        """`fixed` holds the settings that only creation can choose; None leaves one to its default."""
        try:
            state = self.manifests.read(accept_rollback)
        except NotFoundError as error:
            if not create:
                raise self._not_found(error) from None
            state = self._create(_new_settings(max_topics, **fixed))
        if max_topics not in (None, state.manifest.settings.max_topics):
            raise UsageError("The collection exists. Change its number of topics with `cluspr cluster --max-topics`.")
        for option, value in fixed.items():
            current = getattr(state.manifest.settings, option)
            if value is not None and (_model_name(value) if option == "model" else value) != current:
                raise UsageError(
                    f"The {option} of {self.name!r} was fixed at creation as {current or 'none'}. "
                    "For another, export the collection and index it under a new name."
                )
        return state

    def _not_found(self, error: NotFoundError) -> NotFoundError:
        names = set(self.home.collections())
        with suppress(StoreError):
            names.update(self.store.collections())
        others = f"Collections: {', '.join(sorted(names))}." if names else "Create one with `cluspr index`."
        return NotFoundError(f"{error} {others}")

    def _create(self, settings: Settings) -> State:
        if any(next(self.store.ids(index), None) for index in self.store.indices()) and not self.store.manifest():
            raise IntegrityError(
                f"{self.location} has pages of {self.name!r} but no manifest. "
                "Restore it from a backup, or clear it with `cluspr drop`."
            )
        keys = self.keyring.create(os.urandom(16).hex())
        try:
            state = self.manifests.create(settings, keys)
        except ConflictError:  # another creator won, or our own first attempt arrived
            state = self.manifests.read()
        log.info("Created the collection %r in %s", self.name, self.location)
        path = self.keyring.load(state.keys.header.key)[0]
        log.info("Its key is %s. Back it up now: without it, nothing can be read.", path)
        return state

    def key_id(self, accept_rollback: bool = False) -> str:
        """Of the key that the collection is sealed under now, or was when the store last answered."""
        known = self.watermark.recall()
        try:
            found = self.store.manifest()
        except StoreError as error:
            if not known:
                raise
            log.warning("%s Taking the key that the collection had when this machine last saw it.", error)
            return known.key
        if known and found and read_header(found[0]) == (known.collection, known.key):
            return known.key  # needs no passphrase
        return self.open(accept_rollback=accept_rollback).keys.header.key

    def drop(self, force: bool = False, accept_rollback: bool = False) -> None:
        """Delete the collection's indices and keep its key. `force` needs neither the key nor a sound manifest."""
        from cluspr_es.commit.lease import hold

        if not force and self.store.manifest():
            self.manifests.read(accept_rollback)
            with hold(self.manifests, WAIT) as lease:
                self._drop_indices()
                lease.abandon()
        elif self.store.indices():
            self._drop_indices()
        elif not self.watermark.recall():
            raise self._not_found(NotFoundError(f"There is no collection {self.name!r} in {self.location}."))
        self.watermark.forget()

    def _drop_indices(self) -> None:
        self.store.drop([index for index in self.store.indices() if index != CENTRAL])
        self.store.drop([CENTRAL])  # last, so that an interrupted drop can be run again
