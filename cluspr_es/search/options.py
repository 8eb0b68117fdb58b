"""What a search may be asked, besides its query."""

from dataclasses import dataclass

from cluspr_es.errors import UsageError

MODES = ("lexical", "semantic", "neural")
ROUTINGS = ("exact", "abstracts")


@dataclass(frozen=True, slots=True)
class SearchOptions:
    limit: int | None = 10
    offset: int = 0
    mode: str = "semantic"
    all: bool = False
    routing: str | None = None  # None: as the collection's preset has it
    topics: int | None = None

    def __post_init__(self) -> None:
        if self.mode not in MODES or self.routing not in (None, *ROUTINGS):
            raise UsageError(f"The mode is one of {', '.join(MODES)}, and the routing one of {', '.join(ROUTINGS)}.")
        if (self.limit or 0) < 0 or self.offset < 0 or (self.topics is not None and self.topics < 1):
            raise UsageError("The limit and the offset cannot be negative, and a search needs at least one topic.")
        if self.all and self.routing == "abstracts":
            raise UsageError("--all cannot be combined with --routing abstracts, which loses matches.")
