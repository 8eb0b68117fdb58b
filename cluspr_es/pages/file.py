"""How the manifest names stored bytes."""

import msgspec

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.store.base import CENTRAL


class File(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Immutable bytes in sealed pages. A mirrored file is stored twice, as one lost page would cost too much."""

    id: bytes
    size: int
    index: str = CENTRAL
    mirrored: bool = False

    @property
    def pages(self) -> int:
        return -(-self.size // PAYLOAD)

    @property
    def stored_pages(self) -> int:
        return self.pages * (1 + self.mirrored)


class Bundle(msgspec.Struct, frozen=True, array_like=True):
    """A file of named blobs, with its directory from byte `directory` to the end."""

    file: File
    directory: int
