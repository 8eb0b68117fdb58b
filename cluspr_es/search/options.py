"""What a search may be asked, besides its query."""

from dataclasses import dataclass

from cluspr_es.errors import UsageError
from cluspr_es.query.tree import Purpose, Query

MODES = ("lexical", "semantic", "neural")
ROUTINGS = ("exact", "abstracts")
COUNTED = 10_000  # matches, unless all are asked for
BUCKETS, MAX_BUCKETS = 100, 10_000
MAX_FIELDS = 32  # to sort by, and to count by


@dataclass(frozen=True, slots=True)
class SearchOptions:
    limit: int | None = 10
    offset: int = 0
    mode: str = "semantic"
    all: bool = False
    routing: str | None = None  # None: as the collection's preset has it
    topics: int | None = None
    filters: tuple[str | Query, ...] = ()
    sort: tuple[str, ...] = ()
    facets: tuple[str, ...] = ()
    buckets: int = BUCKETS
    like: str | None = None
    collapse: bool = False
    passages: bool = False

    @property
    def is_exhaustive(self) -> bool:
        """Whether every match counts, so that none may be lost to pruning."""
        return self.all or bool(self.sort or self.facets)

    @property
    def purpose(self) -> Purpose:
        return Purpose.LIST if self.all or self.sort else Purpose.RANK

    def __post_init__(self) -> None:
        if self.mode not in MODES or self.routing not in (None, *ROUTINGS):
            raise UsageError(f"The mode is one of {', '.join(MODES)}, and the routing one of {', '.join(ROUTINGS)}.")
        if (self.limit or 0) < 0 or self.offset < 0 or (self.topics is not None and self.topics < 1):
            raise UsageError("The limit and the offset cannot be negative, and a search needs at least one topic.")
        if self.routing == "abstracts" and self.is_exhaustive:
            raise UsageError(
                "--all, --sort and --facet cannot be combined with --routing abstracts, which loses matches."
            )
        if not 1 <= self.buckets <= MAX_BUCKETS:
            raise UsageError(f"A facet has between 1 and {MAX_BUCKETS:,} buckets.")
        if max(len(self.sort), len(self.facets), len(self.filters)) > MAX_FIELDS:
            raise UsageError(f"A search takes at most {MAX_FIELDS} each of --sort, --facet and --filter.")
