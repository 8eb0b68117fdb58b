"""The tokeniser: a number for each chunk of many texts, with no Python step for a chunk that was seen before."""

from collections.abc import Sequence

import numpy as np

from cluspr_es.kernels.chunking import chunked
from cluspr_es.kernels.numbering import Numbering

END = 0  # the number of the mark that ends each text

_MARK = b" \xff "  # UTF-8 never contains it


class Chunks:
    def __init__(self) -> None:
        self._numbering = Numbering()
        self._numbering.number(_MARK)
        self.latest = self._numbering.latest

    def __len__(self) -> int:
        return len(self._numbering)

    def number(self, texts: Sequence[str]) -> np.ndarray:
        """The number of each chunk in order, with `END` after each text."""
        return self._numbering.number(chunked(_MARK.join([*map(str.encode, texts), b""])))
