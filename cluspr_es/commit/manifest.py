"""The manifest: the one record that changes, and the root of everything else."""

from itertools import zip_longest

import msgspec
import zstandard

from cluspr_es.pages.file import File
from cluspr_es.segment.info import SegmentInfo

RECENT_SWAPS = 64
ABSTRACT = 10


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
