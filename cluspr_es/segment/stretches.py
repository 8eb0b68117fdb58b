"""What stands at each position of a segment. Its words are numbered from 0, document after document.

A **stretch** is a title, one value of a field, or a document's whole text. A phrase never leaves its stretch.
Those with no word are left out.

    document    0                                     2
    part        0                        1            2
    stretch     title | from | text  ·  ·  ·  ·  ·  | text
    position    0       3      6         700          950
"""

from functools import cached_property

import numpy as np

from cluspr_es.pages.arrays import narrowed

STRETCHES = np.dtype([("words", "<i4"), ("field", "<i4")])

_MANY = 2000  # positions


class Stretches:
    def __init__(self, rows: np.ndarray, names: list[str], is_head: np.ndarray) -> None:
        """`rows` have a long document's text part by part. Field 0 is the text, which is last in its part."""
        ends, is_text = rows["words"].cumsum(dtype=np.int32), rows["field"] == 0
        parts = is_text.cumsum(dtype=np.int32) - is_text
        kept = is_head.take(parts).nonzero()[0]
        bounds = np.append((ends - rows["words"]).take(kept), ends[-1])
        has_words = bounds[1:] > bounds[:-1]
        kept = kept.compress(has_words)
        self.names = names
        self.part_starts = np.concatenate([np.zeros(1, np.int32), ends.compress(is_text)])
        self.bounds = np.append(bounds[:-1].compress(has_words), ends[-1])  # where each starts, and the last ends
        self.documents = parts.take(kept)
        self.fields = narrowed(rows["field"].take(kept))

    @cached_property
    def _marks(self) -> tuple[np.ndarray, np.ndarray]:
        """For each 64 positions, a bit for each that starts a stretch, and the number of the stretch before them."""
        bits = np.zeros((int(self.bounds[-1]) >> 6) + 1, np.uint64)
        np.add.at(bits, self.bounds >> 6, np.uint64(1) << (self.bounds & 63).astype(np.uint64))
        counts = np.bitwise_count(bits)
        return bits, counts.cumsum(dtype=np.int32) - counts - 1

    def holding(self, positions: np.ndarray) -> np.ndarray:
        """The stretch that each is in. For many, counting the starts up to each is quicker than a search."""
        if len(positions) < _MANY:
            return self.bounds.searchsorted(positions, "right") - 1
        bits, before = self._marks
        words = (positions >> 6).astype(np.intp)
        up_to_each = bits.take(words) << (~positions & 63).astype(np.uint64)
        return (before.take(words) + np.bitwise_count(up_to_each)).astype(np.intp)

    def in_field(self, stretches: np.ndarray, name: str) -> np.ndarray:
        return np.array([each == name for each in self.names]).take(self.fields.take(stretches))

    def of_documents(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions where each starts, where its text starts, and where it ends."""
        following = self.documents.searchsorted(documents, "right")
        starts, ends = self.part_starts.take(documents), self.bounds.take(following)
        has_text = (starts < ends) & (self.fields.take(following - 1) == 0) if len(self.fields) else False
        return starts, np.where(has_text, self.bounds.take(following - 1), ends), ends
