"""A term's live postings as the edge holds them."""

import math

import numpy as np

from cluspr_es.index.snapshot import Snapshot
from cluspr_es.kernels.blocks import Blocks

NONE = np.empty(0, np.int32)


class Postings(Blocks):
    __slots__ = "headed", "idf", "parts", "repeats", "term", "topics"

    def __init__(
        self, snapshot: Snapshot, term: str, docs: np.ndarray, counts: np.ndarray, parts: np.ndarray,
        headed: np.ndarray, topics: frozenset[int],
    ) -> None:  # fmt: skip
        """`docs` rise. `parts` are those of long documents that have the term; `headed` have it in a title or field."""
        super().__init__(docs, counts, snapshot.block_bits, snapshot.dampings)
        self.term, self.parts, self.headed, self.topics = term, parts, headed, topics
        self.idf = math.log(1 + (snapshot.documents - len(docs) + 0.5) / (len(docs) + 0.5))
        self.repeats = int(np.add.reduce(counts)) / len(docs) if len(docs) else 1.0  # in a document that has it

    @property
    def nbytes(self) -> int:
        return self.size + self.parts.nbytes + self.headed.nbytes + 2500
