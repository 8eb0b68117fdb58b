"""How the manifest names stored bytes."""

import msgspec

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.errors import IntegrityError
from cluspr_es.store.base import CENTRAL


class File(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Immutable bytes in sealed pages. A mirrored file is stored twice, as one lost page would cost too much."""

    id: bytes
    size: int
    index: str = CENTRAL
    mirrored: bool = False
    slack: int = 0  # pages of padding, at the end

    @property
    def pages(self) -> int:
        return -(-self.size // PAYLOAD)

    @property
    def stored_pages(self) -> int:
        return self.pages * (1 + self.mirrored) + self.slack


class Bundle(msgspec.Struct, frozen=True, array_like=True):
    """A file of named blobs, with its directory from byte `directory` to the end."""

    file: File
    directory: int


def damaged(file: File) -> IntegrityError:
    return IntegrityError(
        f"A page of the index {file.index} is missing or was altered. `cluspr verify` tells what it affects."
    )
