"""What reading and writing files need of a replica."""

from collections.abc import Sequence
from typing import Protocol

from cluspr_es.crypto.keys import FileCipher, Keys
from cluspr_es.pages.file import File


class LocalCopy(Protocol):
    def read(self, keys: Keys, cipher: FileCipher, file: File, numbers: range) -> bytes:
        """These pages, opened and end to end. Unless the local copy is damaged, the store is not asked."""

    def keep(self, file: bytes, pages: Sequence[bytes]) -> None:
        """The next sealed pages of a file that is being uploaded."""
