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

    def require_usable(self) -> None:
        if self.manifest.copied and not self.manifest.copied.generation:
            raise UsageError(f"This copy of {self.manifest.name!r} is unfinished. Run the same `cluspr copy` again.")
        if (format := self.keys.header.format) != FORMAT:
            raise UsageError(f"The collection {self.manifest.name!r} has format {format}. Run `cluspr migrate` first.")
