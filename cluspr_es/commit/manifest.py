"""The manifest: the one record that changes, and the root of everything else."""

from collections.abc import Iterator
from itertools import zip_longest

import msgspec
import zstandard

from cluspr_es.commit import features
from cluspr_es.commit.features import Requirements
from cluspr_es.commit.settings import Settings
from cluspr_es.commit.team import Team
from cluspr_es.pages.file import File
from cluspr_es.segment.info import SegmentInfo

RECENT_SWAPS = 64
ABSTRACT = 10


class TopicWords(msgspec.Struct, frozen=True, array_like=True):
    """A topic's best words, and how much each weighs in its documents. The first few are its abstract."""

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


class Erasures(msgspec.Struct, frozen=True):
    """Fingerprints of deleted documents, under `key`, in files of falling size."""

    key: bytes
    files: tuple[File, ...] = ()


class Pack(msgspec.Struct, frozen=True):
    """Originals end to end, each compressed, and the table that finds them. A replica holds only the table."""

    data: File
    table: File
    count: int


class Originals(msgspec.Struct, frozen=True):
    """`tainted` are the shared ones that hold a deleted or replaced document. A purge destroys them."""

    packs: tuple[Pack, ...] = ()
    tainted: tuple[str, ...] = ()
    losses: int = 0  # repairs that gave some up; after one, every file is read again


class Contents(msgspec.Struct, frozen=True):
    """What a commit changes. The rest of the manifest is the writers' own bookkeeping."""

    settings: Settings
    segments: tuple[SegmentInfo, ...]
    clustering: Clustering
    sources: File | None
    erasures: Erasures | None
    purges: int
    originals: Originals | None
    team: Team

    def requirements(self) -> Requirements:
        duties = {
            features.OPEN_STATISTICS: self.settings.open_statistics,
            features.VECTORS: self.settings.vectors,
            features.ERASURES: self.erasures,
            features.ORIGINALS: self.originals,
            features.MAPPING: self.settings.mapping or self.settings.vector_fields,
            features.TEAM: self.team != Team(),
        }
        read = (features.KEYWORDS_ONLY,) if self.settings.policy.keywords_only else ()
        return Requirements(read, tuple(name for name, used in duties.items() if used))


class Holder(msgspec.Struct, frozen=True):
    id: str
    home: str
    until: float  # by the holder's clock, so no other machine goes by it; a manifest of format 1 must have it


class Retired(msgspec.Struct, frozen=True):
    files: tuple[File, ...]
    until: float


class Resealing(msgspec.Struct, frozen=True):
    """An unfinished change of key or format: the first `done` segments of `generation`, resealed under `key`.

    `packs` are the first of its packs, one for one.
    """

    key: str
    generation: str
    done: int = 0
    segments: tuple[SegmentInfo, ...] = ()
    packs: tuple[Pack, ...] = ()

    def from_the_start(self) -> Resealing:
        return Resealing(self.key, self.generation)


class Copied(msgspec.Struct, frozen=True):
    """While `generation` is the manifest's, it is an untouched copy; it is empty until the first copy is whole."""

    generation: str
    age: int  # how many swaps, in any store, had led to what was copied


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
    resealing: Resealing | None = None
    name: str = ""  # the collection's, so that a store cannot show one in place of another
    former_keys: tuple[str, ...] = ()  # the `legacy` of each key that rotation has replaced
    erasures: Erasures | None = None
    purges: int = 0  # tells replicas that what is no longer named must go at once
    originals: Originals | None = None  # None unless they are kept
    team: Team = Team()
    copied: Copied | None = None
    requires: Requirements = Requirements()

    @property
    def contents(self) -> Contents:
        return Contents(*(getattr(self, name) for name in Contents.__struct_fields__))

    @property
    def packs(self) -> tuple[Pack, ...]:
        return self.originals.packs if self.originals else ()

    def holding(self, contents: Contents) -> Manifest:
        return msgspec.structs.replace(self, **msgspec.structs.asdict(contents), requires=contents.requirements())

    @property
    def documents(self) -> int:
        return sum(segment.live for segment in self.segments)

    def topic_sizes(self) -> list[int]:
        novel = [segment.inverted.novel for segment in self.segments if segment.inverted]
        return [sum(counts) for counts in zip_longest([0] * len(self.clustering.topics), *novel, fillvalue=0)]

    def notes(self) -> Iterator[tuple[str, File]]:
        """The files that belong to no segment, each with its role."""
        if self.sources:
            yield "sources", self.sources
        yield from (("erasures", file) for file in (self.erasures.files if self.erasures else ()))

    def files(self) -> Iterator[tuple[str, File]]:
        """Every live file that a replica holds, with its role, in a fixed order."""
        for segment in self.segments:
            yield from segment.files()
        yield from self.notes()
        yield from (("catalogue", pack.table) for pack in self.packs)

    def live_files(self) -> set[File]:
        return {file for _, file in self.files()} | {pack.data for pack in self.packs}

    def retired_files(self) -> set[File]:
        return {file for entry in self.retired for file in entry.files}

    def includes(self, sequence: int, swap: str) -> bool:
        """Whether that swap can be this manifest or one that led to it."""
        age = self.sequence - sequence
        return age >= 0 and (age >= len(self.swaps) or self.swaps[-1 - age] == swap)

    def encode(self) -> bytes:
        return zstandard.compress(msgspec.json.encode(self), 1)

    @staticmethod
    def decode(data: bytes) -> Manifest:
        text = zstandard.decompress(data)
        features.require(msgspec.json.decode(text, type=_Requiring).requires.read, "Reading")
        return msgspec.json.decode(text, type=Manifest)


class _Requiring(msgspec.Struct):
    """Read first, since an unknown feature may have changed the rest."""

    requires: Requirements = Requirements()
