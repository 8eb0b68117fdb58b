"""Where a collection is, what opens it, and how it comes to be and ceases to."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from cluspr_es.commit.manifest_store import ManifestStore
from cluspr_es.commit.replica import Replica
from cluspr_es.commit.settings import Settings
from cluspr_es.commit.state import State
from cluspr_es.crypto.keys import FORMAT, read_header
from cluspr_es.edge.home import Home, check_name
from cluspr_es.edge.keyring import Keyring
from cluspr_es.edge.watermark import Watermark
from cluspr_es.errors import IntegrityError, NotFoundError, StoreError, UsageError
from cluspr_es.lifecycle.creation import new_settings, require_settings
from cluspr_es.lifecycle.options import WAIT, Access, Conduct, Creation
from cluspr_es.pages.offline import OfflineStore
from cluspr_es.pages.replica_folder import ReplicaFolder
from cluspr_es.store import canonical, is_server, open_store
from cluspr_es.store.base import CENTRAL, ConflictError, PageStore, ServerOptions, Sharding

log = logging.getLogger("cluspr_es")


class Location:
    """A collection's name, home, store and key files. It touches the store only when asked."""

    def __init__(
        self,
        access: Access,
        creation: Creation | None = None,
        conduct: Conduct | None = None,
        variables: str = "CLUSPR_",
    ) -> None:
        """`variables` is how the names of those with the store's credentials and CA begin."""
        self.access = access
        self.name = name = check_name(access.name)
        self.home = Home(access.home or os.environ.get("CLUSPR_HOME"))
        self.address = canonical(access.store or os.environ.get("CLUSPR_STORE") or self.home.default_store(name))
        self.conduct = conduct or Conduct()
        self.created = False  # by this object
        self._creation = creation = creation or Creation()
        self._accept_rollback = access.accept_rollback
        ca_cert = access.ca_cert or os.environ.get(f"{variables}CA_CERT")
        self.watermark = Watermark(self.home, name, self.address, os.path.abspath(ca_cert) if ca_cert else None)
        self.keyring = Keyring(self.home, name, access.key_file, access.passphrase)
        server = ServerOptions(
            self.watermark.ca_cert, Sharding(creation.shards, creation.replicas), self.conduct.patience, variables
        )
        self._reads = access.reads or os.environ.get("CLUSPR_READS") or None
        self._offline = access.offline and is_server(self.address)
        if self._reads not in (None, "replica", "pages") or (self._offline and self._reads == "pages"):
            raise UsageError("--reads is replica or pages, and --offline needs the replica.")
        self.store: PageStore = (
            OfflineStore(self.address, self.watermark.replica)
            if self._offline
            else open_store(self.address, name, server)
        )
        self.manifests = ManifestStore(name, self.store, self.watermark, self.keyring.unlock)

    def __str__(self) -> str:
        return f"{self.name!r} in {self.address}"

    @property
    def own_paths(self) -> list[Path]:
        """What must never be indexed."""
        store = [] if is_server(self.address) else [Path(self.address)]
        return [*self.home.folders, self.keyring.first, *store]

    def open(self, create: bool = False) -> State:
        """The collection may be of an earlier format."""
        try:
            state = self.manifests.read(self._accept_rollback)
        except NotFoundError as error:
            if not create:
                raise self._not_found(error) from None
            state = self._create(new_settings(self._creation))
        require_settings(self.name, state.manifest.settings, self._creation)
        if state.keys.header.format == FORMAT:
            self._choose_reads(state)
        return state

    def _choose_reads(self, state: State) -> None:
        """A server is read through a replica, unless the user or the preset has chosen otherwise."""
        if not is_server(self.address):
            return
        reads = (
            "replica" if self._offline else self.watermark.reads(self._reads) or state.manifest.settings.policy.reads
        )
        if reads == "pages":
            ReplicaFolder(self.watermark.replica).clear()  # it would no longer learn of a purge
        else:
            self.manifests.replica = Replica(self.store, self.watermark, state, self._offline)

    def others(self) -> list[str]:
        """The other collections that this machine or this store has."""
        names = set(self.home.collections())
        with suppress(StoreError):
            names.update(self.store.collections())
        return sorted(names - {self.name})

    def _not_found(self, error: NotFoundError) -> NotFoundError:
        elsewhere, others = self.home.stores(self.name), self.others()
        hints = [f"This machine knows one of that name in {' and '.join(elsewhere)}."] if elsewhere else []
        hints += [f"Collections: {', '.join(others)}."] if others else []
        return NotFoundError(" ".join([str(error), *(hints or ["Create one with `cluspr index`."])]))

    def require_empty(self) -> None:
        if any(next(self.store.ids(index), None) for index in self.store.indices()) and not self.store.manifest():
            raise IntegrityError(
                f"{self.address} has pages of {self.name!r} but no manifest. "
                "Restore it from a backup, or clear it with `cluspr drop`."
            )

    def _create(self, settings: Settings) -> State:
        self.require_empty()
        self.store.create([CENTRAL])  # a store that refuses should not leave a key behind
        keys = self.keyring.create(os.urandom(16).hex())
        try:
            state = self.manifests.create(settings, keys)
        except ConflictError:  # another creator won, or our own first attempt arrived
            state = self.manifests.read()
        self.created = True
        return state

    def key_id(self) -> str:
        """Of the key that the collection is sealed under now, or was when the store last answered."""
        known = self.watermark.recall()
        try:
            found = self.store.manifest()
        except StoreError as error:
            if not known:
                raise
            log.warning("%s Taking the key that the collection had when this machine last saw it.", error)
            return known.key
        if known and found and read_header(found[0])[:2] == (known.collection, known.key):
            return known.key  # needs no passphrase
        return self.open().keys.header.key

    def drop(self, force: bool = False) -> None:
        """Delete the collection's indices and keep its key. `force` needs neither the key nor a sound manifest."""
        from cluspr_es.commit.lease import hold

        if not force and self.store.manifest():
            self.manifests.read(self._accept_rollback)
            with hold(self.manifests, WAIT) as lease:
                self._drop_indices()
                lease.abandon()
        elif self.store.indices():
            self._drop_indices()
        elif not self.watermark.recall():
            raise self._not_found(NotFoundError(f"There is no collection {self}."))
        self.watermark.forget()

    def _drop_indices(self) -> None:
        self.store.drop([index for index in self.store.indices() if index != CENTRAL])
        self.store.drop([CENTRAL])  # last, so that an interrupted drop can be run again
