"""What stands at each position of a segment. Its words are numbered from 0, document after document.

A **stretch** is a title, one value of a field, or a document's whole text. A phrase never leaves its stretch.

    document    0                                     2
    part        0                        1            2
    stretch     title | from | text  ·  ·  ·  ·  ·  | text
    position    0       3      6         700          950
"""

import numpy as np

from cluspr_es.pages.arrays import narrowed

STRETCHES = np.dtype([("words", "<i4"), ("field", "<i4")])


class Stretches:
    def __init__(self, rows: np.ndarray, names: list[str], is_head: np.ndarray) -> None:
        """`rows` have a long document's text part by part. Field 0 is the text, which is last in its part."""
        ends, is_text = rows["words"].cumsum(dtype=np.int32), rows["field"] == 0
        parts = is_text.cumsum(dtype=np.int32) - is_text
        kept = is_head.take(parts)
        self.names = names
        self.part_starts = np.concatenate([np.zeros(1, np.int32), ends.compress(is_text)])
        self.bounds = np.concatenate([(ends - rows["words"]).compress(kept), ends[-1:]])
        self.documents = parts.compress(kept)
        self.fields = narrowed(rows["field"].compress(kept))

    def in_field(self, stretches: np.ndarray, name: str) -> np.ndarray:
        return np.array([each == name for each in self.names]).take(self.fields.take(stretches))

    def of_text(self, documents: np.ndarray) -> np.ndarray:
        """The stretches that are these documents' text."""
        return self.documents.searchsorted(documents.astype(np.int32), "right") - 1
