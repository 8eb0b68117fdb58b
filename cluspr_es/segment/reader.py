"""One segment as a manifest names it: what it stores, which of that is deleted, and where its postings are."""

from functools import cached_property

import numpy as np

from cluspr_es.fields.computed import TOPIC
from cluspr_es.fields.flat import Leaf
from cluspr_es.fields.values import Kind
from cluspr_es.kernels.decoding import kinds_of_parts
from cluspr_es.pages.arrays import decompress, from_planes
from cluspr_es.pages.reader import FileReader, Span
from cluspr_es.segment.columns import ROWS, TYPES
from cluspr_es.segment.info import SegmentInfo
from cluspr_es.segment.lexicon import Lexicon
from cluspr_es.segment.stored import Stored
from cluspr_es.segment.text import LAYOUT


class Segment:
    def __init__(self, files: FileReader, info: SegmentInfo, earlier: Segment | None = None) -> None:
        """`earlier` is the same segment before some deletions or a re-clustering; what it has read is kept."""
        self.files = files
        self.info = info
        self.stored: Stored = earlier.stored if earlier else Stored(files, info)
        self.prepared: bool = bool(earlier and earlier.prepared)  # whether a search has fetched `search_spans`
        self._lexicon: Lexicon | None = None
        if earlier and earlier.info.inverted == info.inverted:
            self._lexicon = earlier._lexicon
        elif info.inverted:
            self._lexicon = Lexicon(files, info.inverted)

    @property
    def lexicon(self) -> Lexicon:
        assert self._lexicon
        return self._lexicon

    @cached_property
    def complete_lexicon(self) -> Lexicon:
        """The one that has every term, and finds its positions."""
        return Lexicon(self.files, self.info.complete) if self.info.complete else self.lexicon

    def column(self, field: str) -> tuple[np.ndarray, np.ndarray]:
        """Its rows, and the type of each of its values."""
        if field != TOPIC or field in self.stored.fields:
            return self.stored.column(field)
        rows, homes = np.empty(self.info.documents, ROWS), self.lexicon.homes.take(self.stored.heads)
        rows["gap"], rows["ordinal"] = np.diff(self.stored.heads, prepend=0), homes
        return rows, np.array([(Kind.NUMBER, topic, 0, False) for topic in range(int(homes.max()) + 1)], TYPES)

    def values(self, field: str, ordinals: np.ndarray) -> list[Leaf]:
        return self.stored.values(field, ordinals) if field in self.stored.fields else list(ordinals.tolist())

    def directory_spans(self) -> list[Span]:
        """With `search_spans`, lets a first search fetch what it needs of every segment in two requests."""
        return [bundle.directory_span for bundle in (self.stored.layout, self.stored.tables, self.lexicon.bundle)]

    def search_spans(self) -> list[Span]:
        deletions = [(self.info.deletions, 0, self.info.deletions.size)] if self.info.deletions else []
        return self.stored.layout.spans([*LAYOUT, "long"]) + self.stored.tables.spans(["lengths"]) + deletions

    @cached_property
    def deleted(self) -> np.ndarray:
        if self.info.deletions is None:
            return np.empty(0, np.int32)
        return from_planes(decompress(self.files.whole(self.info.deletions)), "<i4")

    @cached_property
    def alive(self) -> np.ndarray:
        """By number: whether it is a live document's."""
        alive = self.stored.is_head()
        alive[self.deleted] = False
        return alive

    @cached_property
    def kinds(self) -> np.ndarray:
        """By part: whether it is deleted, and whether its document has others."""
        is_head = self.stored.is_head()
        return kinds_of_parts(is_head, self.alive if self.info.deleted else is_head)

    @cached_property
    def live_length(self) -> int:
        return int(self.stored.lengths.sum(dtype=np.int64) - self.stored.lengths[self.deleted].sum(dtype=np.int64))
