"""What the manifest says of a segment."""

from collections.abc import Iterator

import msgspec

from cluspr_es.pages.file import Bundle, File
from cluspr_es.store.base import CENTRAL


class Inverted(msgspec.Struct, frozen=True):
    """The part of a segment that re-clustering rewrites."""

    lexicon: Bundle
    postings: tuple[File, ...]  # one for each topic, or a single one in the central index
    novel: tuple[int, ...]  # by topic, the tokens that no older segment has

    @property
    def central(self) -> bool:
        return self.postings[0].index == CENTRAL


class SegmentInfo(msgspec.Struct, frozen=True):
    documents: int
    parts: int  # a long document is stored and indexed in several
    weight: int  # the memory and time that building it takes, in postings
    text: File
    layout: Bundle
    tables: Bundle
    inverted: Inverted | None = None  # None only before the segment is committed
    positions: File | None = None  # None only in format 1
    complete: Inverted | None = None  # where `inverted` has only keywords, all the postings, which positions follow
    vectors: File | None = None
    field_vectors: tuple[tuple[str, File], ...] = ()  # by the name of a vector field
    keywords: File | None = None
    deletions: File | None = None
    deleted: int = 0

    @property
    def live(self) -> int:
        return self.documents - self.deleted

    @property
    def by_topic(self) -> bool:
        """Whether its postings are in the topics' sub-indices."""
        return bool(self.inverted and not self.inverted.central)

    def files(self) -> Iterator[tuple[str, File]]:
        yield from (("text", self.text), ("layout", self.layout.file), ("tables", self.tables.file))
        for inverted in filter(None, (self.inverted, self.complete)):
            yield "lexicon", inverted.lexicon.file
            yield from (("postings", file) for file in inverted.postings)
        for role in ("positions", "vectors", "keywords", "deletions"):
            if file := getattr(self, role):
                yield role, file
        yield from (("vectors", file) for _, file in self.field_vectors)
