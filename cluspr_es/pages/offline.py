"""A stand-in for the store that has only the replica's manifest."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from cluspr_es.errors import StoreError, UsageError
from cluspr_es.pages.replica_folder import ReplicaFolder
from cluspr_es.store.base import Version


class OfflineStore:
    def __init__(self, location: str, replica: Path) -> None:
        self.location = location
        self._folder = ReplicaFolder(replica)

    def manifest(self) -> tuple[bytes, Version]:
        if not (found := self._folder.manifest()):
            raise StoreError(
                f"This machine has no whole replica of the collection in {self.location}. "
                "Run `cluspr sync` while the store can be reached."
            )
        return found[1], (found[0], 0, 0)

    def version_during[T](self, work: Callable[[], T]) -> tuple[T, Version]:
        return work(), self.manifest()[1]

    def close(self) -> None:
        pass

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UsageError("That needs the store, so it cannot be done with --offline.")

    def __getattr__(self, name: str) -> Any:
        """The rest of a `PageStore`."""
        return self._refuse
