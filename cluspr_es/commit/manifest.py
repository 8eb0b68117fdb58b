"""The manifest: the one record that changes, and the root of everything else."""

from collections.abc import Iterator
from itertools import zip_longest

import msgspec
import zstandard

from cluspr_es.crypto.keys import PAYLOAD
from cluspr_es.store.base import CENTRAL

RECENT_SWAPS = 64
ABSTRACT = 10


class File(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Immutable bytes in sealed pages. A mirrored file is stored twice, as one lost page would cost too much."""

    id: bytes
    size: int
    index: str = CENTRAL
    mirrored: bool = False

    @property
    def pages(self) -> int:
        return -(-self.size // PAYLOAD)

    @property
    def stored_pages(self) -> int:
        return self.pages * (1 + self.mirrored)


class Bundle(msgspec.Struct, frozen=True, array_like=True):
    """A file of named blobs, with its directory from byte `directory` to the end."""

    file: File
    directory: int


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
    weight: int  # the memory that building it takes, in postings
    text: File
    layout: Bundle
    tables: Bundle
    inverted: Inverted | None = None  # None only before the segment is committed
    vectors: File | None = None
    keywords: File | None = None
    deletions: File | None = None
    deleted: int = 0

    @property
    def live(self) -> int:
        return self.documents - self.deleted

    def files(self) -> Iterator[tuple[str, File]]:
        yield from (("text", self.text), ("layout", self.layout.file), ("tables", self.tables.file))
        if self.inverted:
            yield "lexicon", self.inverted.lexicon.file
            yield from (("postings", file) for file in self.inverted.postings)
        optional = (("vectors", self.vectors), ("keywords", self.keywords), ("deletions", self.deletions))
        yield from ((role, file) for role, file in optional if file)


class Settings(msgspec.Struct, frozen=True):
    language: str
    model: str | None
    model_digest: str | None
    statistics: str
    preset: str | None
    method: str
    max_topics: int | None
    vectors: bool = False


class TopicWords(msgspec.Struct, frozen=True, array_like=True):
    """A topic's best words, and for how many documents each is a key token. The first few are its abstract."""

    words: tuple[str, ...]
    weights: tuple[int, ...]


class Clustering(msgspec.Struct, frozen=True):
    """The topics, what the collection held when they were formed, and what has happened since."""

    topics: tuple[TopicWords, ...] = ()
    tokens: int = 0
    documents: int = 0
    new_tokens: int = 0
    added: int = 0
    removed: int = 0
    compared: int = 0  # of the added documents, those already checked for a change of subject
    decision: str = "Not clustered yet: the collection is empty."


class Holder(msgspec.Struct, frozen=True):
    id: str
    home: str
    until: float


class Retired(msgspec.Struct, frozen=True):
    files: tuple[File, ...]
    until: float


class Rotation(msgspec.Struct, frozen=True):
    """An unfinished change of key: the first `done` segments of `generation`, resealed under `key`."""

    key: str
    generation: str
    done: int = 0
    segments: tuple[SegmentInfo, ...] = ()


class Manifest(msgspec.Struct, frozen=True):
    settings: Settings
    sequence: int  # counts every swap
    swaps: tuple[str, ...]  # the ids of the latest, oldest first
    generation: str  # the swap that last changed what a reader sees
    segments: tuple[SegmentInfo, ...] = ()
    clustering: Clustering = Clustering()
    sources: File | None = None
    holder: Holder | None = None
    untidy: bool = False  # a writer may have left pages that nothing names
    retired: tuple[Retired, ...] = ()
    rotation: Rotation | None = None
    name: str = ""  # the collection's, so that a store cannot show one in place of another
    former_keys: tuple[str, ...] = ()  # the `legacy` of each key that rotation has replaced

    @property
    def documents(self) -> int:
        return sum(segment.live for segment in self.segments)

    def topic_sizes(self) -> list[int]:
        novel = [segment.inverted.novel for segment in self.segments if segment.inverted]
        return [sum(counts) for counts in zip_longest([0] * len(self.clustering.topics), *novel, fillvalue=0)]

    def live_files(self) -> set[File]:
        files = {file for segment in self.segments for _, file in segment.files()}
        return files | {self.sources} if self.sources else files

    def retired_files(self) -> set[File]:
        return {file for entry in self.retired for file in entry.files}

    def includes(self, sequence: int, swap: str) -> bool:
        """Whether that swap can be this manifest or one that led to it."""
        age = self.sequence - sequence
        return age >= 0 and (age >= len(self.swaps) or self.swaps[-1 - age] == swap)

    def encode(self) -> bytes:
        return zstandard.compress(msgspec.json.encode(self), 1)

    @staticmethod
    def decode(data: bytes) -> "Manifest":
        return msgspec.json.decode(zstandard.decompress(data), type=Manifest)
