"""What the operations on a collection report."""

from dataclasses import dataclass, field

from cluspr_es.documents import Skipped


@dataclass(slots=True)
class Report:
    """Of a change.

    `missing` counts documents that have gone from their source but were kept, and `erased` those that were kept out
    because they had been purged. In a dry run, `ids` are those of the documents that would be removed.
    `destroyed` names the originals that a purge took from other documents, since they also held a deleted one.
    """

    collection: str = ""
    store: str = ""
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    missing: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    reclustered: bool = False
    decision: str = ""
    erased: int = 0
    ids: list[str] = field(default_factory=list)
    destroyed: list[str] = field(default_factory=list)

    def include(self, other: Report) -> None:
        self.added += other.added
        self.updated += other.updated
        self.unchanged += other.unchanged
        self.removed += other.removed
        self.missing += other.missing
        self.erased += other.erased
        self.skipped += other.skipped
        if other.reclustered or (other.decision and not self.reclustered):
            self.decision = other.decision
        self.reclustered |= other.reclustered


@dataclass(slots=True)
class Exported:
    """`lacking` are the ids of the documents that have no original."""

    files: int = 0
    bytes: int = 0
    lacking: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Copy:
    """Of its `pages`, so many were `sent`; the rest were there already."""

    collection: str
    store: str
    to: str
    documents: int
    pages: int
    sent: int


@dataclass(slots=True)
class Topic:
    id: int
    tokens: int
    abstract: list[str]
    words: list[str]
    documents: int = 0  # whose main topic it is


@dataclass(slots=True)
class ReplicaStatus:
    path: str
    bytes: int
    commit: str
    fetched: int  # bytes, since the collection was opened


@dataclass(slots=True)
class Status:
    collection: str
    store: str
    documents: int
    tokens: int
    topics: int
    format: int
    segments: int
    deleted: int  # documents that are gone from results, but not yet from the store
    pages: int
    central_postings_pages: int
    key: str
    commit: str
    reads: str
    replica: ReplicaStatus | None
    language: str
    model: str | None
    statistics: str
    preset: str | None
    method: str
    max_topics: int | None
    vectors: bool
    originals: int | None  # how many are stored, if they are kept
    decision: str
    sources: list[str]
    exclusions: dict[str, list[str]]  # by source
    skipped: list[Skipped]


@dataclass(slots=True)
class Damage:
    """`documents` are the ids that it affects, as far as they can still be told; `lost` if it cannot be rebuilt."""

    what: str
    index: str
    pages: int
    documents: list[str]
    lost: bool


@dataclass(slots=True)
class Verification:
    pages: int
    documents: int
    damage: list[Damage]
