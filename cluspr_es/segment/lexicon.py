"""From a token to its list, in one segment."""

from functools import cached_property

import numpy as np

from cluspr_es.pages.bundle import BundleReader, Table
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.segment.info import Inverted
from cluspr_es.segment.postings import Lists

_FORMAT_1 = [("key", "<u8"), ("topic", "<u2"), ("df", "<u4"), ("offset", "<u4"), ("size", "<u4"), ("packed", "?")]
LEXICON = np.dtype([*_FORMAT_1, ("first", "<u4")])


class Lexicon(Table):
    def __init__(self, files: FileReader, inverted: Inverted) -> None:
        layout = np.dtype(_FORMAT_1) if files.keys.header.format == 1 else LEXICON
        super().__init__(files, BundleReader(files, inverted.lexicon), "lexicon", layout)
        self._files = files
        self._inverted = inverted

    def list_span(self, topic: int, offset: int, size: int) -> Span:
        return self._inverted.postings[0 if self._inverted.central else topic], offset, size

    def lists_of(self, tokens: np.ndarray) -> tuple[np.ndarray, Lists]:
        """The places of those of the tokens that it has, and their lists."""
        found, rows = self.find(tokens)
        data = b"".join(self._files.read([self.list_span(*row) for row in rows[["topic", "offset", "size"]].tolist()]))
        sizes = rows["size"].astype(np.int64)
        return found, Lists(data, sizes.cumsum() - sizes, sizes, rows["packed"], rows["df"], rows["first"])

    @cached_property
    def homes(self) -> np.ndarray:
        """By number, each document's main topic."""
        return self.bundle.array("homes", "<u2")

    def all_lists(self) -> tuple[np.ndarray, Lists]:
        """The rows, and their posting lists in the same order."""
        rows, files = self.rows(), self._inverted.postings
        starts = np.cumsum([0, *(file.size for file in files)])
        offsets = rows["offset"] + (np.int64(0) if self._inverted.central else starts[rows["topic"]])
        data = b"".join(self._files.read([(file, 0, file.size) for file in files]))
        return rows, Lists(data, offsets, rows["size"].astype(np.int64), rows["packed"], rows["df"], rows["first"])
