"""Long stretches of a file, straight from the store and in little memory."""

from collections.abc import Iterator

import numpy as np

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.pages.arrays import distinct, ranges
from cluspr_es.pages.file import File, damaged
from cluspr_es.pages.reader import FileReader

_AT_ONCE = 1024  # pages


class Streams:
    """The stretches are named beforehand, so that small neighbours come in one request."""

    def __init__(self, files: FileReader, file: File, offsets: np.ndarray, sizes: np.ndarray) -> None:
        first, last = offsets // PAYLOAD, (offsets + sizes - 1) // PAYLOAD
        self._needed = distinct(np.sort(ranges(first, last + 1 - first)))
        self._files = files
        self._file = file
        self._pages: dict[int, bytes | None] = {}

    def read(self, offset: int, size: int) -> Iterator[bytes]:
        end = offset + size
        while offset < end:
            first, start = divmod(offset, PAYLOAD)
            if first not in self._pages:
                self._fetch_from(first)
            numbers = range(first, min((end - 1) // PAYLOAD, next(reversed(self._pages))) + 1)
            pages = [page for number in numbers if (page := self._pages[number])]
            if len(pages) < len(numbers):
                raise damaged(self._file)
            yield (data := b"".join(pages)[start : start + end - offset])
            offset += len(data)

    def _fetch_from(self, first: int) -> None:
        numbers = self._needed[self._needed.searchsorted(first) :][:_AT_ONCE].tolist()
        self._pages = dict(zip(numbers, self._files.fetch([(self._file, number) for number in numbers]), strict=True))
