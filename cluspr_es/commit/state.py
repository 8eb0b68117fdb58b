"""A manifest as it was read: opened, with its version in the store and its keys."""

from typing import NamedTuple

from cluspr_es.commit.manifest import Manifest
from cluspr_es.crypto.keys import FORMAT, Keys
from cluspr_es.errors import UsageError
from cluspr_es.store.base import Version


class State(NamedTuple):
    manifest: Manifest
    version: Version
    keys: Keys

    def require_current_format(self) -> None:
        if (format := self.keys.header.format) != FORMAT:
            raise UsageError(f"The collection {self.manifest.name!r} has format {format}. Run `cluspr migrate` first.")
